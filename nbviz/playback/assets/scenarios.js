// The open evaluation against a baseline: a bar for each scenario, which plays that pair.

import { say } from "../../charts/assets/dom.js";
import { button, div, el, span } from "./elements.js";
import { bounds, number, percent, scale } from "./numbers.js";
/** @import {Player} from "./player.js" */
/** @typedef {{index: number, name: string, ours: number, theirs: number, lead: number}} Match */

const MOST_TICKS = 26;
const ROUNDING = 1e-9; // Relative. Returns that differ by less are a tie.

/** @param {number} ours @param {number} theirs */
function leadOf(ours, theirs) {
  const isTie = ours === theirs || Math.abs(ours / theirs - 1) < ROUNDING;
  return isTie ? 0 : ours - theirs;
}

/** @param {number} lead */
function signed(lead) {
  return `${lead > 0 ? "+" : ""}${number(lead)}`;
}

/** @param {Match[]} matches */
function tally(matches) {
  /** @param {number} sign */
  const count = (sign) => number(matches.filter(({ lead }) => Math.sign(lead) === sign).length);
  /** @param {"ours" | "theirs"} side */
  const mean = (side) => number(matches.reduce((sum, one) => sum + one[side], 0) / matches.length);
  return [
    span("key", span("swatch current"), `wins ${count(1)}`),
    span("key", span("swatch pinned"), `loses ${count(-1)}`),
    span("key", `ties ${count(0)}`),
    span("key", `mean return ${mean("ours")} against ${mean("theirs")}`),
  ];
}

export class Scenarios {
  /** @type {Map<number, HTMLElement>} By episode. */
  bars = new Map();
  /** The evaluation and the baseline that the bars are of. */
  drawn = "";

  /** @param {Player} player */
  constructor(player) {
    this.player = player;
    const { baselines } = player.data;
    const options = baselines.map((name, index) => el("option", "", { value: -1 - index }, name));
    const onchange = () => player.chooseBaseline(this.baseline);
    /** @type {HTMLSelectElement} */
    this.menu = el("select", "select", { "aria-label": "Baseline", onchange }, ...options);
    const against = baselines.length > 1 ? this.menu : span("label", baselines[0]);
    this.tally = div("legend");
    this.plot = el("div", "matches", { onpointerleave: () => say(this.readout, this.resting) });
    this.bounds = div("span");
    this.readout = div("readout");
    const header = div("header", span("", "By scenario, against"), against, this.tally);
    const body = div("versus", this.plot, this.bounds);
    const attributes = { role: "group", "aria-label": "Returns by scenario" };
    this.node = el("div", "scenarios", attributes, header, body, this.readout);
  }

  /** The chosen one's place among the evaluations. */
  get baseline() {
    return Number(this.menu.value);
  }

  /**
   * The scenarios that both have played.
   * @param {number} evaluation
   * @returns {Match[]}
   */
  matches(evaluation) {
    const { store, data } = this.player;
    const baseline = store.menus[this.baseline];
    return store.menus[evaluation].flatMap(([, total, otherStart], index) => {
      const other = baseline[index];
      if (!other || otherStart !== undefined || other[2] !== undefined) return [];
      const [ours, theirs] = [Number(total), Number(other[1])];
      const name = data.scenarios[index] || `Episode ${index + 1}`;
      return [{ index, name, ours, theirs, lead: leadOf(ours, theirs) }];
    });
  }

  /** @param {Match} match */
  words({ name, ours, theirs, lead }) {
    const baseline = this.menu.selectedOptions[0].textContent;
    return `${name}: agent ${number(ours)}, ${baseline} ${number(theirs)} (${signed(lead)})`;
  }

  /** @param {number} evaluation @param {Match[]} matches */
  draw(evaluation, matches) {
    const { player } = this;
    const [low, high] = bounds([0], matches.map(({ lead }) => lead));
    const share = scale(low, high);
    this.bars.clear();
    for (const match of matches) {
      const { index, name, lead } = match;
      const end = Number.isFinite(lead) ? share(lead) : share(0);
      const bar = span(`lead ${lead > 0 ? "current" : lead < 0 ? "pinned" : ""}`);
      bar.style.bottom = percent(Math.min(share(0), end));
      bar.style.height = percent(Math.abs(end - share(0)));
      const value = name.replace(/^seed |^Episode |(^|(?<=, ))[^=,]*=/g, "");
      const tick = matches.length <= MOST_TICKS && span("name", value);
      const play = () => player.playPair([evaluation, index], this.baseline);
      const node = button("match", this.words(match), play, span("column", bar), tick);
      node.classList.toggle("nbviz-absent", !player.store.hasPair(evaluation, this.baseline, index));
      node.onpointerenter = node.onfocus = () => say(this.readout, this.words(match));
      this.bars.set(index, node);
    }
    this.plot.replaceChildren(...this.bars.values());
    this.plot.style.setProperty("--zero", percent(share(0)));
    this.bounds.replaceChildren(span("", signed(high)), span("", signed(low)));
    this.bounds.parentElement.hidden = !matches.length;
    this.tally.replaceChildren(...(matches.length ? tally(matches) : []));
  }

  /** @param {Address} address The open episode. @param {Address | null} pinned */
  show([evaluation, episode], pinned) {
    const matches = this.matches(evaluation);
    const drawn = `${evaluation}/${this.baseline}`;
    if (drawn !== this.drawn) this.draw(evaluation, matches);
    this.drawn = drawn;
    for (const [index, node] of this.bars) {
      node.setAttribute("aria-pressed", String(index === episode));
    }
    const open = pinned?.[0] === this.baseline && matches.find(({ index }) => index === episode);
    const hint = matches.length
      ? "Each bar is the agent's return less the baseline's. Click one to play that pair."
      : "This evaluation was played on other scenarios than the baseline.";
    this.resting = open ? this.words(open) : hint;
    say(this.readout, this.resting);
  }
}
