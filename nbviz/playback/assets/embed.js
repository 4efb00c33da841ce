// Starts the players of a page. It looks for them, since not every notebook tells a script
// where it stands, and one output may be shown twice.

import { Player } from "./player.js";

/** @param {string} release */
export function embed(release) {
  for (const host of document.querySelectorAll(`.nbviz-replay[data-nbviz="${release}"]`)) {
    const plain = host.querySelector(".nbviz-plain");
    const source = host.querySelector('script[type="application/json"]');
    if (!plain || !source) continue; // It has started already, or is not trusted.
    /** @type {PlayerData} */
    const data = JSON.parse(source.textContent);
    const { clip, drawing } = data.episodes[data.start.join("/")];
    /** @param {string} tag */
    const moved = (tag) => plain.querySelector(tag)?.getAttribute("src").split(",")[1];
    if (clip) clip.video = moved("video");
    if (drawing) drawing.png = moved("img");
    const player = new Player(data);
    if (data.branches) player.seek(data.branches.step);
    plain.replaceWith(player.node);
  }
}
