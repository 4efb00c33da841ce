// Views in a notebook's outputs. One output holds a view's place, and another brings its updates.
// Neither knows where it stands in the page, so each asks for the whole page to be searched.

import { View } from "./view.js";
/** @import {Update} from "./types.js" */

const MOST_UNSEEN = 8;

/** Returns the function that an output's script calls. */
/** @param {string} release @param {string} style */
export function embedded(release, style) {
  /** By the id of their scene. One output may be shown in several places. */
  /** @type {Map<string, View[]>} */
  const views = new Map();

  /** A view whose output was replaced or cleared moves to the new one, with all that was set. */
  /** @param {HTMLElement} host */
  function mount(host) {
    const id = host.dataset.nbvizScene;
    const known = views.get(id) ?? [];
    const view = known.find((one) => !one.node.isConnected) ?? new View(style);
    if (!known.includes(view)) views.set(id, [...known, view]);
    host.querySelector(".nbviz-plain").replaceWith(view.node);
    view.resume();
    const unseen = [...views].filter(([, all]) => !all.some((one) => one.node.isConnected));
    for (const [old] of unseen.slice(0, -MOST_UNSEEN)) views.delete(old);
    return view;
  }

  return () => {
    const mine = `[data-nbviz-charts="${release}"]`;
    const mounted = [...document.querySelectorAll(`div${mine} > .nbviz-plain`)]
      .filter((plain) => plain.parentElement.querySelector("script")) // Else it is not trusted.
      .map((plain) => mount(plain.parentElement));
    for (const source of document.querySelectorAll(`script${mine}:not([data-read])`)) {
      source.setAttribute("data-read", "");
      /** @type {Update} */
      const update = JSON.parse(source.textContent);
      for (const view of views.get(update.state.id) ?? []) view.receive(update);
    }
    // At once, or the cell would be short for a moment, and the page would jump.
    for (const view of mounted) view.draw();
  };
}
