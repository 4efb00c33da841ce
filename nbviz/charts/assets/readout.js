// The values under the cursor.

import { exact, nearest, short } from "./numbers.js";
import { isExactFrom, meanOf, summaryMean } from "./ranges.js";
/** @import {Chart, Mark, Target} from "./types.js" */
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

/** @typedef {(value: number) => string} Format */

const REACH = 14; // Pixels.
const KEPT_REACH = 0.7; // Of that.
const DOT = 3.5; // An evaluation's radius, in pixels.
const MEAN = /, mean of \d+$/;
const BAND = /, (min to max|±1 deviation)$/;

/** @param {Chart} chart */
function isShare(chart) {
  return chart.y_ticks?.some(([, label]) => label.endsWith("%"));
}

/** A legend's label, with the smoothing that is in force. */
/** @param {string} label @param {Mark[]} marks */
export function labelOf(label, marks) {
  const series = marks.find((mark) => mark.label === label && mark.kind === "series");
  if (!series || series.smoothing === series.window) return label;
  return label.replace(MEAN, "") + (series.smoothing > 1 ? `, mean of ${series.smoothing}` : "");
}

/** @param {Mark} mark @param {number} at @param {Format} show @returns {Partial<Reading> | null} */
function readSeries(mark, at, show) {
  const { summary, smoothing } = mark;
  const grouped = summary && !isExactFrom(mark, at);
  const x = grouped ? summary.x : mark.x;
  const i = nearest(x, at);
  if (i < 0) return null;
  const mean = (grouped ? summaryMean(mark) : meanOf(mark))[i];
  if (mark.mean_only && smoothing > 1) {
    return { x: x[i], y: mean, value: show(mean), detail: `mean of ${grouped ? "many" : smoothing}` };
  }
  if (grouped) {
    const range = `${show(summary.low[i])} to ${show(summary.high[i])}`;
    const detail = summary.count[i] > 1 ? `mean of ${exact(summary.count[i])}, from ${range}` : "";
    return { x: x[i], y: mean, value: show(summary.mean[i]), detail };
  }
  const detail = smoothing > 1 ? `mean of ${smoothing}: ${show(mean)}` : "";
  return { x: x[i], y: mark.y[i], value: show(mark.y[i]), detail };
}

/** @param {Mark} mark @param {Chart} chart @param {number} at @param {Area} area @param {Format} show */
function read(mark, chart, at, area, show) {
  const { x, y, low, high } = mark;
  if (mark.kind === "bars") {
    const i = nearest(x, at - mark.width / 2);
    const reach = chart.x_ticks ? Math.round(x[i] + mark.width / 2) === Math.round(at) : false;
    if (i < 0 || !(reach || (at >= x[i] && at <= x[i] + mark.width))) return null;
    if (chart.y_ticks && !isShare(chart)) return null; // Its heights are on no scale.
    return { value: show(high[i] - low[i]) };
  }
  if (mark.kind === "interval") {
    return { label: mark.name, value: show(mark.value), detail: mark.bounds?.map(show).join(" to ") };
  }
  if (!x || mark.hover === false) return null;
  const first = Math.min(x[0], mark.summary?.x[0] ?? Infinity);
  const i = mark.stairs ? x.findLastIndex((place) => place <= at) : nearest(x, at);
  const ends = mark.kind === "points" ? [x[i], x[i]] : [first, x.at(-1)];
  const pixel = area.x(at);
  if (i < 0 || pixel < area.x(ends[0]) - REACH || pixel > area.x(ends[1]) + REACH) return null;
  if (mark.kind === "series") return readSeries(mark, at, show);
  if (Number.isNaN(y ? y[i] : low[i] + high[i])) return null;
  if (mark.kind === "band") return { x: x[i], value: `${show(low[i])} to ${show(high[i])}` };
  const runs = mark.runs ? `${exact(mark.runs[i])} run${mark.runs[i] === 1 ? "" : "s"}` : "";
  return { x: x[i], y: y[i], value: show(y[i]), runs };
}

/** A reading for each label. A band becomes the detail of the line that it lies around. */
/**
 * @param {Chart} chart @param {number} at @param {Area} area
 * @param {boolean} full Else the lines alone, in few digits, for a chart that is not pointed at.
 */
export function readings(chart, at, area, full) {
  /** @type {Format} */
  const show = (value) => {
    if (Number.isNaN(value)) return exact(value);
    if (isShare(chart)) return `${Number((value * 100).toFixed(1))}%`;
    return full ? exact(value) : short(value, 4);
  };
  /** @type {Reading[]} */
  const found = [];
  const bandsLast = chart.marks.toSorted((a, b) => +(a.kind === "band") - +(b.kind === "band"));
  for (const mark of bandsLast) {
    const reading = /** @type {Reading} */ (read(mark, chart, at, area, show));
    if (!reading || (!full && (mark.kind === "band" || mark.detail))) continue;
    const label = mark.label.replace(MEAN, "").replace(BAND, "") + (mark.detail ? `, ${mark.detail}` : "");
    const centre = found.find((one) => one.label === label && one.color === mark.color);
    if (mark.kind === "band" && centre && centre.x === reading.x && !centre.detail) {
      centre.detail = [mark.label.match(BAND)?.[1], reading.value].filter(Boolean).join(": ");
    } else found.push({ label, color: mark.color, ...reading });
  }
  return found;
}

/**
 * What a click here would play: of the evaluations at this x, and of the training episodes under
 * the pointer, the nearest. An evaluation has all of its dot, whatever mark lies on it.
 * @param {Chart} chart @param {number} at @param {Area} area @param {number} top In pixels.
 * @returns {Target | null}
 */
export function playableAt(chart, at, area, top, reach = REACH) {
  const points = chart.marks.filter((mark) => mark.plays && mark.rows).flatMap((mark) => {
    const isKept = mark.kind === "points";
    const near = isKept ? [...mark.x.keys()] : [nearest(mark.x, at)].filter((i) => i >= 0);
    return near.flatMap((i) => {
      const across = Math.abs(area.x(mark.x[i]) - area.x(at));
      const height = Math.max(0, Math.min(area.y(mark.y[i]), area.height));
      const away = Math.hypot(across, height - top || 0);
      if (isKept ? away > reach * KEPT_REACH : across > reach) return [];
      const rank = !isKept && away <= DOT ? away - DOT : away;
      const noun = isKept ? "training episode" : "evaluation";
      const step = `${chart.x_label} ${exact(mark.x[i])}`;
      return [{ row: mark.rows[i], step, noun, hint: `Click to play this ${noun}.`, rank }];
    });
  });
  return points.toSorted((a, b) => a.rank - b.rank)[0] ?? null;
}
