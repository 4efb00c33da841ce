// One panel: its charts, stacked over one x axis.

import { ChartView, isCurve } from "./chart.js";
import { arrange, html, say, themed } from "./dom.js";
import { MapView } from "./map.js";
import { MediaView } from "./media.js";
import { pinned, tightX, xSpan } from "./ranges.js";
/** @import {Chart, Mark, Panel, Settings, Span} from "./types.js" */
/** @import {View} from "./view.js" */

/** The labels of the other axes that a panel's marks have places on. */
/** @param {Panel} panel */
export function otherAxes(panel) {
  return panel.charts.flatMap((chart) => chart.marks.flatMap((mark) => Object.keys(mark.places ?? {})));
}

/** The chart with the reader's smoothing, on `axis` if one is given. A mark with no place there goes. */
/** @param {Chart} chart @param {string} axis @param {Settings} settings @returns {Chart} */
function adjusted(chart, axis, settings) {
  /** @type {Mark[]} */
  const marks = chart.marks.map((mark) => {
    const smoothing = (mark.smooths && settings.smoothing) || mark.window;
    return { ...mark, smoothing };
  });
  if (!axis) return { ...chart, marks };
  const moved = marks.flatMap((mark) => {
    const { summary, places } = mark;
    if (mark.kind === "rule" && !mark.upright) return [mark];
    if (!places?.[axis]) return [];
    const moved = { x: places[axis], summary: summary && { ...summary, x: summary.places[axis] } };
    return [{ ...mark, ...moved, unmoved: mark }];
  });
  /** @param {Mark[]} among @param {string} label */
  const has = (among, label) => among.some((mark) => mark.label === label);
  const legend = chart.legend.filter(([label]) => has(moved, label) || !has(marks, label));
  const x = { x_label: axis, held_x: /** @type {number[]} */ ([]), whole_x: axis !== "seconds" };
  return { ...chart, ...x, x_limits: [null, null], marks: moved, legend };
}

/** A chart's place in the panel. What it holds is made when first needed. */
class Row {
  constructor() {
    this.title = html("div", "title");
    this.subtitle = html("div", "subtitle");
    this.note = html("div", "note");
    /** @type {ChartView | null} */
    this.chart = null;
    /** @type {MediaView | null} */
    this.media = null;
    /** @type {MapView | null} */
    this.map = null;
  }
}

export class PanelView {
  /** @param {View} owner */
  constructor(owner) {
    this.owner = owner;
    this.node = html("div", "panel");
    /** @type {Row[]} */
    this.rows = [];
    /** @type {(ChartView | MapView)[]} */
    this.charts = [];
    /** @type {Panel | null} */
    this.panel = null;
  }

  /** @param {Panel} panel */
  load(panel) {
    const { owner } = this;
    const { settings } = owner;
    const moves = otherAxes(panel).includes(settings.axis);
    const charts = panel.charts.map((chart) => adjusted(chart, moves ? settings.axis : "", settings));
    const [span, axis] = [xSpan(charts), charts.at(-1).x_label];
    [this.panel, this.charts] = [panel, []];
    this.rows = charts.map((_, index) => this.rows[index] ?? new Row());
    const nodes = charts.flatMap((chart, index) => {
      const row = this.rows[index];
      say(row.title, chart.title);
      say(row.subtitle, chart.subtitle);
      say(row.note, chart.note);
      row.title.style.color = themed(chart.title_color);
      const words = [row.title, row.subtitle];
      if (chart.note) return [...words, row.note];
      if (chart.marks.some((mark) => mark.kind === "heatmap")) {
        this.charts.push((row.map ??= new MapView(owner)));
        row.map.load(chart);
        return [...words, row.map.legend.node, row.map.plot];
      }
      if (chart.bare) {
        const picture = chart.marks.find((mark) => mark.kind.startsWith("image"));
        if (picture) (row.media ??= new MediaView(owner)).load(picture);
        return picture ? [...words, row.media.node] : words;
      }
      this.charts.push((row.chart ??= new ChartView(owner)));
      row.chart.load(chart, this.viewOf(chart, axis, span), axis, index === charts.length - 1);
      return [...words, row.chart.legend.node, row.chart.plot];
    });
    arrange(this.node, nodes);
  }

  /** @param {Chart} chart @param {string} axis @param {Span} span @returns {Span} */
  viewOf(chart, axis, span) {
    const { zoom, last } = this.owner.settings;
    const all = pinned(tightX(span), chart.x_limits);
    if (!isCurve(chart) || !this.owner.isNarrowed(axis)) return all;
    const end = Math.min(span[1], all[1]);
    return zoom.get(axis) ?? tightX([Math.max(end - last, all[0]), end]);
  }

  /** Reads the page and changes nothing, so that all panels share one layout of it. */
  measure() {
    this.left = Math.max(...this.charts.map((chart) => chart.measure()));
  }

  draw() {
    for (const chart of this.charts) chart.draw(this.left);
  }
}
