// The values under the cursor.

import { exact, nearest } from "./numbers.js";
import { drawn, isExactFrom, meanOf } from "./ranges.js";
/** @import {Chart, Mark} from "./types.js" */
/** @import {Area} from "./marks.js" */

/**
 * @typedef {object} Reading
 * @property {string} label
 * @property {string} color
 * @property {string} value
 * @property {string} [detail]
 * @property {string} [runs]
 * @property {number} [x] Of the point that was read, which the cursor may be beside.
 * @property {number} [y]
 */

const REACH = 14; // Pixels.
const MEAN = /, mean of \d+$/;

/** A legend's label, with the smoothing that is in force. */
/** @param {string} label @param {Mark[]} marks */
export function labelOf(label, marks) {
  const series = marks.find((mark) => mark.label === label && mark.kind === "series");
  if (!series || series.smoothing === series.window) return label;
  return label.replace(MEAN, "") + (series.smoothing > 1 ? `, mean of ${series.smoothing}` : "");
}

/** @param {Mark} mark @param {number} at @param {Area} area @returns {Partial<Reading> | null} */
function readSeries(mark, at, area) {
  const { summary, smoothing } = mark;
  if (summary && !isExactFrom(mark, at)) {
    const i = nearest(summary.x, at);
    if (i < 0) return null;
    const range = `${exact(summary.low[i])} to ${exact(summary.high[i])}`;
    const detail = summary.count[i] > 1 ? `mean of ${exact(summary.count[i])}, from ${range}` : "";
    const y = drawn(mark, area.view).smooth[i];
    return { x: summary.x[i], y, value: exact(summary.mean[i]), detail };
  }
  const i = nearest(mark.x, at);
  if (i < 0) return null;
  const mean = meanOf(mark)[i];
  const detail = smoothing > 1 ? `mean of ${smoothing}: ${exact(mean)}` : "";
  return { x: mark.x[i], y: mark.y[i], value: exact(mark.y[i]), detail };
}

/** @param {Mark} mark @param {Chart} chart @param {number} at @param {Area} area */
function read(mark, chart, at, area) {
  const { x, y, low, high } = mark;
  if (mark.kind === "bars") {
    const i = nearest(x, at - mark.width / 2);
    const shares = chart.y_ticks?.some(([, label]) => label.endsWith("%"));
    const reach = chart.x_ticks ? Math.round(x[i] + mark.width / 2) === Math.round(at) : false;
    if (i < 0 || !(reach || (at >= x[i] && at <= x[i] + mark.width))) return null;
    if (chart.y_ticks && !shares) return null; // Its heights are on no scale.
    const height = high[i] - low[i];
    return { value: shares ? `${(height * 100).toFixed(1)}%` : exact(height) };
  }
  if (!x || mark.hover === false) return null;
  const first = Math.min(x[0], mark.summary?.x[0] ?? Infinity);
  const i = mark.stairs ? x.findLastIndex((place) => place <= at) : nearest(x, at);
  const ends = mark.kind === "points" ? [x[i], x[i]] : [first, x.at(-1)];
  const pixel = area.x(at);
  if (i < 0 || pixel < area.x(ends[0]) - REACH || pixel > area.x(ends[1]) + REACH) return null;
  if (mark.kind === "series") return readSeries(mark, at, area);
  if (Number.isNaN(y ? y[i] : low[i] + high[i])) return null;
  if (mark.kind === "band") return { x: x[i], value: `${exact(low[i])} to ${exact(high[i])}` };
  const runs = mark.runs ? `${exact(mark.runs[i])} run${mark.runs[i] === 1 ? "" : "s"}` : "";
  return { x: x[i], y: y[i], value: exact(y[i]), runs };
}

/** A reading for each label. A band becomes the detail of the line that it lies around. */
/** @param {Chart} chart @param {number} at @param {Area} area */
export function readings(chart, at, area) {
  /** @type {Reading[]} */
  const found = [];
  const bandsLast = chart.marks.toSorted((a, b) => +(a.kind === "band") - +(b.kind === "band"));
  for (const mark of bandsLast) {
    const reading = /** @type {Reading} */ (read(mark, chart, at, area));
    if (!reading) continue;
    const label = mark.label.replace(MEAN, "");
    const centre = found.find((one) => one.label === label && one.color === mark.color);
    if (mark.kind === "band" && centre && centre.x === reading.x && !centre.detail) {
      centre.detail = reading.value;
    } else found.push({ label, color: mark.color, ...reading });
  }
  return found;
}

/** The evaluation that a click here would play. */
/** @param {Chart} chart @param {number} at @param {Area} area */
export function evaluationAt(chart, at, area, reach = REACH) {
  const mark = chart.marks.find((one) => one.plays && one.kind === "series");
  const i = mark ? nearest(mark.x, at) : -1;
  if (i < 0 || Math.abs(area.x(mark.x[i]) - area.x(at)) > reach) return null;
  return { row: mark.rows[i], step: `${chart.x_label} ${exact(mark.x[i])}` };
}
