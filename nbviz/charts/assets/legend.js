// A legend, whose entries hide their marks: a chart's own, or the one above all panels.

import { html, say } from "./dom.js";
import { swatch } from "./marks.js";
import { labelOf } from "./readout.js";
/** @import {Heading, LegendEntry, Mark} from "./types.js" */
/** @import {View} from "./view.js" */

export class Legend {
  /** @param {View} owner */
  constructor(owner) {
    this.owner = owner;
    this.node = html("div", "legend");
    this.shown = "";
  }

  /** @param {LegendEntry[]} legend @param {Mark[]} marks */
  load(legend, marks) {
    const { hidden } = this.owner.settings;
    const entries = legend.map(([label, color, mark, alpha, remark]) => {
      const hides = marks.some((one) => one.label === label);
      const words = labelOf(label, marks) + (remark ? ` (${remark})` : "");
      return { label, words, color, mark, alpha, hides, off: hidden.has(label) };
    });
    if (this.shown === JSON.stringify(entries)) return;
    this.shown = JSON.stringify(entries);
    const items = entries.map(({ label, words, color, mark, alpha, hides, off }) => {
      const onclick = () => this.owner.change(() => hidden.delete(label) || hidden.add(label));
      const button = { onclick, type: "button", "aria-pressed": String(!off) };
      const parts = [swatch(color, mark, alpha), html("span", "", {}, words)];
      return hides ? html("button", "key", button, ...parts) : html("span", "key", {}, ...parts);
    });
    this.node.replaceChildren(...items);
  }
}

export class HeadingView {
  /** @param {View} owner */
  constructor(owner) {
    this.title = html("div", "title");
    this.subtitle = html("div", "subtitle");
    this.legend = new Legend(owner);
    this.node = html("div", "heading", { hidden: "" }, this.title, this.subtitle, this.legend.node);
  }

  /** @param {Heading | null} heading @param {Mark[]} marks Of all panels. */
  load(heading, marks) {
    this.node.hidden = !heading;
    if (!heading) return;
    say(this.title, heading.title);
    say(this.subtitle, heading.subtitle);
    this.legend.load(heading.legend, marks);
  }
}
