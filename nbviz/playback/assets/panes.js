// The open episode, beside the pinned one if there is one.

import { button, div } from "./elements.js";
import { Pane } from "./facts.js";
import { number } from "./numbers.js";
import { TONES } from "./traces.js";
/** @import {Episode} from "./episode.js" */
/** @import {Player} from "./player.js" */

export class Panes {
  /** The first step at which the two episodes' actions differ, or -1. */
  difference = -1;
  /** @type {Pane[]} */
  active = [];

  /** @param {Player} player */
  constructor(player) {
    this.player = player;
    this.all = TONES.map((tone) => new Pane(player, tone));
    this.node = div("stage", this.all[0].node);
    this.verdict = div("verdict");
  }

  /** @param {Episode[]} episodes The open one first. @param {(string | undefined)[]} tags */
  load(episodes, tags) {
    const [current, pinned] = episodes;
    this.active = this.all.slice(0, episodes.length);
    this.active.forEach((pane, index) => pane.load(episodes[index], tags[index]));
    if (pinned) this.node.prepend(this.all[1].node);
    else this.all[1].node.remove();
    this.difference = pinned ? current.firstDifference(pinned) : -1;
    this.verdict.replaceChildren(...(pinned ? this.compare(current, pinned) : this.invite()));
  }

  invite() {
    const other = this.player.curve ? "click another point of the curve" : "choose another episode";
    return this.player.pinned ? [`Pinned. Now ${other} to see the two side by side.`] : [];
  }

  /** @param {Episode} current @param {Episode} pinned */
  compare(current, pinned) {
    const together = current.seed !== null && current.seed === pinned.seed;
    const scenario = current.options ?? `seed ${current.seed}`;
    let start = together ? `Both start from ${scenario}.` : "Their seeds differ.";
    if (current.options !== pinned.options) start = "Their scenarios differ.";
    const step = this.difference;
    if (step < 0) return [`${start} Their actions never differ.`];
    const words = `First differing action: step ${number(step)}`;
    return [start, button("button jump", words, () => this.player.scrub(step), words)];
  }
}
