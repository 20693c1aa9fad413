// Shows HTML that the server has escaped. What the reader opened or closed stays so when it is redrawn.
const READING_MILLISECONDS = 5000;

export default function ({ data, parentElement, setTriggerValue }) {
  // Kept on the window, because Streamlit mounts the component afresh when a run starts or stops.
  const chosen = (window.forethoughtFolds ??= new Map());
  const root = parentElement.querySelector(".ft-live");
  if (root.shown !== data) {
    root.innerHTML = root.shown = data;
    for (const fold of root.querySelectorAll("details[data-key]")) {
      fold.open = chosen.get(fold.dataset.key) ?? fold.open;
    }
    requestAnimationFrame(() => bringIntoView(root.querySelector("[data-in-view]")));
  }
  root.onclick = (event) => {
    const choice = event.target.closest("[data-choice]");
    const fold = event.target.closest("summary")?.parentElement;
    if (choice && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
      event.preventDefault();
      setTriggerValue("choice", choice.dataset.choice);
      // On a phone the sidebar would go on covering the thread that was picked.
      if (window.matchMedia("(max-width: 640px)").matches) {
        choice.closest("[data-testid=stSidebar]")?.querySelector("[data-testid=stSidebarCollapseButton] button")?.click();
      }
    } else if (fold) {
      chosen.set(fold.dataset.key, !fold.open);
      // A round must not fold itself away over a step that is being read.
      for (let above = fold; (above = above.parentElement.closest("details")); ) chosen.set(above.dataset.key, true);
    }
  };
}

// Once for each value, within its own panel, and not while a person is scrolling or clicking there.
function bringIntoView(target) {
  const panel = target?.closest(".st-key-plan, .st-key-conversation");
  if (!panel) return;
  panel.onwheel = panel.onpointerdown = panel.ontouchmove = () => (panel.usedAt = Date.now());
  if (panel.inView === target.dataset.inView || Date.now() - panel.usedAt < READING_MILLISECONDS) return;
  panel.inView = target.dataset.inView;
  const scroll = () => {
    const [box, view] = [target.getBoundingClientRect(), panel.getBoundingClientRect()];
    if (!box.height) panel.scrollTop += box.top - view.top;
    else if (box.top < view.top || box.bottom > view.bottom) panel.scrollTop += box.top - view.top - view.height / 2;
  };
  scroll();
  // Streamlit draws what stands around it a moment later.
  const watcher = new MutationObserver(() => target.isConnected && !(Date.now() - panel.usedAt < 3000) && scroll());
  watcher.observe(panel, { childList: true, subtree: true });
  setTimeout(() => watcher.disconnect(), 3000);
}
