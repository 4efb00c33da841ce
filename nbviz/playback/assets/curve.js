// The evaluation curve. A click on it opens the nearest evaluation that can be played.

const MOST_DOTS = 120;

class Curve {
  /** @param {Player} player @param {PackedCurve} packed */
  constructor(player, packed) {
    this.player = player;
    this.tags = new Map(packed.tags);
    this.opens = new Map(packed.opens);
    this.playable = packed.playable;
    this.steps = unpack(packed.steps)[0];
    this.means = unpack(packed.means)[0];
    this.lows = unpack(packed.lows)[0];
    this.highs = unpack(packed.highs)[0];
    const [xs, ys] = [extent(this.steps), extent(this.means, this.lows, this.highs)];
    if (ys[0] > 0 && ys[0] < 0.2 * ys[1]) ys[0] = 0;
    const [x, y] = [scale(...xs), scale(...ys)];
    /** @param {number} index */
    this.x = (index) => x(this.steps[index]);
    /** @param {number} value */
    this.y = (value) => 1 - (Number.isNaN(value) ? 0 : clamp(y(value), 0, 1));
    this.indices = [...this.steps.keys()];

    /** @param {HTMLElement} node @param {"top" | "left"} side @param {number} share */
    const placed = (node, side, share) => ((node.style[side] = percent(share)), node);
    const levels = ticks(...ys, 4).map((value) =>
      placed(div("level", span("", short(value))), "top", this.y(value)),
    );
    const marks = ticks(...xs, 6).map((step) => placed(span("mark", short(step)), "left", x(step)));
    /** @type {Map<number, HTMLElement>} */
    this.dots = new Map();
    this.tip = el("div", "tip", { hidden: "" });
    this.area = div("area", ...levels, ...marks, this.draw(), this.tip);
    const legend = div(
      "legend",
      key("solid", "mean return, by training step"),
      key("shade", "worst to best episode"),
      span("key hint", "Click a point to watch the agent as it was then"),
    );
    const stage = div("chart", this.area);
    stage.addEventListener("pointermove", (event) => this.point(this.under(event)));
    stage.addEventListener("pointerleave", () => this.point(undefined));
    stage.addEventListener("click", (event) => player.watch(this.under(event)));
    const attributes = { role: "group", "aria-label": "Evaluations by training step" };
    this.node = el("div", "curve", attributes, legend, stage, this.omission(packed.whySome));
  }

  /** @param {string | null} why */
  omission(why) {
    const stored = this.playable.filter(Boolean).length;
    const held = this.indices.filter((index) => this.player.holds(index)).length;
    if (this.player.kernel || held >= stored) return false;
    const some = `This page holds ${number(held)} of ${counted(stored, "evaluation")}`;
    const cure = "Pick others with at=, or use widget().";
    return div("omission", `${some} (the large dots)${why ? `, ${why}` : ""}. ${cure}`);
  }

  draw() {
    /** @param {Values} values */
    const through = (values) =>
      this.indices
        .filter((i) => Number.isFinite(values[i]))
        .map((i) => `${(BOX * this.x(i)).toFixed(1)},${(BOX * this.y(values[i])).toFixed(1)}`);
    const band = [...through(this.highs), ...through(this.lows).reverse()];
    return drawing(
      shape("polygon", "band", { points: band.join(" ") }),
      shape("polyline", "line", { points: through(this.means).join(" ") }),
    );
  }

  /**
   * The point that a pointer means: a dot that it is on, or else the nearest in steps.
   * @param {MouseEvent} event
   */
  under(event) {
    const dot = /** @type {Element} */ (event.target).closest(".nbviz-dot");
    if (dot) return Number(dot.getAttribute("data-evaluation"));
    return this.nearest(across(event, this.area));
  }

  /** @param {number} place */
  nearest(place, among = this.indices) {
    /** @param {number} index */
    const distance = (index) => Math.abs(this.x(index) - place);
    return among.reduce((best, index) => (distance(index) < distance(best) ? index : best));
  }

  /** @param {number} index */
  describe(index) {
    const tag = this.tags.has(index) ? ` (${this.tags.get(index)})` : "";
    return `step ${number(this.steps[index])}: mean return ${number(this.means[index])}${tag}`;
  }

  /** @param {number | undefined} index */
  point(index) {
    this.dots.forEach((dot, at) => dot.classList.toggle("nbviz-pointed", at === index));
    this.tip.hidden = index === undefined;
    if (index === undefined) return;
    const absent = this.player.canWatch(index) ? "" : " · not in this page";
    write(this.tip, this.describe(index) + absent);
    this.tip.style.left = percent(this.x(index));
    this.tip.style.top = percent(this.y(this.means[index]));
    this.tip.style.setProperty("--shift", percent(-this.x(index)));
  }

  /** @param {number} index */
  dot(index) {
    if (!this.dots.has(index)) {
      const dot = el("button", "dot", { type: "button", "data-evaluation": index });
      dot.setAttribute("aria-label", `Evaluation at ${this.describe(index)}`);
      dot.style.left = percent(this.x(index));
      dot.style.top = percent(this.y(this.means[index]));
      const tag = this.tags.get(index)?.match(/best|largest drop/)?.[0];
      if (tag) {
        const below = tag !== "best" && this.y(this.means[index]) < 0.85; // Clear of the ticks.
        const flag = dot.appendChild(span(`flag ${below ? "below" : ""}`, tag));
        flag.style.setProperty("--shift", percent(-clamp(this.x(index), 0.2, 0.8)));
      }
      this.dots.set(index, this.area.appendChild(dot));
    }
    return this.dots.get(index);
  }

  /** @param {number} current @param {number | undefined} pinned */
  show(current, pinned) {
    const few = this.indices.length <= MOST_DOTS;
    for (const index of this.indices) {
      const held = this.player.holds(index);
      if (!few && !held && index !== current && !this.dots.has(index)) continue;
      const dot = this.dot(index);
      dot.tabIndex = held ? 0 : -1;
      dot.setAttribute("aria-current", String(index === current));
      dot.classList.toggle("nbviz-held", held);
      dot.classList.toggle("nbviz-current", index === current);
      dot.classList.toggle("nbviz-pinned", index === pinned && index !== current);
    }
  }
}
