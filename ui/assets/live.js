// Shows HTML that the server has escaped. What the reader opened or closed stays so when it is redrawn.
export default function ({ data, parentElement, setTriggerValue }) {
  // Kept on the window, because Streamlit mounts the component afresh when a run starts or stops.
  const chosen = (window.forethoughtFolds ??= new Map());
  const root = parentElement.querySelector(".ft-live");
  if (root.shown !== data) {
    root.innerHTML = root.shown = data;
    for (const fold of root.querySelectorAll("details[data-key]")) {
      fold.open = chosen.get(fold.dataset.key) ?? fold.open;
    }
  }
  root.onclick = (event) => {
    const fold = event.target.closest("summary")?.parentElement;
    if (fold) {
      chosen.set(fold.dataset.key, !fold.open);
      // A phase must not fold itself away over a step that is being read.
      chosen.set(fold.parentElement.closest("details")?.dataset.key, true);
    }
    const link = event.target.closest("a[data-choice]");
    if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
      event.preventDefault();
      setTriggerValue("choice", link.dataset.choice);
      // On a phone the sidebar would go on covering the thread that was picked.
      if (window.matchMedia("(max-width: 640px)").matches) {
        link.closest("[data-testid=stSidebar]")?.querySelector("[data-testid=stSidebarCollapseButton] button")?.click();
      }
    }
  };
}
