// Marks as SVG.

import { svg, themed } from "./dom.js";
import { drawn } from "./ranges.js";
/** @import {Column, Mark, Span} from "./types.js" */

/**
 * @typedef {object} Area A chart's plotting area, in pixels.
 * @property {(value: number) => number} x
 * @property {(value: number) => number} y
 * @property {Span} view
 * @property {number} width
 * @property {number} height
 */

export const ALARM = "#D55E00";
const FAINT = 0.22;
const FEW = 30;
/** @type {Record<string, string>} */
const DASHES = { "--": "6 3", ":": "1.5 3", "-.": "7 3 1.5 3" };
/** Each is drawn from the point that it marks. */
/** @type {Record<string, string>} */
const MARKERS = {
  o: "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
  x: "m-3-3l6 6m0-6l-6 6",
  v: "m-4-3h8l-4 7z",
  "^": "m-4 3h8l-4-7z",
  s: "m-3-3h6v6h-6z",
  "*": "m0-6l1.4 4.1 4.3 0-3.4 2.6 1.2 4.2-3.5-2.5-3.5 2.5 1.2-4.2-3.4-2.6 4.3 0z",
};

/** Browsers drop a path that reaches too far outside. */
/** @param {number} x @param {number} y */
function point(x, y) {
  return [x, y].map((at) => Math.max(-1e6, Math.min(at, 1e6)).toFixed(1)).join(" ");
}

/** @param {string} marker @param {string} color @param {number[][]} places In pixels. */
export function markers(marker, color, places, alpha = 1) {
  const outline = MARKERS[marker] ?? MARKERS.o;
  const d = places.map(([x, y]) => `M${point(x, y)}${outline}`).join("");
  const hollow = marker === "x" || marker === "ring";
  const style = `${hollow ? "fill:none;stroke-width:1.4;stroke" : "fill"}:${themed(color)}`;
  return svg("path", "", { d, style, opacity: alpha });
}

/** @param {string} d @param {Partial<Mark>} pen */
export function stroke(d, { color, width = 1.8, alpha = 1, dash = "-" }) {
  const style = `fill:none;stroke:${themed(color)};stroke-width:${width * 1.1}`;
  return svg("path", "", { d, style, opacity: alpha, "stroke-dasharray": DASHES[dash] ?? "none" });
}

/** @param {string} d @param {string} color @param {number} alpha */
export function filled(d, color, alpha, edge = 0) {
  const style = `fill:${themed(color)};stroke:${themed(color)};stroke-width:${edge}`;
  return svg("path", "", { d, style, opacity: alpha });
}

/** The runs of indices in view at which each column is known, with one more at either end. */
/** @param {Column} x @param {Column[]} columns @param {Span} view */
function runsOf(x, columns, view) {
  /** @type {number[][]} */
  const runs = [[]];
  for (let i = 0; i < x.length; i++) {
    const outside = x[i + 1] < view[0] || x[i - 1] > view[1];
    if (!outside && !columns.some((y) => Number.isNaN(y[i] + x[i]))) runs.at(-1).push(i);
    else if (runs.at(-1).length) runs.push([]);
  }
  return runs.filter((run) => run.length);
}

/** @param {Column} x @param {Column} y @param {Partial<Mark>} pen @param {Area} area */
function line(x, y, pen, area) {
  const runs = runsOf(x, [y], area.view);
  /** @param {number} i @param {number} place */
  const step = (i, place) =>
    (pen.stairs && place ? `${point(area.x(x[i]), area.y(y[i - 1]))} ` : "") +
    point(area.x(x[i]), area.y(y[i]));
  const d = runs.map((run) => `M${run.map(step).join(" ")}`).join("");
  const few = pen.dots && runs.flat().length <= (pen.plays ? area.width / 5 : FEW);
  const dotted = runs.filter((run) => few || run.length === 1).flat();
  const places = dotted.map((i) => [area.x(x[i]), area.y(y[i])]);
  return [stroke(d, pen), markers("o", pen.color, places, pen.alpha)];
}

/** @returns {Element} @param {Pick<Mark, "x" | "low" | "high" | "color" | "alpha" | "stairs">} mark @param {Area} area */
function band({ x, low, high, color, alpha, stairs }, area) {
  if (stairs) {
    const twice = (/** @type {Column} */ values) => Float64Array.from([...values].flatMap((one) => [one, one]));
    return band({ x: twice(x).slice(1), low: twice(low), high: twice(high), color, alpha }, area);
  }
  const outlines = runsOf(x, [low, high], area.view).map((run) => {
    const reach = run.length === 1 ? 2.5 : 0; // A lone point would have no area.
    /** @param {Column} y @param {number[]} order @param {number} side */
    const edge = (y, order, side) =>
      order.flatMap((i) =>
        (reach ? [-side, side] : [0]).map((by) => point(area.x(x[i]) + by, area.y(y[i]))),
      );
    return `M${[...edge(low, run, reach), ...edge(high, run.toReversed(), -reach)].join(" ")}z`;
  });
  return filled(outlines.join(""), color, alpha, 0.6);
}

/** @param {Mark} mark @param {Area} area @returns {[number, Element[]][]} Each with its order. */
function series(mark, area) {
  const shown = drawn(mark, area.view);
  const faint = { color: mark.color, alpha: FAINT * 1.4, width: 1, dots: true };
  /** @type {Element[]} */
  let behind = [];
  if (shown.summarized) behind = [band({ ...shown, color: mark.color, alpha: FAINT }, area)];
  else if (mark.smoothing > 1) behind = line(shown.x, shown.low, faint, area);
  const gaps = Array.from(shown.gaps, (at) => [area.x(at), area.height - 7]);
  return [
    [2, mark.mean_only ? [] : behind],
    [mark.order, line(shown.x, shown.smooth, mark, area)],
    [5, gaps.length ? [markers("x", ALARM, gaps)] : []],
  ];
}

/** @param {Mark} mark @param {Area} area */
function interval({ row, name, value, bounds, color }, area) {
  const top = area.y(row) - 1;
  const [low, high] = (bounds ?? [value, value]).map(area.x);
  return [
    filled(`M${point(low, top)}v14H${high}v-14z`, color, 0.7),
    stroke(`M${point(area.x(value), top)}v14`, { color: "#222222", width: 1.5 }),
    ...name.split("\n").reverse().map((words, n) => svg("text", "", { x: 5, y: top - 4 - 13 * n }, words)),
  ];
}

/** @param {Mark} mark @param {Area} area @returns {[number, Element[]][]} */
function layers(mark, area) {
  const { x, y, low, high, color, alpha } = mark;
  if (mark.kind === "series") return series(mark, area);
  if (mark.kind === "line") return [[mark.order, line(x, y, mark, area)]];
  if (mark.kind === "band") return [[2, [band(mark, area)]]];
  if (mark.kind === "interval") return [[2, interval(mark, area)]];
  if (mark.kind === "points") {
    const places = Array.from(x, (at, i) => [area.x(at), area.y(y[i])]);
    const known = places.filter(([across, up]) => !Number.isNaN(across + up));
    return [[5, [markers(mark.marker, color, known)]]];
  }
  if (mark.kind === "bars") {
    const outlines = Array.from(x, (left, i) => {
      const [a, b, c, d] = [area.x(left), area.x(left + mark.width), area.y(low[i]), area.y(high[i])];
      return Number.isNaN(d) ? "" : `M${point(a, c)} ${point(a, d)} ${point(b, d)} ${point(b, c)}z`;
    });
    return [[2, [filled(outlines.join(""), color, alpha)]]];
  }
  if (mark.kind !== "rule") return [];
  const d = mark.upright
    ? `M${point(area.x(mark.at), 0)}v${area.height}`
    : `M${point(0, area.y(mark.at))}h${area.width}`;
  return [[1.8, [stroke(d, { color, width: 1, dash: mark.dash })]]];
}

/** @param {Mark[]} marks @param {Area} area */
export function drawMarks(marks, area) {
  const groups = marks.flatMap((mark) =>
    layers(mark, area).map(([order, shapes]) => {
      const group = svg("g", "mark", { "data-label": mark.label ?? "" }, ...shapes);
      return { order, group };
    }),
  );
  return groups.sort((a, b) => a.order - b.order).map(({ group }) => group);
}

/** The sign beside a legend's entry. */
/** @param {string} color @param {string} mark @param {number} alpha */
export function swatch(color, mark, alpha) {
  const parts = [];
  const isLine = mark === "-" || mark in DASHES;
  if (mark === "area" || mark === "band") {
    parts.push(filled("M0 1h16v9h-16z", color, mark === "band" ? 0.3 : alpha));
  }
  if (isLine || mark === "band") parts.push(stroke("M0 5.5h16", { color, alpha, dash: mark }));
  if (!parts.length) parts.push(markers(mark, color, [[8, 5.5]], alpha));
  return svg("svg", "swatch", { width: 16, height: 11, "aria-hidden": "true" }, ...parts);
}
