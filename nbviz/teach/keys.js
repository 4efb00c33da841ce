const SCROLLING = /^(Arrow.*|Page(Up|Down)|Home|End| )$/;

// Reports the keys that are pressed while the panel around this element has the focus.
/** @param {{model: Model<{hint: string, bound: string[]}>, el: HTMLElement}} widget */
function render({ model, el }) {
  el.textContent = model.get("hint");
  el.style.cssText = "opacity:.7;margin:2px;color:var(--jp-widgets-label-color,inherit)";
  const stop = new AbortController();
  /**
   * @template {keyof WindowEventMap} Kind
   * @param {Kind} kind
   * @param {(event: WindowEventMap[Kind], panel: HTMLElement) => void} handle
   */
  const listen = (kind, handle) =>
    // On the window and first in line, since the notebook takes arrows and digits for itself.
    window.addEventListener(
      kind,
      (event) => {
        /** @type {HTMLElement | null} */
        const panel = el.closest(".nbviz-keyed");
        if (panel?.contains(/** @type {Node} */ (event.target))) handle(event, panel);
      },
      { capture: true, signal: stop.signal },
    );

  listen("pointerdown", (event, panel) => {
    panel.tabIndex = 0;
  });
  // A button that is disabled at the end of an episode would take the focus away with it.
  listen("click", (event, panel) => {
    if (event.detail > 0) panel.focus({ preventScroll: true });
  });
  listen("keydown", (event) => {
    const notebooks = event.key === "Escape" || (event.key === "Enter" && event.shiftKey);
    if (event.key === "Escape") /** @type {HTMLElement} */ (event.target).blur();
    if (event.ctrlKey || event.metaKey || event.altKey || notebooks) return;
    event.stopImmediatePropagation(); // No plain key reaches the notebook, where D, D deletes a cell.
    // The browser would scroll the game out of view. On a button, Space presses it.
    const presses = event.key === " " && event.target instanceof HTMLButtonElement;
    if (SCROLLING.test(event.key) && !presses) event.preventDefault();
    if (!model.get("bound").includes(event.key)) return;
    event.preventDefault();
    model.send({ key: event.key });
  });
  return () => stop.abort();
}

export default { render };
