// A view as an anywidget, for an Output widget and for marimo.

import { View } from "./view.js";

/** @typedef {Model<{state: string, assets: string, css: string}>} SceneModel */

/** A view outlives its output: after a `clear_output` it is back, with its clips and its zoom. */
export default function widget() {
  /** @type {View[]} */
  const views = [];
  /** @type {View[]} */
  const spare = [];

  /** @param {SceneModel} model */
  function add(model) {
    const view = new View(model.get("css"));
    const onState = () => view.receive({ state: JSON.parse(model.get("state")) });
    const onAssets = () => view.receive({ assets: JSON.parse(model.get("assets")) });
    view.receive({ assets: Object.fromEntries(views[0]?.assets ?? []) });
    model.on("change:state", onState);
    model.on("change:assets", onAssets);
    onAssets();
    onState();
    views.push(view);
    return view;
  }

  /** The listeners of this one last as long as the widget. @type {SceneModel} */
  let lasting;
  return {
    /** @param {{model: SceneModel}} widget */
    initialize({ model }) {
      lasting = model;
      spare.push(add(model));
    },
    /** @param {{el: HTMLElement}} widget */
    render({ el }) {
      const view = spare.pop() ?? add(lasting);
      el.classList.add("tex2jax_ignore", "mathjax_ignore");
      el.style.width = "100%";
      el.append(view.node);
      view.resume();
      return () => spare.push(view);
    },
  };
}
