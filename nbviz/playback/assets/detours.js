// A widget's branches. The kernel plays them, and their player stands in for the one that asked.

import { button } from "./elements.js";
import { Player } from "./player.js";

export class Detours {
  /** @type {Player[]} The widget's own, and then those of branches. Only the last is shown. */
  players = [];
  /** @type {number[]} The kernel's number for each one's replay. */
  replays = [0];

  /** @param {(message: object) => void} send @param {() => boolean} isGone */
  constructor(send, isGone) {
    this.send = send;
    this.isGone = isGone;
  }

  /** @param {Address} address @param {number} step @param {number} action */
  ask(address, step, action) {
    const player = this.players.at(-1);
    const question = [this.replays.at(-1), ...address, step, action];
    const key = `what if ${question}`;
    player.pause();
    player.loader.wait(key, () => this.send({ whatIf: question, key }));
  }

  /**
   * Says whether the answer was about branches.
   * @param {Answer} answer
   */
  receive({ key, progress, error, branches, replay }) {
    const player = this.players.at(-1);
    if (!key.startsWith("what if")) return false;
    if (key !== player.loader.awaited) return true;
    if (progress !== undefined) player.loader.progress(progress);
    else if (error) player.giveUp(error);
    else this.open(branches, replay);
    return true;
  }

  /** @param {PlayerData} data @param {number} replay */
  open(data, replay) {
    const before = this.players.at(-1);
    const player = new Player(data, {
      request() {},
      changed() {},
      isGone: this.isGone,
      branch: (address, step, action) => this.ask(address, step, action),
    });
    const back = () => this.back().node.focus({ preventScroll: true });
    player.controls.header.prepend(button("button", "Close these branches", back, "← Back"));
    player.seek(data.branches.step);
    before.loader.stop();
    before.node.replaceWith(player.node);
    this.players.push(player);
    this.replays.push(replay);
    player.node.focus({ preventScroll: true });
    player.node.scrollIntoView({ block: "nearest" });
  }

  back() {
    const [before, player] = this.players.slice(-2);
    this.players.pop();
    this.replays.pop();
    player.node.replaceWith(before.node);
    player.dispose();
    return before;
  }

  close() {
    while (this.players.length > 1) this.back();
  }
}
