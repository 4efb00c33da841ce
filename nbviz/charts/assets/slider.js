// The slider of a scene whose maps have several positions, and the caption of each.

import { html, say } from "./dom.js";
/** @import {State} from "./types.js" */
/** @import {View} from "./view.js" */

export class SliderView {
  /** @param {View} owner */
  constructor(owner) {
    /** @param {() => number} target */
    const go = (target) => () =>
      owner.change(() => (this.position = Math.max(0, Math.min(target(), this.count - 1))));
    /** @param {string} sign @param {string} name @param {number} by */
    const button = (sign, name, by) =>
      html("button", "button", { type: "button", "aria-label": name, onclick: go(() => this.position + by) }, sign);
    const oninput = go(() => this.input.valueAsNumber);
    this.input = html("input", "slider", { type: "range", "aria-label": "Position", oninput });
    this.row = html("div", "foot", {}, button("‹", "Previous", -1), this.input, button("›", "Next", 1));
    this.caption = html("div", "position", { "aria-live": "polite" });
    this.node = html("div", "positions", { hidden: "" }, this.row, this.caption);
    this.position = this.count = 0;
  }

  /** @param {State["slider"]} slider */
  load(slider) {
    this.node.hidden = !slider;
    if (!slider) return;
    if (!this.count) this.position = slider.start;
    this.count = slider.captions.length;
    this.row.hidden = this.count < 2;
    this.input.max = String(this.count - 1);
    this.input.value = String(this.position);
    say(this.caption, slider.captions[this.position]);
  }
}
