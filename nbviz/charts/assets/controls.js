// The progress line, and the reader's controls.

import { html, say } from "./dom.js";
import { duration } from "./numbers.js";
import { Search } from "./search.js";
/** @import {Link, State} from "./types.js" */
/** @import {View} from "./view.js" */

/**
 * @typedef {object} Contact
 * @property {Link} link
 * @property {number} silent Seconds since the last state, once they are too many; else 0.
 * @property {boolean} behind Whether edits arrive of a state that this page has missed.
 */

const WINDOWS = [2, 5, 10, 20, 50, 100, 200, 500, 1000];
/** What is true only while updates keep coming. */
const FORECAST = /^([\d:]+ left|\S+ steps\/s)$/;
/** @type {Record<string, string>} */
const PLURALS = { step: "steps", episode: "episodes" };

export class ProgressLine {
  constructor() {
    this.bar = html("progress", "", { max: 1 });
    this.words = html("span");
    this.silence = html("span", "silence");
    this.node = html("div", "status", {}, this.bar, this.words, this.silence);
  }

  /** @param {State} state @param {Contact} contact */
  load(state, contact) {
    const status = state.said_above && contact.link === "outputs" ? null : state.status;
    const warning = warningOf(state, contact);
    this.node.hidden = !status?.text && !warning;
    this.bar.hidden = typeof status?.fraction !== "number";
    this.bar.value = status?.fraction ?? 0;
    const parts = status?.text.split(" · ") ?? [];
    const isOld = state.live && warning && !contact.behind;
    say(this.words, parts.filter((part) => !isOld || !FORECAST.test(part)).join(" · "));
    say(this.silence, warning);
  }
}

/** Why what is shown, or what will be saved, may be old. @param {State} state @param {Contact} contact */
function warningOf({ live, status }, { link, silent, behind }) {
  const run = status?.recovery ? `run ${status.recovery}` : "run the cell again";
  if (!live) return link === "outputs" ? "" : `The saved notebook has an older picture. To save this one, ${run}.`;
  if (link === "lost") return `This page lost its connection to the run. To see it again, ${run}.`;
  if (behind) return "The charts are catching up with the run…";
  if (!silent) return "";
  const since = `No update for ${duration(silent)}`;
  if (link === "kernel") return `${since}: the kernel is busy, or the run is paused.`;
  return `${since}: the run is busy, or this page lost its connection to it. To see it again, ${run}.`;
}

/** @param {string[][]} choices Each a value and its words. */
function options(choices) {
  return choices.map(([value, words]) => html("option", "", { value }, words));
}

export class Controls {
  /** @param {View} owner */
  constructor(owner) {
    this.owner = owner;
    const { settings } = owner;
    /** @param {string} name @param {(value: string) => void} set @param {string[][]} choices */
    const menu = (name, set, choices) => {
      const onchange = () => owner.change(() => set(select.value));
      const select = html("select", "", { onchange, "aria-label": name }, ...options(choices));
      return { select, label: html("label", "", {}, name, select) };
    };
    const means = WINDOWS.map((size) => [String(size), `mean of ${size}`]);
    const usual = ["", "default"];
    const smooth = (/** @type {string} */ size) => (settings.smoothing = Number(size));
    this.smoothing = menu("Smoothing", smooth, [usual, ["1", "none"], ...means]);
    const scales = [usual, ["linear", "linear, all"], ["log", "log"]];
    this.scale = menu("Scale", (scale) => (settings.scale = scale), scales);
    this.axis = menu("x axis", (axis) => (settings.axis = axis), []);
    const oninput = () =>
      owner.change(() => {
        settings.last = Math.max(this.last.valueAsNumber || 0, 0);
        settings.zoom.delete(owner.mainAxis);
      });
    const number = { type: "number", min: 0, step: "any", placeholder: "all", "aria-label": "Last" };
    this.last = html("input", "", { ...number, oninput });
    this.unit = html("span");
    const onclick = () => owner.change(() => owner.resetZoom());
    this.reset = html("button", "button", { type: "button", onclick }, "Reset zoom");
    const last = html("label", "", {}, "Last", this.last, this.unit);
    this.search = new Search(owner);
    const menus = [this.smoothing.label, this.scale.label, this.axis.label];
    const all = [...menus, last, this.search.label, this.reset, this.search.results];
    this.node = html("div", "controls", {}, ...all);
    this.axes = "";
  }

  /** @param {string[]} axes The first is the charts' own. @param {boolean} smooths */
  load(axes, smooths) {
    const { settings, mainAxis } = this.owner;
    this.node.hidden = !axes.length;
    this.smoothing.label.hidden = !smooths;
    this.axis.label.hidden = axes.length < 2;
    if (this.axes !== String(axes)) {
      this.axes = String(axes);
      this.axis.select.replaceChildren(...options(axes.map((axis) => [axis, PLURALS[axis] ?? axis])));
      this.axis.select.value = mainAxis;
    }
    this.search.load();
    say(this.unit, PLURALS[mainAxis] ?? mainAxis);
    this.reset.style.visibility = settings.zoom.size || settings.last ? "visible" : "hidden";
  }
}
