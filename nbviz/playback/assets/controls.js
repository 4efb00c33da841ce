// The buttons, the scrubber and the keys.

import { say } from "../../charts/assets/dom.js";
import { button, div, el, icon, span } from "./elements.js";
import { bounds, number } from "./numbers.js";
/** @import {Player} from "./player.js" */

const SPEEDS = [0.1, 0.25, 0.5, 1, 2, 4, 8];
const KEY_HELP = [
  ["Space", "play or pause"],
  ["← →", "one step; ten with Shift"],
  ["Home End", "first or last step"],
  ["↑ ↓", "previous or next"],
  ["- +", "speed"],
  ["L", "loop"],
  ["P", "pin"],
  ["D", "first differing action"],
  ["Esc", "leave the player"],
];

export class Controls {
  /** @param {Player} player @param {string} title */
  constructor(player, title) {
    this.player = player;
    const choose = () => player.choose(Number(this.menu.value));
    /** @type {HTMLSelectElement} */
    this.menu = el("select", "select", { "aria-label": "Episode", onchange: choose });
    const pin = () => player.togglePin();
    this.pin = button("button", "Pin to compare", pin, icon("pin"), span("", "Pin"));
    this.loop = button("button", "Loop", () => player.toggleLoop(), icon("loop"));
    /** @type {HTMLSelectElement} */
    this.speed = el(
      "select",
      "select",
      { "aria-label": "Speed", title: "Speed", onchange: () => player.setSpeed(+this.speed.value) },
      ...SPEEDS.map((speed) => el("option", "", { value: speed }, `${speed}×`)),
    );
    const help = KEY_HELP.map(([keys, words]) => span("key", span("cap", keys), words));
    this.help = el("div", "help legend", { hidden: "" }, ...help);
    const toggleHelp = () => {
      this.help.hidden = !this.help.hidden;
      keys.setAttribute("aria-pressed", String(!this.help.hidden));
    };
    const keys = button("button", "Keyboard shortcuts", toggleHelp, icon("keys"));
    const tools = div("tools", this.menu, this.pin, this.speed, this.loop, keys);
    this.header = div("header", div("title", title), tools);

    this.play = button("button primary", "Play", () => player.toggle(), icon("play"));
    /** @param {number} steps */
    const by = (steps) => () => player.scrub(player.step + steps);
    const buttons = div(
      "buttons",
      button("button bare", "Step back", by(-1), icon("back")),
      this.play,
      button("button bare", "Step forward", by(1), icon("forward")),
    );
    const oninput = () => player.scrub(Number(this.scrubber.value));
    /** @type {HTMLInputElement} */
    this.scrubber = el("input", "scrubber", { type: "range", "aria-label": "Step", oninput });
    this.counter = div("counter");
    this.transport = div("transport", buttons, this.scrubber, this.counter);
  }

  /** Bring everything but the cursor up to date. */
  update() {
    const player = this.player;
    const [evaluation, episode] = player.wanted;
    const menu = player.store.menus[evaluation];
    if (menu && menu !== this.listed) {
      const returns = menu.map(([, total]) => Number(total));
      const [worst, best] = bounds(returns).map((total) => returns.indexOf(total));
      const options = menu.map(([label, , otherStart], index) => {
        const ranks = { [worst]: " (worst)", [best]: " (best)" };
        const rank = worst === best || label ? "" : ranks[index];
        const start = otherStart ?? player.data.scenarios[index];
        const scenario = start?.includes("=") ? ` · ${start}` : ""; // Options, and not a seed.
        const name = label ?? `Episode ${index + 1}`;
        const words = `${name}${scenario} · return ${number(returns[index])}`;
        return el("option", "", { value: index }, words + (rank ?? ""));
      });
      this.menu.replaceChildren();
      for (const option of options) this.menu.append(option);
      this.menu.hidden = menu.length < 2;
      /** @type {Menu} */
      this.listed = menu;
    }
    for (const option of this.menu.options) {
      option.disabled = !player.store.canOpen(evaluation, Number(option.value));
    }
    this.menu.value = String(episode);
    this.pin.hidden = (player.store.steps ?? menu).length < 2 && !player.pinned;
    this.pin.setAttribute("aria-pressed", String(Boolean(player.pinned)));
    this.loop.setAttribute("aria-pressed", String(player.clock.looping));
    this.speed.value = String(player.clock.speed);
    const label = player.clock.playing ? "Pause" : "Play";
    if (this.play.title !== label) {
      this.play.title = this.play.ariaLabel = label;
      this.play.replaceChildren(icon(player.clock.playing ? "pause" : "play"));
    }
  }

  /** @param {number} step @param {number} length */
  show(step, length) {
    Object.assign(this.scrubber, { max: length, value: step });
    this.scrubber.style.setProperty("--done", String(step / (length || 1)));
    say(this.counter, `${number(step)} / ${number(length)}`);
  }

  /**
   * Plain keys never reach the notebook, where D, D would delete the cell.
   * @param {KeyboardEvent} event
   */
  onKey(event) {
    const { player } = this;
    const target = /** @type {HTMLElement} */ (event.target);
    const notebooks = event.key === "Escape" || (event.key === "Enter" && event.shiftKey);
    if (event.key === "Escape") target.blur();
    if (event.ctrlKey || event.metaKey || event.altKey || notebooks) return;
    event.stopPropagation();
    if (target.matches('input[type="number"]')) return;
    const tag = target.tagName;
    const menus = [" ", "ArrowUp", "ArrowDown"].includes(event.key);
    if ((tag === "SELECT" && menus) || (tag === "BUTTON" && event.key === " ")) return;
    const stride = event.shiftKey ? 10 : 1;
    /** @param {number} by */
    const faster = (by) => player.setSpeed(SPEEDS[SPEEDS.indexOf(player.clock.speed) + by]);
    const act = {
      " ": () => player.toggle(),
      arrowleft: () => player.scrub(player.step - stride),
      arrowright: () => player.scrub(player.step + stride),
      home: () => player.scrub(0),
      end: () => player.scrub(player.length),
      arrowup: () => player.neighbour(-1),
      arrowdown: () => player.neighbour(1),
      "-": () => faster(-1),
      "+": () => faster(1),
      "=": () => faster(1),
      l: () => player.toggleLoop(),
      p: () => this.pin.hidden || player.togglePin(),
      d: () => player.panes.difference < 0 || player.scrub(player.panes.difference),
    }[event.key.toLowerCase()];
    if (act) {
      event.preventDefault();
      act();
    }
  }
}
