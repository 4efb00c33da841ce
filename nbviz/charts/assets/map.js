// A chart that is a map of cells: its size, axes and colour bar, and the pointer on it.

import { html, svg } from "./dom.js";
import { HeatmapDrawing, WAYS, numberText, shade } from "./heatmap.js";
import { Legend } from "./legend.js";
import { exact, scaleOf, short, ticksOf } from "./numbers.js";
/** @import {Arrows, Chart, Heatmap, Highlight, Span} from "./types.js" */
/** @import {View} from "./view.js" */

const [BAR_ROOM, BAR_GAP, BAR_WIDTH, SHORTEST_BAR, SHADES] = [78, 10, 10, 40, 64];
const [AXIS_LEFT, AXIS_FOOT, WORDS] = [62, 34, 50];

export class MapView {
  /** @param {View} owner */
  constructor(owner) {
    this.owner = owner;
    this.legend = new Legend(owner);
    this.picture = svg("svg", "picture", { role: "img" });
    this.overlay = svg("svg", "picture");
    this.tip = html("div", "tip own", { hidden: "" });
    const point = (/** @type {PointerEvent | null} */ event) => {
      if (!this.pointer) owner.matchTheme();
      this.pointer = event;
      this.drawCursor();
    };
    const events = { onpointerdown: point, onpointermove: point, onpointerleave: () => point(null) };
    this.plot = html("div", "plot map", events, this.picture, this.overlay, this.tip);
    /** @type {PointerEvent | null} */
    this.pointer = null;
    /** Of all cells together, in pixels. @type {Span} */
    this.size = [0, 0];
    new ResizeObserver(() => {
      const { clientWidth, clientHeight } = this.plot;
      if (clientWidth && String([clientWidth, clientHeight]) !== String(this.size)) owner.change();
    }).observe(this.plot);
  }

  /** The plot's element is the cells' area. Axes and the colour bar lie in its margins. */
  /** @param {Chart} chart */
  load(chart) {
    /** @returns {any} */
    const find = (/** @type {string} */ kind) => chart.marks.find((mark) => mark.kind === kind);
    /** @type {{heatmap: Heatmap, arrows?: Arrows, highlight?: Highlight}} */
    this.marks = { heatmap: find("heatmap"), arrows: find("arrows"), highlight: find("highlight") };
    this.chart = chart;
    const [rows, columns] = this.marks.heatmap.shape;
    const widest = `min(100% - ${BAR_ROOM}px, (var(--height) - ${WORDS}px) * ${columns / rows})`;
    this.plot.classList.toggle("nbc-square", chart.bare);
    this.plot.style.cssText = chart.bare
      ? `width:${widest};aspect-ratio:${columns / rows};margin:4px 0 8px`
      : `flex:1 0 60px;margin:4px ${BAR_ROOM}px ${AXIS_FOOT}px ${AXIS_LEFT}px`;
    this.legend.load(chart.legend, []);
  }

  measure() {
    this.size = [this.plot.clientWidth, this.plot.clientHeight];
    return 0;
  }

  draw() {
    const { chart, size } = this;
    const { heatmap, arrows, highlight } = this.marks;
    const cell = [size[0] / heatmap.shape[1], size[1] / heatmap.shape[0]];
    this.drawing = new HeatmapDrawing(heatmap, arrows, this.owner.slider.position, cell, chart.bare);
    this.picture.replaceChildren(...this.drawing.draw(highlight), ...this.axes(), ...this.bar());
    this.picture.setAttribute("aria-label", chart.title);
    this.drawCursor();
  }

  axes() {
    const { chart } = this;
    if (chart.bare) return [];
    const [width, height] = this.size;
    const x = scaleOf("linear", chart.x_limits, [0, width]);
    const y = scaleOf("linear", chart.y_limits, [height, 0]);
    const across = ticksOf("linear", chart.x_limits, Math.max(2, Math.min(width / 56, 8)));
    const up = ticksOf("linear", chart.y_limits, Math.max(2, Math.min(height / 28, 6)));
    const ticks = [...across.map(([at]) => `M${x(at)} ${height}v4`), ...up.map(([at]) => `M0 ${y(at)}h-4`)];
    const upright = { x: -height / 2, y: 11 - AXIS_LEFT, transform: "rotate(-90)" };
    return [
      svg("path", "axis", { d: ticks.join("") }),
      ...across.map(([at, label]) => svg("text", "x", { x: x(at), y: height + 16 }, label)),
      ...up.map(([at, label]) => svg("text", "y", { x: -6, y: y(at) + 4 }, label)),
      svg("text", "x", { x: width / 2, y: height + 31 }, chart.x_label),
      svg("text", "x", upright, chart.y_label),
    ];
  }

  bar() {
    const { colors, ends } = this.marks.heatmap.scale;
    if (!ends.length) return [];
    const [x, length] = [this.size[0] + BAR_GAP, Math.max(this.size[1], SHORTEST_BAR)];
    const shades = Array.from({ length: SHADES }, (_, i) => {
      const fill = `rgb(${shade(colors, i / (SHADES - 1))})`;
      return svg("rect", "", { x, width: BAR_WIDTH, height: length * (1 - i / SHADES), fill });
    });
    const labels = [length - 3, 11].map((y, end) => svg("text", "end", { x: x + BAR_WIDTH + 4, y }, ends[end]));
    return [...shades, ...labels];
  }

  drawCursor() {
    const { drawing, pointer } = this;
    const box = pointer && this.plot.getBoundingClientRect();
    const pixel = pointer ? [pointer.clientX - box.left, pointer.clientY - box.top] : [NaN, NaN];
    this.tip.hidden = !drawing || !pixel.every((at, axis) => at >= 0 && at < this.size[axis]);
    this.overlay.replaceChildren();
    if (this.tip.hidden) return;
    const [x, y] = pixel.map((at, axis) => at / drawing.size[axis]);
    const cell = Math.floor(y) * drawing.columns + Math.floor(x);
    const nearness = WAYS.map(([right, down]) => right * ((x % 1) - 0.5) + down * ((y % 1) - 0.5));
    const part = drawing.parts > 1 ? nearness.indexOf(Math.max(...nearness)) : 0;
    const d = drawing.partOutline(cell, drawing.covers[cell].shows ? part : null);
    this.overlay.append(svg("path", "halo", { d }), svg("path", "pointed", { d }));
    this.tip.replaceChildren(...this.reading(cell, part));
    const room = this.owner.node.getBoundingClientRect();
    const right = (Math.floor(x) + 1) * drawing.size[0] + 8;
    const fits = box.left + right + this.tip.offsetWidth <= room.right;
    const left = Math.max(right - drawing.size[0] - 16 - this.tip.offsetWidth, room.left - box.left);
    const top = Math.min(Math.floor(y) * drawing.size[1], room.bottom - box.top - this.tip.offsetHeight);
    Object.assign(this.tip.style, { left: `${fits ? right : left}px`, top: `${top}px` });
  }

  /** The lines of the tip. @param {number} cell @param {number} pointed The part under the pointer. */
  reading(cell, pointed) {
    const { drawing } = this;
    const { heatmap, arrows } = this.marks;
    const { label, shows } = drawing.covers[cell];
    const values = heatmap.names.flatMap((name, part) => {
      const value = drawing.value(cell, part);
      if (!shows && !value) return [];
      const words = heatmap.scale.names[value] ?? numberText(value, exact);
      return [html("div", "", {}, `${name} `, html(part === pointed ? "b" : "span", "", {}, words))];
    });
    const best = drawing.moves(cell).map((move) => arrows.names[move]);
    const details = [best.length ? `best: ${best.join(", ")}` : "", label, this.place(cell)];
    return [...values, ...details.filter(Boolean).map((words) => html("div", "detail", {}, words))];
  }

  /** @param {number} cell */
  place(cell) {
    const { chart, drawing } = this;
    const { shape, numbered } = this.marks.heatmap;
    const [x, y] = drawing.middle(cell);
    if (chart.bare) return `${numbered ? `state ${cell} · ` : ""}row ${y - 0.5}, column ${x - 0.5}`;
    const across = scaleOf("linear", [0, shape[1]], chart.x_limits)(x);
    const up = scaleOf("linear", [shape[0], 0], chart.y_limits)(y);
    return `${chart.x_label} ${short(across, 4)}, ${chart.y_label} ${short(up, 4)}`;
  }
}
