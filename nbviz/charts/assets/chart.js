// One chart: its words, legend, axes and marks, and the pointer on it.

import { html, say, svg, themed } from "./dom.js";
import { Legend } from "./legend.js";
import { drawMarks, markers } from "./marks.js";
import { apart, exact, scaleOf, ticksOf } from "./numbers.js";
import { drawn, offScale, yAxis } from "./ranges.js";
import { readings } from "./readout.js";
/** @import {Chart, Span, Ticks} from "./types.js" */
/** @import {Area} from "./marks.js" */
/** @import {View} from "./view.js" */

const [TOP, RIGHT, FOOT] = [5, 14, 34];
const LETTER = 6.7; // The width of a digit, in pixels.
const MOST_READINGS = 10;
const MUTED = "#5F6368";

/** Whether it has a numbered x axis, which can be zoomed and shares the cursor. */
/** @param {Chart} chart */
export function isCurve(chart) {
  const bars = chart.marks.some((mark) => mark.kind === "bars");
  return !(chart.bare || chart.fixed || chart.note || chart.x_ticks || bars);
}

export class ChartView {
  /** @param {View} owner */
  constructor(owner) {
    this.owner = owner;
    this.legend = new Legend(owner);
    this.picture = svg("svg", "picture", { role: "img" });
    this.overlay = svg("svg", "picture");
    this.tip = html("div", "tip", { hidden: "" });
    this.remark = html("div", "remark");
    const events = {
      onpointerdown: (/** @type {PointerEvent} */ event) => this.press(event),
      onpointermove: (/** @type {PointerEvent} */ event) => this.move(event),
      onpointerup: (/** @type {PointerEvent} */ event) => this.release(event),
      onpointercancel: () => {
        this.dragged = null;
      },
      onpointerleave: () => owner.point(null),
      ondblclick: () => owner.change(() => owner.resetZoom()),
    };
    this.plot = html("div", "plot", events, this.picture, this.overlay, this.remark, this.tip);
    /** Where a drag began and where it is, as values of x. @type {Span | null} */
    this.dragged = null;
    /** @type {Area | null} */
    this.area = null;
    /** @type {Span} */
    this.view = [0, 1];
    this.axis = "";
    this.lowest = true;
    this.left = 0;
    this.pressed = 0;
    this.size = "";
    // A cell that is not shown yet, as in a notebook that is opening, may measure wrongly.
    new ResizeObserver(() => {
      if (this.plot.clientWidth && this.sizeNow() !== this.size) owner.change();
    }).observe(this.plot);
  }

  /**
   * Chooses the y axis and sets the legend, which the size of the plot depends on.
   * @param {Chart} chart @param {Span} view @param {string} axis The label of the panel's x axis.
   * @param {boolean} lowest
   */
  load(chart, view, axis, lowest) {
    const { hidden, scale } = this.owner.settings;
    this.chart = { ...chart, marks: chart.marks.filter((mark) => !hidden.has(mark.label)) };
    [this.view, this.axis, this.lowest] = [view, axis, lowest];
    this.y = yAxis(this.chart, view, isCurve(chart) && !chart.y_ticks ? scale : "");
    this.off = offScale(this.chart, view, this.y.limits);
    this.plot.style.flex = `${chart.weight} 0 ${36 + (lowest ? FOOT : 0)}px`;
    const entries = [...chart.legend];
    if (this.off.below.length + this.off.above.length) {
      entries.push(["off the scale", MUTED, this.off.above.length ? "^" : "v", 1, ""]);
    }
    this.legend.load(entries, chart.marks);
  }

  sizeNow() {
    return `${this.plot.clientWidth} ${this.plot.clientHeight}`;
  }

  /** Returns the margin that the labels of the y axis need. */
  measure() {
    this.size = this.sizeNow();
    this.width = this.plot.clientWidth;
    this.height = Math.max(this.plot.clientHeight - TOP - (this.lowest ? FOOT : 6), 10);
    const most = Math.max(2, Math.min(Math.floor(this.height / 28), 6));
    const y = scaleOf(this.y.scale, this.y.limits, [this.height, 0]);
    const ticks = (/** @type {number} */ count) =>
      apart(this.chart.y_ticks ?? ticksOf(this.y.scale, this.y.limits, count), y);
    this.yTicks = ticks(most).length > 1 ? ticks(most) : ticks(most * 4); // One tick is no scale.
    const name = this.chart.y_label ? 16 : 0;
    return Math.max(this.yTicks.length ? 42 : 4, ...this.yTicks.map(([, label]) => label.length * LETTER + 10 + name));
  }

  /** @param {number} left */
  draw(left) {
    const { chart, view, height } = this;
    const width = Math.max(this.width - left - RIGHT, 10);
    const x = scaleOf("linear", view, [0, width]);
    const y = scaleOf(this.y.scale, this.y.limits, [height, 0]);
    [this.area, this.left] = [{ x, y, view, width, height }, left];
    const parts = [svg("path", "axis", { d: `M0 0v${height}h${width}` })];
    for (const [at, label] of this.yTicks) {
      parts.unshift(svg("path", "grid", { d: `M0 ${y(at)}h${width}` }));
      parts.push(svg("text", "y", { x: -6, y: y(at) + 4 }, label));
    }
    for (const [at, label] of this.xTicks(width)) {
      parts.push(svg("path", "axis", { d: `M${x(at)} ${height}v4` }));
      const lines = this.lowest ? label.split("\n") : [];
      parts.push(...lines.map((text, n) => svg("text", "x", { x: x(at), y: height + 16 + 13 * n }, text)));
    }
    if (this.lowest) parts.push(svg("text", "x", { x: width / 2, y: height + 31 }, chart.x_label));
    const upright = { x: -height / 2, y: 11 - left, transform: "rotate(-90)" };
    if (chart.y_label) parts.push(svg("text", "x", upright, chart.y_label));
    const edges = [
      markers("v", MUTED, this.off.below.map((at) => [x(at), height - 4])),
      markers("^", MUTED, this.off.above.map((at) => [x(at), 4])),
    ];
    // A nested svg clips, with a little to spare so that a dot at the edge is whole.
    const box = { x: -4, y: -1, width: width + 8, height: height + 2 };
    const clip = { ...box, viewBox: Object.values(box).join(" ") };
    parts.push(svg("svg", "marks", clip, ...drawMarks(chart.marks, this.area), ...edges));
    this.picture.replaceChildren(svg("g", "", { transform: `translate(${left} ${TOP})` }, ...parts));
    this.picture.setAttribute("aria-label", [chart.title, ...chart.legend.map(([l]) => l)].join(", "));
    const { limits, scale } = this.y;
    Object.assign(this.plot.dataset, { x: String(view), y: String(limits), scale });
    this.remarkOnSummary();
    this.drawCursor();
  }

  /** @param {number} width @returns {Ticks} */
  xTicks(width) {
    const { chart, view } = this;
    if (chart.x_ticks) return chart.x_ticks;
    const ticks = ticksOf("linear", view, Math.max(2, Math.min(Math.floor(width / 56), 8)), chart.whole_x);
    const widest = Math.max(...ticks.map(([, label]) => label.length)) * LETTER + 8;
    const every = Math.ceil((widest * ticks.length) / (width + widest));
    return ticks.filter((_, index) => index % every === 0);
  }

  remarkOnSummary() {
    const series = this.chart.marks.filter((mark) => mark.kind === "series");
    const narrowed = this.owner.isNarrowed(this.axis);
    const rough = series.some(
      (mark) => (narrowed || mark.smoothing !== mark.window) && drawn(mark, this.view).summarized,
    );
    say(this.remark, rough ? "summary: mean and range of groups of points" : "");
  }

  drawCursor() {
    if (!this.area) return;
    const { chart, area, owner } = this;
    const { cursor } = owner;
    const parts = owner.completions?.marksOn(chart, area) ?? [];
    const played = chart.marks.find((mark) => mark.plays && mark.rows?.includes(owner.playing));
    const i = played?.rows.indexOf(owner.playing) ?? -1;
    if (i >= 0 && played.x[i] >= area.view[0] && played.x[i] <= area.view[1]) {
      const cy = Math.max(0, Math.min(area.y(played.y[i]) || 0, area.height));
      const style = `stroke:${themed(played.color)}`;
      parts.push(svg("circle", "playing", { cx: area.x(played.x[i]), cy, r: 7, style }));
    }
    if (this.dragged) {
      const [from, to] = this.dragged.map(area.x).sort((a, b) => a - b);
      parts.push(svg("rect", "selection", { x: from, width: to - from, height: area.height }));
    }
    const own = cursor?.chart === this;
    const shared = cursor && isCurve(chart) && isCurve(cursor.chart.chart);
    const at = own || (shared && cursor.chart.axis === this.axis) ? cursor.chart.valueAt(cursor.pixel) : NaN;
    const within = at >= area.view[0] && at <= area.view[1];
    const found = within ? readings(chart, at, area, own) : [];
    if (within) parts.push(svg("path", "cursor", { d: `M${area.x(at)} 0v${area.height}` }));
    for (const { x, y, color } of found) {
      const [across, up] = [area.x(x), area.y(y)];
      const seen = across >= 0 && across <= area.width && up >= 0 && up <= area.height;
      if (seen) parts.push(markers("o", color, [[across, up]]));
    }
    const transform = `translate(${this.left} ${TOP})`;
    this.overlay.replaceChildren(svg("g", "", { transform }, ...parts));
    const playable = own && owner.target(chart, at, area, cursor.top);
    this.plot.classList.toggle("nbc-playable", Boolean(playable));
    this.tell(found, at, own, playable ? playable.hint : "");
  }

  /**
   * The chart under the pointer names each value and its x. The others give the values alone.
   * @param {ReturnType<typeof readings>} found @param {number} at
   * @param {boolean} own @param {string} hint What a click would do.
   */
  tell(found, at, own, hint) {
    this.tip.hidden = !found.length;
    if (!found.length) return;
    const rows = found.slice(0, own ? MOST_READINGS : 4).map(({ label, color, value, detail, x, runs }) => {
      const dot = html("i", "dot", { style: `background:${themed(color)}` });
      if (!own) return html("span", "brief", {}, dot, html("b", "", {}, value), " ");
      const place = x === undefined ? "" : `${this.axis || "x"} ${exact(x)}`;
      const more = html("div", "detail", {}, [place, detail, runs].filter(Boolean).join(" · "));
      return html("div", "", {}, dot, html("b", "", {}, value), ` ${label}`, more);
    });
    if (own && found.length > MOST_READINGS) {
      rows.push(html("div", "detail", {}, `and ${found.length - MOST_READINGS} more`));
    }
    if (hint) rows.push(html("div", "detail", {}, hint));
    this.tip.replaceChildren(...rows);
    this.tip.classList.toggle("nbc-own", own);
    this.placeTip(this.left + this.area.x(at), own);
  }

  /**
   * Beside the cursor. The large tip may reach over a neighbour, and goes below the plot rather
   * than hide the point that it is about.
   * @param {number} pixel @param {boolean} own
   */
  placeTip(pixel, own) {
    const plot = this.plot.getBoundingClientRect();
    const room = own ? this.owner.node.getBoundingClientRect() : plot;
    const size = this.tip.offsetWidth;
    const [least, most] = [room.left - plot.left, room.right - plot.left - size];
    const sides = [pixel + 14, pixel - 14 - size];
    const clipAtLeft = own && this.chart.marks.some((mark) => mark.plays);
    if (own === pixel < this.width / 2 && !clipAtLeft) sides.reverse();
    const left = sides.find((side) => side >= least && side <= most);
    const below = Math.min(plot.height - 14, room.bottom - plot.top - this.tip.offsetHeight);
    this.tip.style.left = `${left ?? Math.max(least, Math.min(pixel - size / 2, most))}px`;
    this.tip.style.top = own && left === undefined ? `${below}px` : "";
  }

  /** @param {number} pixel From the left of the plot's element. */
  valueAt(pixel) {
    const { view, width } = this.area;
    const share = Math.max(0, Math.min((pixel - this.left) / width, 1));
    return Math.min(view[0] + share * (view[1] - view[0]), view[1]);
  }

  /** @param {PointerEvent} event */
  pixelOf(event) {
    return event.clientX - this.plot.getBoundingClientRect().left;
  }

  /** From the top of the plotting area. @param {PointerEvent} event */
  topOf(event) {
    return event.clientY - this.plot.getBoundingClientRect().top - TOP;
  }

  /** @param {PointerEvent} event */
  press(event) {
    if (event.button || !this.area || !isCurve(this.chart)) return;
    const at = this.valueAt(this.pixelOf(event));
    [this.dragged, this.pressed] = [[at, at], event.clientX];
    this.plot.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  move(event) {
    if (!this.area) return;
    if (this.dragged) this.dragged[1] = this.valueAt(this.pixelOf(event));
    this.owner.point({ chart: this, pixel: this.pixelOf(event), top: this.topOf(event) });
  }

  /** @param {PointerEvent} event */
  release(event) {
    if (!this.dragged) return;
    const { owner } = this;
    const [from, to] = [this.dragged[0], this.valueAt(this.pixelOf(event))];
    this.dragged = null;
    if (Math.abs(event.clientX - this.pressed) <= 5) {
      const chosen = owner.target(this.chart, from, this.area, this.topOf(event));
      if (chosen) owner.choose(chosen);
    } else if (Math.abs(to - from) > Math.abs(to) * 1e-9) {
      owner.change(() => owner.settings.zoom.set(this.axis, [Math.min(from, to), Math.max(from, to)]));
    }
  }
}
