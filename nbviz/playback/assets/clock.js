// Moves the cursor while the player plays.

/** @import {Player} from "./player.js" */

const LOOP_REST = 400; // Milliseconds on the last frame, which would else never be seen.
const LONGEST_TICK = 250; // Milliseconds. A tab that was hidden goes on where it was.

export class Clock {
  playing = false;
  looping = false;
  speed = 1;
  /** The cursor, in steps and their fractions. */
  time = 0;
  rested = 0;
  request = 0;

  /** @param {Player} player */
  constructor(player) {
    this.player = player;
  }

  start() {
    this.playing = true;
    /** @type {number | undefined} */
    let before;
    /** @param {number} now */
    const frame = (now) => {
      this.request = requestAnimationFrame(frame);
      this.tick(Math.min(now - (before ?? now), LONGEST_TICK));
      before = now;
    };
    this.request = requestAnimationFrame(frame);
  }

  stop() {
    cancelAnimationFrame(this.request);
    this.playing = false;
  }

  /**
   * The longest video keeps the time, and the other follows it. With none, the page's clock does.
   * @param {number} elapsed Milliseconds.
   */
  tick(elapsed) {
    const { player } = this;
    if (!player.node.isConnected) return player.pause();
    const [before, panes] = [player.step, player.panes.active];
    const screens = panes.map((pane) => pane.screen);
    const rollers = screens.filter((screen) => screen.canRoll(before));
    const lead = rollers.sort((a, b) => b.frames.lastStep - a.frames.lastStep)[0];
    for (const screen of screens) if (screen !== lead && screen.rolling) screen.halt();
    if (lead) this.time = lead.roll(this.speed);
    else this.time += (elapsed / 1000) * this.speed * panes[0].episode.fps;
    const step = Math.min(Math.floor(this.time), player.length);
    if (step !== before) player.show(step);
    this.rested = step < player.length ? 0 : this.rested + elapsed;
    if (step === player.length && !this.looping) player.pause();
    else if (this.rested > LOOP_REST) player.seek(0);
    if (player.step !== before) player.kernel?.changed();
  }
}
