// Shows HTML that the server has escaped. What the reader opened or closed stays so when it is redrawn.
export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".ft-live");
  if (root.shown !== data) {
    const folds = () => [...root.querySelectorAll("details[data-key]")];
    const opened = new Map(folds().map((fold) => [fold.dataset.key, fold.open]));
    root.innerHTML = root.shown = data;
    folds().forEach((fold) => (fold.open = opened.get(fold.dataset.key) ?? fold.open));
  }
  root.onclick = (event) => {
    const link = event.target.closest("a[data-choice]");
    if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
      event.preventDefault();
      setTriggerValue("choice", link.dataset.choice);
    }
  };
}
