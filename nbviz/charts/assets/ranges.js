// What is in view, and the limits that fit it. ranges.py follows the same rules.

/** @import {Chart, Column, Mark, Pins, Span, Summary} from "./types.js" */
/** @typedef {{x: Column, low: Column, high: Column, smooth: Column, gaps: Column}} Points */
/** @typedef {Points & {summarized: boolean}} Drawn */

const BUCKETS = 400;
const [MOST_DECADES, KEPT_DECADES, MOST_MARKERS] = [12, 7, 24];
const [EARLY, START, FEWEST, FAR] = [0.05, 0.1, 8, 4];

/** The mean of the finite values among the last `size`. */
/** @param {Column} y @param {number} size */
export function runningMean(y, size) {
  if (size === 1) return y;
  // Summed afresh for each point: in a running sum, one huge value would swamp all after it.
  return Float64Array.from(y, (value, i) => {
    let [sum, count] = [0, 0];
    for (let j = Math.max(i - size + 1, 0); j <= i; j++) {
      if (Number.isNaN(y[j])) continue;
      sum += y[j];
      count++;
    }
    return Number.isNaN(value) ? NaN : sum / count;
  });
}

/** The same over buckets. The oldest that it reaches counts in part. */
/** @param {Summary} summary @param {number} size */
function bucketMean({ mean, count }, size) {
  return Float64Array.from(mean, (value, i) => {
    let [sum, taken] = [0, 0];
    for (let j = i; j >= 0 && taken < size; j--) {
      const part = Math.min(count[j], size - taken);
      if (part) [sum, taken] = [sum + mean[j] * part, taken + part];
    }
    return Number.isNaN(value) ? NaN : sum / taken;
  });
}

/** @type {WeakMap<Column, [number, Column]>} */
const means = new WeakMap();

/** @param {Mark} series */
export function meanOf({ y, smoothing }) {
  if (means.get(y)?.[0] !== smoothing) means.set(y, [smoothing, runningMean(y, smoothing)]);
  return means.get(y)[1];
}

/** @param {Mark} series */
export function summaryMean({ summary, smoothing, window }) {
  return smoothing === window ? (summary.smooth ?? summary.mean) : bucketMean(summary, smoothing);
}

/** Whether the series' own points, and their mean, are known from this x on. */
/** @param {Mark} series @param {number} at */
export function isExactFrom(series, at) {
  return series.whole || series.x[series.smoothing - 1] <= at;
}

/** A series as it is drawn: its own points, or buckets of them. */
/** @param {Mark} series @param {Span} view @returns {Drawn} */
export function drawn(series, view) {
  const { x, y, summary } = series;
  const crowded = () => x.filter((at) => at >= view[0] && at <= view[1]).length > BUCKETS;
  if (summary && (!isExactFrom(series, view[0]) || crowded())) {
    const smooth = summaryMean(series);
    const gaps = summary.x.filter((_, i) => summary.gaps[i]);
    const [low, high] = series.mean_only ? [smooth, smooth] : [summary.low, summary.high];
    return { x: summary.x, low, high, smooth, gaps, summarized: true };
  }
  const gaps = x.filter((_, i) => Number.isNaN(y[i]));
  const smooth = meanOf(series);
  const values = series.mean_only ? smooth : y;
  return { x, low: values, high: values, smooth, gaps, summarized: false };
}

/** @param {Iterable<number>[]} lists @returns {Span | null} */
export function extent(lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list) {
      if (!Number.isFinite(value)) continue;
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return low <= high ? [low, high] : null;
}

/** From 0, or the first x if that is lower, to the last. */
/** @param {Chart[]} charts @returns {Span} */
export function xSpan(charts) {
  const lists = charts.flatMap((chart) => [
    chart.held_x,
    ...chart.marks.flatMap(/** @returns {Iterable<number>[]} */ (mark) => [
      mark.x ?? [],
      mark.summary?.x ?? [],
      mark.kind === "bars" ? mark.x.map((left) => left + mark.width) : [],
    ]),
  ]);
  const [low, high] = extent(lists) ?? [0, 1];
  return [Math.min(low, 0), high];
}

/** @param {Span} span @returns {Span} */
export function tightX([low, high]) {
  return [low, low + (high - low || 1) * 1.025];
}

/** Limits with the user's own put in. A free end gives way if the data lies beyond a pin. */
/** @param {Span} found @param {Pins} pins @returns {Span} */
export function pinned(found, pins) {
  const [low, high] = [pins[0] ?? found[0], pins[1] ?? found[1]];
  if (low < high || !pins.includes(null)) return [low, high];
  if (pins[1] === null) return [low, low + (Math.abs(low) || 1)];
  return [high - (Math.abs(high) / 2 || 1), high];
}

/**
 * `withMean` adds a running mean, which values from before the view may hold far from the rest.
 * @param {Mark} mark @param {Span} view @returns {[Column, Column][]}
 */
function columnsOf(mark, view, withMean = false) {
  if (mark.kind === "line" || mark.kind === "points") return [[mark.x, mark.y]];
  if (mark.kind === "band") return [[mark.x, mark.low], [mark.x, mark.high]];
  if (mark.kind !== "series") return [];
  const { x, low, high, smooth, summarized } = drawn(mark, view);
  const columns = summarized ? [low, high] : [low];
  if (withMean && mark.smoothing > 1 && !mark.mean_only) columns.push(smooth);
  return columns.map((y) => [x, y]);
}

/** @param {Column} x @param {Column} y @param {Span} view @param {boolean} joined */
function inView(x, y, view, joined) {
  const seen = [];
  let [before, after] = [-1, -1];
  for (let i = 0; i < x.length; i++) {
    if (Number.isNaN(y[i])) continue;
    if (x[i] < view[0]) before = i;
    else if (x[i] <= view[1]) seen.push(y[i]);
    else if (after < 0) after = i;
  }
  if (seen.length || !joined || before < 0 || after < 0) return seen;
  const slope = (y[after] - y[before]) / (x[after] - x[before]); // It only crosses the view.
  return view.map((at) => y[before] + (at - x[before]) * slope);
}

/** @param {Span} span @returns {Span} */
function padded([low, high]) {
  const size = Math.max(Math.abs(low), Math.abs(high));
  const single = high - low <= size * 1e-12;
  const pad = single ? size * 0.1 || 1 : Math.max((high - low) * 0.06, size * 2e-3);
  return [low - pad, high + pad];
}

/** @param {Chart} chart @param {Span} view @param {string} chosen The reader's scale, if any. */
export function yAxis(chart, view, chosen) {
  /** @type {number[][][]} */
  const [early, later] = [[], [chart.held_y]];
  for (const mark of chart.marks) {
    if (mark.kind === "bars") later.push([...mark.low, ...mark.high].filter(Number.isFinite));
    if (mark.kind === "rule" && !mark.upright) later.push([mark.at]);
    for (const [x, y] of columnsOf(mark, view, true)) {
      const seen = inView(x, y, view, mark.kind !== "points");
      const end = view[0] + (view[1] - view[0]) * START;
      const start = x.filter((at, i) => at >= view[0] && at < end && !Number.isNaN(y[i])).length;
      const count = Math.max(Math.ceil(seen.length * EARLY), Math.min(start, seen.length >> 1));
      const first = seen.length >= FEWEST ? count : 0;
      early.push(seen.slice(0, first));
      later.push(seen.slice(first));
    }
  }
  let values = Float64Array.from([...early, ...later].flat());
  const [least, most] = extent([values]) ?? [0, 0];
  let scale = chosen || chart.y_scale;
  if (chosen === "log" && (least <= 0 || chart.y_limits.some((pin) => pin !== null && pin <= 0))) {
    scale = "symlog";
  } else if (scale === "auto") {
    const middle = (values.sort().length - 1) / 2;
    const median = (values[Math.floor(middle)] + values[Math.ceil(middle)]) / 2;
    scale = least > 0 && most > 100 * median ? "log" : "linear";
  }
  const rest = extent(later);
  if (scale === "log") {
    const cut = !chosen && chart.y_scale === "auto" && Math.log10(most) - Math.log10(least) > MOST_DECADES;
    const floor = cut ? Math.log10(most) - KEPT_DECADES : -Infinity;
    values = values.filter((value) => value > 0).map((value) => Math.max(Math.log10(value), floor));
  } else if (scale === "linear" && rest && !chosen) {
    const [low, high] = rest;
    const size = Math.max(high - low, Math.abs(low), Math.abs(high));
    if (size && (least < low - FAR * size || most > high + FAR * size)) {
      values = values.filter((value) => value >= low - size && value <= high + size);
    }
  }
  const [bottom, top] = chart.y_limits;
  if (scale === "linear" && (bottom === null) !== (top === null)) {
    values = values.map((value) => Math.max(bottom ?? -Infinity, Math.min(value, top ?? Infinity)));
  }
  const span = extent([values]) ?? [0, 1];
  let found = padded(span);
  if (scale === "log") found = [10 ** Math.max(found[0], -300), 10 ** Math.min(found[1], 300)];
  if (scale === "symlog" && chosen) found = [padded([span[0], span[0]])[0], padded([span[1], span[1]])[1]];
  return { scale, limits: pinned(found, chart.y_limits) };
}

/** The x of the values in view that lie below the limits, and of those above. */
/** @param {Chart} chart @param {Span} view @param {Span} limits */
export function offScale(chart, view, limits) {
  /** @type {Set<number>[]} */
  const [below, above] = [new Set(), new Set()];
  const low = chart.cropped && chart.y_limits[0] !== null ? -Infinity : Math.min(...limits);
  const high = chart.cropped && chart.y_limits[1] !== null ? Infinity : Math.max(...limits);
  for (const [x, y] of chart.marks.flatMap((mark) => columnsOf(mark, view))) {
    x.forEach((at, i) => {
      if (at < view[0] || at > view[1]) return;
      if (y[i] < low) below.add(at);
      if (y[i] > high) above.add(at);
    });
  }
  return { below: spaced(below, view), above: spaced(above, view) };
}

/** The first in each of some equal parts of the view, so that their markers stay apart. */
/** @param {Set<number>} places @param {Span} view */
function spaced(places, [start, end]) {
  const part = (/** @type {number} */ at) => Math.floor(((at - start) / (end - start)) * MOST_MARKERS);
  return [...places].sort((a, b) => a - b).filter((at, i, all) => !i || part(at) !== part(all[i - 1]));
}
