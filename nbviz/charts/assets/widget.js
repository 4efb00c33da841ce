// A view as an anywidget, for an Output widget and for marimo.

import { Stream } from "./stream.js";
import { View } from "./view.js";

/** @typedef {Model<Record<string, string>>} SceneModel */

const CHANNELS = ["channel0", "channel1", "channel2", "channel3"];

/** A view outlives its output: after a `clear_output` it is back, with its clips and its zoom. */
export default function widget() {
  /** @type {View[]} */
  const views = [];
  /** @type {View[]} */
  const spare = [];

  /** @param {SceneModel} model */
  function add(model) {
    const view = new View(model.get("css"));
    const stream = new Stream(view);
    view.receive({ assets: Object.fromEntries(views[0]?.assets ?? []) });
    for (const channel of CHANNELS) {
      const read = () => model.get(channel) && stream.receive(JSON.parse(model.get(channel)));
      model.on(`change:${channel}`, read);
      read();
    }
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
