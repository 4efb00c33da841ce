// An episode's branches: what each action led to, against what the policy predicted for it.

import { button, div, el, span } from "./elements.js";
import { bounds, number, percent, scale } from "./numbers.js";
/** @import {Player} from "./player.js" */

/** @param {number} value @param {Scale} share @param {string} look */
function gauge(value, share, look) {
  const ends = [share(0), share(Number.isFinite(value) ? value : 0)];
  const bar = span(`bar ${look}`);
  bar.style.left = percent(Math.min(...ends));
  bar.style.width = percent(Math.abs(ends[1] - ends[0]));
  return span("gauge", span("track", bar), span("value", number(value)));
}

export class Branches {
  /** @param {Player} player @param {PackedOutcomes} outcomes */
  constructor(player, { step, rows, prediction, gamma, gammaAssumed, notes }) {
    const numbers = rows.flatMap((row) => [Number(row.predicted), Number(row.followed)]);
    const share = scale(...bounds([0], numbers));
    const discount = `γ\u00a0=\u00a0${gamma}${gammaAssumed ? ", assumed" : ""}`;
    const titles = [
      `Action at step ${number(step)}`,
      prediction && `Predicted: ${prediction}`,
      `Discounted return from there, ${discount}`,
      "Episode's return",
    ];
    this.rows = rows.map((row, index) => {
      const open = () => player.choose(index, step);
      const node = button(
        "branch",
        index ? `Open the branch that takes ${row.action}` : "Open the episode as it was played",
        open,
        span("name", row.action, index ? "" : span("summary", " as played")),
        prediction && gauge(Number(row.predicted), share, "predicted"),
        gauge(Number(row.followed), share, ""),
        span("value", number(Number(row.total)), row.terminated ? "" : span("summary", " cut off")),
      );
      node.removeAttribute("aria-label"); // Its own words, with the numbers, say more.
      return node;
    });
    const head = div("branch", ...titles.map((title) => title && span("title-cell", title)));
    const table = div("branch-table", head, ...this.rows);
    table.style.setProperty("--gauges", prediction ? "2" : "1");
    const said = notes.map((note) => div("note", note));
    this.node = el("div", "branches", { role: "group", "aria-label": "Branches" }, table, ...said);
  }

  /** @param {Address} wanted @param {Address | null} pinned */
  show(wanted, pinned) {
    this.rows.forEach((row, index) => {
      const isOpen = index === wanted[1];
      row.classList.toggle("nbviz-pinned", !isOpen && index === pinned?.[1]);
      row.setAttribute("aria-pressed", String(isOpen || index === pinned?.[1]));
    });
  }
}
