// A view as an anywidget, for an Output widget and for marimo.

import { View } from "./view.js";

/** @param {{model: Model<{state: string, assets: string, style: string}>, el: HTMLElement}} widget */
function render({ model, el }) {
  const view = new View(model.get("style"));
  const onState = () => view.receive({ state: JSON.parse(model.get("state")) });
  const onAssets = () => view.receive({ assets: JSON.parse(model.get("assets")) });
  model.on("change:state", onState);
  model.on("change:assets", onAssets);
  el.classList.add("tex2jax_ignore", "mathjax_ignore");
  el.style.width = "100%";
  el.append(view.node);
  onAssets();
  onState();
  return () => {
    model.off("change:state", onState);
    model.off("change:assets", onAssets);
  };
}

export default { render };
