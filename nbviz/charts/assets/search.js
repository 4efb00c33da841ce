// Finding a metric by its name, and opening it in a panel of its own.

import { html } from "./dom.js";
/** @import {Panel} from "./types.js" */
/** @import {View} from "./view.js" */

const CLOSED = "closed panels"; // As in encoding.py.
const MOST_RESULTS = 24;

export class Search {
  /** @param {View} owner */
  constructor(owner) {
    this.owner = owner;
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      const [first] = this.matches();
      if (event.key === "Enter" && first !== undefined) this.toggle(first);
    };
    const events = { oninput: () => this.load(), onfocus: () => this.list(), onkeydown };
    this.input = html("input", "", { type: "search", "aria-label": "Find a metric", ...events });
    this.label = html("label", "", {}, "Find a metric", this.input);
    this.results = html("div", "results");
    /** Whether the reader has been to the field. From then on, an empty one matches every name. */
    this.lists = false;
    this.shown = "";
  }

  /** A panel for each metric: its own if it is closed, or else the chart that it is drawn in. */
  panels() {
    const { names = [], panels = [] } = this.owner.assets.get(CLOSED) ?? {};
    /** @type {Map<string, Panel>} */
    const found = new Map(names.map((name, index) => [name, panels[index]]));
    for (const chart of this.owner.state.panels.flatMap((panel) => panel.charts)) {
      for (const { metric } of chart.marks.filter((mark) => mark.metric)) {
        found.set(metric, { version: -1, charts: [{ ...chart, title: metric, subtitle: "" }] });
      }
    }
    return found;
  }

  opened() {
    const names = [...this.owner.settings.opened];
    const panels = names.length ? this.panels() : null;
    return names.map((name) => panels.get(name)).filter(Boolean);
  }

  /** The names that have each of the typed words, the shortest first if there are any. */
  matches() {
    const words = this.input.value.toLowerCase().split(/\s+/).filter(Boolean);
    const names = [...this.panels().keys()];
    const found = names.filter((name) => words.every((word) => name.toLowerCase().includes(word)));
    return words.length ? found.sort((a, b) => a.length - b.length) : found;
  }

  list() {
    this.lists = true;
    this.load();
  }

  /** @param {string} name */
  toggle(name) {
    const { opened } = this.owner.settings;
    this.owner.change(() => opened.delete(name) || opened.add(name));
  }

  load() {
    const { opened } = this.owner.settings;
    this.label.hidden = !this.owner.assets.has(CLOSED);
    const found = this.lists ? this.matches() : [];
    const names = [...new Set([...found.slice(0, MOST_RESULTS), ...opened])];
    let remark = found.length > MOST_RESULTS ? `and ${found.length - MOST_RESULTS} more` : "";
    if (this.lists && !found.length) remark = "No metric has such a name.";
    if (this.shown !== JSON.stringify([names, remark])) {
      this.shown = JSON.stringify([names, remark]);
      const buttons = names.map((name) =>
        html("button", "button", { type: "button", onclick: () => this.toggle(name) }, name),
      );
      this.results.replaceChildren(...buttons, ...(remark ? [html("span", "", {}, remark)] : []));
    }
    for (const button of this.results.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", String(opened.has(button.textContent)));
    }
  }
}
