// Lets one click on Train through, and no more until the kernel has dealt with that one.
/** @param {{model: Model<{handled: number}>, el: HTMLElement}} widget */
function render({ model, el }) {
  el.style.display = "none";
  el.dataset.guarding = "";
  let pressedAt = -1;
  /** @param {MouseEvent} event */
  function guard(event) {
    const button = el.closest(".nbviz-experiment")?.querySelector(".nbviz-train");
    if (!button?.contains(/** @type {Node} */ (event.target))) return;
    // A short training may be over before the second half of a double click.
    if (event.detail > 1 || pressedAt === model.get("handled")) event.stopImmediatePropagation();
    else pressedAt = model.get("handled");
  }
  window.addEventListener("click", guard, true);
  return () => window.removeEventListener("click", guard, true);
}

export default { render };
