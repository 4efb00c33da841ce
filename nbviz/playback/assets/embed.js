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
    const video = plain.querySelector("video")?.getAttribute("src");
    if (video) data.episodes[data.start.join("/")].clip.video = video.slice(video.indexOf(",") + 1);
    plain.replaceWith(new Player(data).node);
  }
}
