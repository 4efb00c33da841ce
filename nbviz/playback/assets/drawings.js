// The user's own picture of each open episode, with the cursor over it.

import { div, el } from "./elements.js";
import { clamp, percent } from "./numbers.js";
import { TONES, scrubbable } from "./traces.js";
/** @import {Episode} from "./episode.js" */
/** @import {Player} from "./player.js" */

/** @param {Episode} episode @param {string} tone @param {Player} player @returns {Part} */
function sheet({ drawing, label, wholeLength }, tone, player) {
  const [start, end] = drawing.steps;
  const [left, bottom, right, top] = drawing.axes;
  const cursor = div("cursor");
  Object.assign(cursor.style, { top: percent(1 - top), bottom: percent(bottom) });
  const source = `data:image/png;base64,${drawing.png}`;
  const image = el("img", "", { src: source, alt: `Drawing of ${label}`, draggable: "false" });
  const node = div(`sheet ${tone}`, image, cursor);
  node.style.setProperty("--start", String(start));
  node.style.setProperty("--span", String(Math.abs(end - start) || 1));
  scrubbable(node, player, (share) => clamp((share - start) / (end - start), 0, 1) * wholeLength);

  /** @param {number} step */
  function show(step) {
    const place = start + (end - start) * Math.min(step / (wholeLength || 1), 1);
    cursor.style.left = percent(place);
    cursor.hidden = place < left - 1e-6 || place > right + 1e-6;
  }
  return { node, show };
}

export class Drawings {
  node = div("sheets");
  /** @type {Part[]} */
  sheets = [];

  /** @param {Episode[]} episodes The open one first. @param {Player} player */
  load(episodes, player) {
    const each = episodes.map((one, index) => one.drawing && sheet(one, TONES[index], player));
    this.sheets = each.filter(Boolean).reverse();
    this.node.replaceChildren(...this.sheets.map(({ node }) => node));
  }

  /** @param {number} step */
  show(step) {
    for (const { show } of this.sheets) show(step);
  }
}
