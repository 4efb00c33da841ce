// The open episode, beside the pinned one if there is one.

import { Branches } from "./branches.js";
import { div } from "./elements.js";
import { Pane } from "./facts.js";
import { TONES } from "./traces.js";
import { verdictOf } from "./verdict.js";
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
    this.branches = player.data.branches && new Branches(player, player.data.branches);
    this.verdict = this.branches?.node ?? div("verdict");
  }

  /** @param {Episode[]} episodes The open one first. @param {(string | undefined)[]} tags */
  load(episodes, tags) {
    const [current, pinned] = episodes;
    this.active = this.all.slice(0, episodes.length);
    this.active.forEach((pane, index) => pane.load(episodes[index], tags[index]));
    if (pinned) this.node.prepend(this.all[1].node);
    else this.all[1].node.remove();
    this.difference = pinned && !episodes.some((one) => one.framesOnly) ? current.firstDifference(pinned) : -1;
    if (this.branches) this.branches.show(this.player.wanted, this.player.pinned);
    else this.verdict.replaceChildren(...verdictOf(this.player, episodes, this.difference));
  }
}
