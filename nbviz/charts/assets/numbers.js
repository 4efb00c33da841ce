// Columns, scales, ticks, and numbers as text.

/** @import {Column, Panel, Span, Ticks} from "./types.js" */

const COLUMNS = ["x", "y", "low", "high", "rows", "mean", "count", "gaps", "smooth", "runs"];
/** @type {[number, string][]} */
const SUFFIXES = [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"]];

/** @param {string} text */
function column(text) {
  const letters = atob(text.slice(1));
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  if (text[0] === "b") return bytes;
  return text[0] === "f" ? new Float32Array(bytes.buffer) : new Float64Array(bytes.buffer);
}

/** @param {string} text Of a column of bytes. */
function bitsOf(text) {
  const bytes = column(text);
  return (/** @type {number} */ index) => (bytes[index >> 3] >> (7 - (index & 7))) & 1;
}

/** An array at each position of a slider, from the entries that change. */
/** @param {{size: number, count: number, changed: string, values: string | null}} changes */
function positionsOf({ size, count, changed, values }) {
  const [isChanged, numbers] = [bitsOf(changed), values && column(values)];
  let [last, read] = [new Float64Array(size), 0];
  return Array.from({ length: count }, (_, position) => {
    const next = (/** @type {number} */ old) => (numbers ? numbers[read++] : 1 - old);
    return (last = last.map((old, i) => (isChanged(position * size + i) ? next(old) : old)));
  });
}

/** @param {any} part A mark or its summary. */
function unpack(part) {
  for (const name of COLUMNS) if (typeof part[name] === "string") part[name] = column(part[name]);
  for (const [axis, text] of Object.entries(part.places ?? {})) {
    if (typeof text === "string") part.places[axis] = column(text);
  }
  for (const name of ["values", "kinds", "chosen"]) if (part[name]?.changed) part[name] = positionsOf(part[name]);
  if (part.summary) unpack(part.summary);
}

/** Turns the panel's columns from text into numbers, in place. */
/** @param {Panel} panel */
export function decode(panel) {
  for (const chart of panel.charts) chart.marks.forEach(unpack);
}

/** As core/text.py's `short`. */
/** @param {number} value */
export function short(value, digits = 6) {
  value = Number(value.toPrecision(digits));
  const size = Math.abs(value);
  const [unit, suffix] = SUFFIXES.find(([least]) => size >= least) ?? [1, ""];
  const plain = !value || (size >= 1e-3 && size < 1e15);
  const text = plain ? Number((value / unit).toPrecision(12)) + suffix : value.toExponential();
  return text.replace("e+", "e").replaceAll("-", "−");
}

/** For reading a value: whole numbers in full, and others to six digits. */
/** @param {number} value */
export function exact(value) {
  if (Number.isNaN(value)) return "NaN or ∞";
  if (Math.abs(value) < 1e3 || Math.abs(value) >= 1e15) return short(value);
  const rounded = Math.abs(value) >= 1e5 ? Math.round(value) : Number(value.toPrecision(6));
  return rounded.toLocaleString("en-US").replace("-", "−");
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds >= 2 * 3600) return `${exact(Math.floor(seconds / 3600))} hours`;
  const [minutes, rest] = [Math.floor(seconds / 60), Math.floor(seconds % 60)];
  return `${minutes}:${String(rest).padStart(2, "0")}`;
}

/** The function from a value to its pixel. On a log scale, what is not positive lies far below. */
/** @param {string} scale @param {Span} limits @param {Span} pixels */
export function scaleOf(scale, limits, pixels) {
  /** @type {(value: number) => number} */
  let warp = (value) => value;
  if (scale === "log") warp = (value) => Math.log10(Math.max(value, 1e-300));
  if (scale === "symlog") warp = (value) => Math.sign(value) * Math.log10(1 + Math.abs(value));
  const start = warp(limits[0]);
  const slope = (pixels[1] - pixels[0]) / (warp(limits[1]) - start);
  return (/** @type {number} */ value) => pixels[0] + (warp(value) - start) * slope;
}

/** @param {string} scale @param {Span} limits @param {number} most @returns {Ticks} */
export function ticksOf(scale, limits, most, whole = false) {
  const [low, high] = [Math.min(...limits), Math.max(...limits)];
  /** @type {number[]} */
  let places = [];
  if (scale === "log" && high >= 10 * low) {
    places = powers(low, high, most, high < 100 * low && most > 3 ? [1, 3] : [1]);
  } else if (scale === "symlog" && Math.max(-low, high) >= 20) {
    const room = low < 0 && high > 0 ? most / 2 : most;
    const below = powers(Math.max(-high, 2), -low, room, [1]).map((place) => -place);
    places = [...below, 0, ...powers(Math.max(low, 2), high, room, [1])];
    places = places.filter((place) => place >= low && place <= high);
  }
  if (places.length < 2) places = even(low, high, most, whole);
  return places.map((place) => [place, short(place, 10)]);
}

/** Without the ticks whose labels would touch, as they may on a log scale. */
/** @param {Ticks} ticks @param {(value: number) => number} pixel */
export function apart(ticks, pixel) {
  let last = Infinity;
  return ticks.toSorted(([a], [b]) => a - b).filter(([at]) => {
    const fits = Math.abs(pixel(at) - last) >= 13;
    if (fits) last = pixel(at);
    return fits;
  });
}

/** @param {number} low @param {number} high @param {number} most @param {number[]} multiples */
function powers(low, high, most, multiples) {
  if (high < low) return [];
  const [first, last] = [Math.floor(Math.log10(low)), Math.floor(Math.log10(high))];
  const every = Math.max(1, Math.ceil((last - first) / (most + 1)));
  const places = [];
  for (let power = last; power >= first; power -= every) {
    places.push(...multiples.map((multiple) => multiple * 10 ** power));
  }
  return places.filter((place) => place >= low && place <= high);
}

/** @param {number} low @param {number} high @param {number} most @param {boolean} whole */
function even(low, high, most, whole) {
  const rough = Math.max((high - low) / most, whole ? 1 : 0);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const steps = [0.5, 1, 2, 2.5, 5, 10].map((multiple) => multiple * unit);
  const allowed = steps.filter((step) => !whole || Number.isInteger(step));
  /** @param {number} step */
  const multiples = (step) => {
    const first = Math.ceil(low / step - 1e-9);
    const count = Math.min(Math.floor(high / step + 1e-9) - first + 1, 30);
    return Array.from({ length: count }, (_, index) => (first + index) * step);
  };
  const index = allowed.findIndex((step) => step >= rough);
  const found = multiples(allowed[index]);
  return found.length < 2 && index > 0 ? multiples(allowed[index - 1]) : found;
}

/** The index of the x that is nearest to `at`, or -1 if there is none. */
/** @param {Column} x @param {number} at */
export function nearest(x, at) {
  let [best, distance] = [-1, Infinity];
  for (let i = 0; i < x.length; i++) {
    if (Math.abs(x[i] - at) <= distance) [best, distance] = [i, Math.abs(x[i] - at)];
  }
  return best;
}
