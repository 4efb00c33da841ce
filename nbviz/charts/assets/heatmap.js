// A heatmap with its arrows and highlight, as SVG. drawing/heatmap.py follows the same rules.

import { svg, themed } from "./dom.js";
import { ALARM } from "./marks.js";
import { short } from "./numbers.js";
/** @import {Arrows, ColorScale, Heatmap, Highlight} from "./types.js" */

/** @typedef {number[]} Pair Across and down, in cells. */

const [LEAST_FONT, GOOD_FONT, MOST_FONT, MOST_SIGN, LETTER_SHARE] = [7, 9, 15, 26, 0.62];
export const WAYS = [[-1, 0], [0, 1], [1, 0], [0, -1]];
const SQUARE = [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]];
const TRIANGLE = [[0, 0], [0.5, -0.5], [0.5, 0.5]];
/** Pointing right, from a cell's middle. @type {Record<string, Pair[]>} */
const HALF_ARROWS = {
  whole: [[-0.27, 0.04], [0.04, 0.04], [0.04, 0.15], [0.3, 0]],
  tied: [[0, 0.025], [0.21, 0.025], [0.21, 0.1], [0.39, 0]],
  edge: [[0.34, 0.09], [0.46, 0]],
  inner: [[0.05, 0.045], [0.135, 0]],
  dot: [[-0.07, 0], [-0.05, 0.05], [0, 0.07], [0.05, 0.05], [0.07, 0]],
};

/** @param {number} value @param {(value: number) => string} format For one that is finite. */
export function numberText(value, format) {
  return Number.isFinite(value) ? format(value) : String(value).replace("Infinity", "∞").replace("-", "−");
}

/** The red, green and blue at a share of the scale, in few shades, so that cells share a path. */
/** @param {string[]} colors @param {number} share */
export function shade(colors, share) {
  const place = Math.round(share * (colors.length - 1) * 16) / 16;
  const [below, above] = [colors[Math.floor(place)], colors[Math.ceil(place)]];
  const channel = (/** @type {string} */ color, /** @type {number} */ at) => parseInt(color.substr(at, 2), 16);
  return [1, 3, 5].map((at) => Math.round(channel(below, at) * (1 - (place % 1)) + channel(above, at) * (place % 1)));
}

/** @param {ColorScale} scale @param {number} value */
function colorOf({ colors, low, high, log }, value) {
  if (!Number.isFinite(value)) return shade([ALARM], 0);
  const warp = log ? Math.log : (/** @type {number} */ whole) => whole / 2; // Halves cannot overflow.
  const inside = Math.max(low, Math.min(value, high));
  return shade(colors, (warp(inside) - warp(low)) / (warp(high) - warp(low)));
}

/** One position of the slider, at one size. */
export class HeatmapDrawing {
  /**
   * @param {Heatmap} heatmap @param {Arrows | undefined} arrows @param {number} position
   * @param {Pair} size Of a cell, in pixels. @param {boolean} square
   */
  constructor(heatmap, arrows, position, size, square) {
    this.heatmap = heatmap;
    this.arrows = arrows;
    this.size = size;
    this.columns = heatmap.shape[1];
    this.parts = heatmap.shape[2];
    this.values = heatmap.values.at(position);
    this.covers = Array.from(heatmap.kinds.at(position), (kind) => heatmap.covers[kind]);
    this.chosen = arrows?.chosen.at(position);
    this.position = position;
    this.side = size[0];
    this.lined = square && this.side >= 12;
    this.hasNumbers = square && this.side >= (this.parts > 1 ? 52 : arrows ? 36 : 22);
  }

  /** @param {number} cell @returns {Pair} */
  middle(cell) {
    return [(cell % this.columns) + 0.5, Math.floor(cell / this.columns) + 0.5];
  }

  /** A path's text for points around a middle, turned from the right to `way`. */
  /** @param {Pair} middle @param {Pair[]} points @param {Pair} way */
  outline([x, y], points, [right, down] = [1, 0]) {
    const pixels = points.map(([along, aside]) => [
      ((x + along * right - aside * down) * this.size[0]).toFixed(1),
      ((y + along * down + aside * right) * this.size[1]).toFixed(1),
    ]);
    return `M${pixels.join(" ")}z`;
  }

  /** Of the whole cell, or of one of its triangles. @param {number} cell @param {number | null} part */
  partOutline(cell, part) {
    const isWhole = part === null || this.parts === 1;
    const size = this.lined ? 1 - 1.5 / this.side : 1; // The page shows between the cells.
    const [right, down] = WAYS[isWhole ? 2 : part];
    return this.outline(this.middle(cell), isWhole ? SQUARE : TRIANGLE, [right * size, down * size]);
  }

  /** @param {number} cell @param {number} part */
  value(cell, part) {
    return this.values[cell * this.parts + part];
  }

  /** The numbers of the moves that have an arrow. @param {number} cell */
  moves(cell) {
    const all = this.arrows?.moves ?? [];
    return [...all.keys()].filter((move) => this.chosen[cell * all.length + move]);
  }

  /** @param {number} cell @param {number} part */
  ink(cell, part) {
    if (this.covers[cell].shows < 1) return "currentColor";
    const [red, green, blue] = colorOf(this.heatmap.scale, this.value(cell, part));
    return 0.3 * red + 0.59 * green + 0.11 * blue > 127.5 ? "#222" : "#fff";
  }

  /** @param {Highlight | undefined} highlight */
  draw(highlight) {
    const cells = [...this.covers.keys()];
    const texts = cells.flatMap((cell) => [...this.sign(cell), ...this.numbers(cell)]);
    return [
      svg("g", this.lined ? "cells lined" : "cells", {}, ...joinedPaths(cells.flatMap((cell) => this.fills(cell)))),
      svg("g", "arrows", {}, ...joinedPaths(cells.flatMap((cell) => this.arrowsOf(cell)))),
      svg("g", "", {}, ...texts),
      ...this.highlight(highlight),
    ];
  }

  /** @param {number} cell @returns {string[][]} The style and the outline of each. */
  fills(cell) {
    const { color, shows } = this.covers[cell];
    const under = shows < 1 ? [[`fill:${themed(color)}`, this.partOutline(cell, null)]] : [];
    const parts = Array.from({ length: shows ? this.parts : 0 }, (_, part) => {
      const rgb = colorOf(this.heatmap.scale, this.value(cell, part));
      return [`fill:rgb(${rgb},${shows})`, this.partOutline(cell, part)];
    });
    return [...under, ...parts];
  }

  /** @param {number} cell @returns {string[][]} */
  arrowsOf(cell) {
    const moves = this.moves(cell);
    return moves.map((move) => {
      const [down, right] = this.arrows.moves[move];
      const length = Math.hypot(down, right);
      const [x, y] = this.middle(cell);
      let form = moves.length > 1 ? "tied" : "whole";
      if (this.hasNumbers) form = this.parts > 1 ? "inner" : "edge";
      const half = HALF_ARROWS[length ? form : "dot"];
      const points = [...half, ...half.map(([along, aside]) => [along, -aside]).reverse()];
      const part = this.parts > 1 ? WAYS.findIndex((way) => way[0] === right && way[1] === down) : 0;
      const style = `fill:${this.ink(cell, part)}`;
      if (!length) return [style, this.outline([x, y + (this.hasNumbers ? 0.26 : 0)], points)];
      return [style, this.outline([x, y], points, [right / length, down / length])];
    });
  }

  /** @param {number} cell */
  sign(cell) {
    const { sign, shows } = this.covers[cell];
    const share = shows ? 0.17 : 0.6;
    const size = Math.min(this.side * share * Math.min(1, 1.4 / sign.length), MOST_SIGN);
    if (!sign || size < 4) return [];
    return [this.text("sign", sign, cell, shows ? [-0.38, -0.39] : [0, 0], size, this.parts - 1)];
  }

  /** @param {number} cell */
  numbers(cell) {
    if (!this.hasNumbers || !this.covers[cell].shows) return [];
    const isWhole = this.parts === 1;
    const most = Math.max(GOOD_FONT + 1, Math.min(this.side * (isWhole ? 0.18 : 0.11), MOST_FONT));
    const offsets = isWhole ? [[0, 0]] : WAYS.map(([right, down]) => [right * 0.315, down * 0.36]);
    return offsets.flatMap((offset, part) => {
      const room = isWhole ? (this.arrows ? 0.62 : 0.8) : offset[0] ? 0.34 : 0.5;
      const [long, brief] = [3, 2].map((digits) => {
        const words = numberText(this.value(cell, part), (value) => short(value, digits));
        return { words, size: Math.min(most, (room * this.side) / (LETTER_SHARE * words.length)) };
      });
      const { words, size } = long.size >= GOOD_FONT ? long : brief;
      return size >= LEAST_FONT ? [this.text("number", words, cell, offset, size, part)] : [];
    });
  }

  /**
   * @param {string} kind @param {string} words @param {number} cell @param {Pair} offset
   * @param {number} size @param {number} part That it lies on.
   */
  text(kind, words, cell, offset, size, part) {
    const [x, y] = this.middle(cell).map((at, axis) => (at + offset[axis]) * this.size[axis]);
    const style = `font-size:${size.toFixed(1)}px;fill:${this.ink(cell, part)}`;
    return svg("text", `x ${kind}`, { x, y: y + size * 0.35, style }, words);
  }

  /** @param {Highlight | undefined} highlight */
  highlight(highlight) {
    const spot = highlight?.spots[this.position];
    if (!spot) return [];
    const [cell, side, next] = spot;
    const outlines = [["highlight", this.partOutline(cell, side)]];
    if (next !== null) outlines.unshift(["next", this.partOutline(next, null)]);
    if (next !== null && next !== cell) outlines.push(["transition", this.transition(cell, next)]);
    const style = `stroke:${highlight.color}`;
    return outlines.flatMap(([kind, d]) => [svg("path", "halo", { d }), svg("path", `outline ${kind}`, { d, style })]);
  }

  /** An arrow beside the line between two middles, where no number is. */
  /** @param {number} cell @param {number} next */
  transition(cell, next) {
    const start = this.middle(cell);
    const [right, down] = this.middle(next).map((at, axis) => at - start[axis]);
    const length = Math.hypot(right, down);
    const tip = length - 0.3;
    const points = [[0.3, -0.27], [tip, -0.27], [tip - 0.1, -0.2], [tip - 0.1, -0.34], [tip, -0.27]];
    return this.outline(start, points, [right / length, down / length]);
  }
}

/** One path for each style, with the covers first, since values lie on them. */
/** @param {string[][]} shapes */
function joinedPaths(shapes) {
  /** @type {Map<string, string>} */
  const paths = new Map();
  for (const [style, d] of shapes) paths.set(style, (paths.get(style) ?? "") + d);
  const isValue = (/** @type {string} */ style) => Number(style.startsWith("fill:rgb("));
  const ordered = [...paths].sort(([one], [other]) => isValue(one) - isValue(other));
  return ordered.map(([style, d]) => svg("path", "", { style, d }));
}
