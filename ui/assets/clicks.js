// After a click on a button, what comes to lie under the pointer takes no click until the pointer moves or a moment has
// passed. So the second half of a double click never lands on the next card, or on Resume where Pause was.
const BUTTONS = ".stButton button, .stFormSubmitButton button, .stFeedback button, [data-choice]";
const LISTS = "[class*='st-key-card-'], [class*='st-key-item-'], .st-key-approve-all";

export default function () {
  if (window.forethoughtShield) return;
  const shield = (window.forethoughtShield = document.createElement("div"));
  let timer;
  shield.className = "ft-shield";
  shield.onmouseleave = shield.onwheel = () => shield.remove();
  // A popover would take these for a click outside it, and close.
  for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
    window.addEventListener(type, (event) => {
      if (event.target !== shield) return;
      event.stopImmediatePropagation();
      event.preventDefault();
    }, true);
  }
  window.addEventListener("click", (event) => {
    // The keyboard's click has no detail, and no place.
    if (!event.detail || !event.target.closest?.(BUTTONS)) return;
    Object.assign(shield.style, { left: `${event.clientX}px`, top: `${event.clientY}px` });
    document.body.append(shield);
    clearTimeout(timer);
    timer = setTimeout(() => shield.remove(), event.target.closest(LISTS) ? 2000 : 500);
  }, true);
}
