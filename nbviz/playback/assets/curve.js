// The evaluation curve: a view of the scene that curve.py describes, whose clicks go to the player.

import { playableAt } from "../../charts/assets/readout.js";
import { View } from "../../charts/assets/view.js";
import { button, div, el, span } from "./elements.js";
import { counted, number } from "./numbers.js";
/** @import {Area} from "../../charts/assets/marks.js" */
/** @import {Chart, Mark} from "../../charts/assets/types.js" */
/** @import {Player} from "./player.js" */

const PINNED = "#CC6A9F"; // As in player.css.

class CurveView extends View {
  current = -1;

  /** @param {(evaluation: number) => void} watch */
  constructor(watch) {
    super("");
    this.watch = watch;
  }

  /**
   * A click may be far from its point, except where it may be half of the one that ends a zoom.
   * @param {Chart} chart @param {number} at @param {Area} area @param {number} top
   */
  target(chart, at, area, top) {
    return playableAt(chart, at, area, top, this.settings.zoom.size ? undefined : Infinity);
  }

  /** @param {{row: number}} evaluation */
  choose({ row }) {
    this.watch(row);
  }

  playingRow() {
    return this.current;
  }
}

export class Curve {
  /** @param {Player} player @param {PackedCurve} packed */
  constructor(player, packed) {
    this.store = player.store;
    this.scene = packed.scene;
    this.view = new CurveView((evaluation) => player.watch(evaluation));
    this.landmarks = packed.tags.map(([evaluation, words]) => {
      const node = button("button", words, () => player.watch(evaluation), words);
      node.title = `The ${packed.noun} at step ${number(this.store.steps[evaluation])}`;
      return { evaluation, node };
    });
    const hint = span("", "Click the curve to watch, or go to");
    this.view.controls.node.prepend(div("landmarks", hint, ...this.landmarks.map(({ node }) => node)));
    const attributes = { role: "group", "aria-label": `Each ${packed.noun} by its step` };
    this.node = el("div", "curve", attributes, this.view.node, this.omission(packed));
  }

  /** @param {PackedCurve} packed */
  omission({ playable, whySome, noun }) {
    const [stored, held] = [playable.filter(Boolean).length, this.store.held.size];
    if (this.store.kernel || held >= stored) return "";
    const some = `This page holds ${number(held)} of ${counted(stored, noun)} (the dots)`;
    const fix = "Pick others with at=, or use widget().";
    return div("omission", `${some}${whySome ? `, ${whySome}` : ""}. ${fix}`);
  }

  /** @param {number} current @param {number | undefined} pinned */
  show(current, pinned) {
    for (const { evaluation, node } of this.landmarks) {
      node.setAttribute("aria-pressed", String(evaluation === current));
    }
    const [panel] = this.scene.panels;
    const [chart] = panel.charts;
    const marks = pinned === undefined ? chart.marks : [...chart.marks, this.pinMark(pinned)];
    const count = (this.view.state?.count ?? 0) + 1;
    const panels = [{ ...panel, version: count, charts: [{ ...chart, marks }] }];
    this.view.current = current;
    this.view.receive({ state: { ...this.scene, count, panels } });
  }

  /** @param {number} evaluation @returns {Mark} */
  pinMark(evaluation) {
    const { steps, means } = this.store;
    const [x, y] = [steps, means].map((all) => Float64Array.of(all[evaluation]));
    return { kind: "points", x, y, marker: "s", color: PINNED, label: "pinned" };
  }
}
