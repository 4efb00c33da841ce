// One episode at the cursor: its frame, beside the action, the policy's reasons and the readings.

import { say } from "../../charts/assets/dom.js";
import { button, div, el, span } from "./elements.js";
import { bounds, counted, number, percent, scale } from "./numbers.js";
import { FrameView, textSpans } from "./screen.js";
/** @import {Episode, Frames} from "./episode.js" */
/** @import {Player} from "./player.js" */

const MOST_BARS = 10;

/**
 * @param {{node: HTMLElement, name: HTMLElement, track: HTMLElement}} row
 * @param {(() => void) | false} branch There is none in the last state.
 */
function offerBranch({ node, name, track }, branch) {
  node.toggleAttribute("data-branches", Boolean(branch));
  node.onclick = branch || null;
  track.onkeydown = (event) => void (event.key === "Enter" && node.click());
  const words = `What if ${name.textContent}`;
  Object.assign(track, { role: "button", tabIndex: branch ? 0 : -1, ariaLabel: words });
  node.title = branch ? `${words}?` : "";
}

/**
 * Bars on one scale for the whole episode, so that they can be compared from step to step.
 * @param {Episode} episode
 * @param {Episode["bars"][number]} bars
 * @param {(step: number, action: number) => void} [branch] What a click on an action's bar does.
 */
function barChart(episode, { kind, title, columns, names }, branch) {
  const branches = Boolean(branch && episode.choices && !names);
  const odds = kind === "probabilities" || kind === "saliency";
  const share = scale(...bounds([0, odds ? 1 : 0], ...columns));
  const rows = Array.from({ length: Math.min(columns.length, MOST_BARS) }, () => {
    const [name, bar, value] = [span("name"), span("bar"), span("value")];
    const track = span("track", bar);
    return { name, bar, track, value, node: div("option", name, track, value) };
  });
  const some = columns.length > rows.length ? `, the top ${rows.length} of ${columns.length}` : "";
  const list = div("options", ...rows.map((row) => row.node));
  const hint = branches && span("hint", "click one to try it");
  const node = div("section", div("heading", title + some, hint), list);
  node.dataset.bars = kind;

  /** @param {number} step */
  function show(step) {
    const first = episode.data.firstAction;
    const chosen = names ? -1 : episode.choices?.[step] - first;
    let shown = columns.map((_, index) => index);
    if (some) {
      /** @param {number} i */
      const height = (i) => (Number.isNaN(columns[i][step]) ? -Infinity : columns[i][step]);
      shown.sort((a, b) => +(b === chosen) - +(a === chosen) || height(b) - height(a) || 0);
      shown = shown.slice(0, rows.length).sort((a, b) => a - b);
    }
    rows.forEach((row, place) => {
      const [index, value] = [shown[place], columns[shown[place]][step]];
      const known = Number.isFinite(value);
      const ends = [share(0), share(known ? value : 0)];
      const action = episode.choices ? episode.actionName(index + first) : String(index);
      say(row.name, names ? names[index] : action);
      say(row.value, odds && known ? `${(100 * value).toFixed(1)}%` : number(value));
      row.bar.style.left = percent(Math.min(...ends));
      row.bar.style.width = percent(Math.abs(ends[1] - ends[0]));
      row.node.setAttribute("aria-current", String(index === chosen));
      if (branches) offerBranch(row, step < episode.length && (() => branch(step, index + first)));
    });
  }
  return { node, show };
}

/**
 * @param {string} name
 * @param {string} hint
 * @param {(step: number) => string} read
 * @returns {Part}
 */
function tile(name, hint, read) {
  const value = div("figure");
  value.dataset.fact = name;
  const node = el("div", "tile", { title: hint }, div("heading", name), value);
  return { node, show: (step) => say(value, read(step)) };
}

/** @param {Episode} episode @param {string} group @param {Player} player @returns {Part} */
function readingList(episode, group, player) {
  const readings = episode.readings.filter((reading) => reading.group === group);
  const values = readings.map(() => span("value"));
  const chips = readings.map(({ id, name }, index) => {
    const toggle = () => player.toggleTrace(id);
    const chip = button("reading", `Trace ${name}`, toggle, span("name", name), values[index]);
    chip.removeAttribute("aria-label"); // Its own words, with the value, say more.
    return chip;
  });
  const heading = div("heading", group, span("hint", "click one to trace it"));
  return {
    node: chips.length ? div("section", heading, div("readings", ...chips)) : null,
    show(step) {
      readings.forEach((reading, index) => {
        say(values[index], number(reading.values[step]));
        chips[index].setAttribute("aria-pressed", String(player.traced.has(reading.id)));
      });
    },
  };
}

/**
 * A row for each agent of a team.
 * @param {Episode} episode
 * @returns {Part}
 */
function agentTable({ agents }) {
  const titles = ["Agent", "Action", "Reward", "Return so far"];
  const rows = agents.map(() => titles.map(() => el("span", "value", { role: "cell" })));
  const head = titles.map((title) => el("span", "heading", { role: "columnheader" }, title));
  const lines = [head, ...rows].map((cells) => el("div", "agent", { role: "row" }, ...cells));
  return {
    node: agents.length ? el("div", "agents", { role: "table" }, ...lines) : null,
    show(step) {
      agents.forEach(({ name, actions, rewards, totals }, index) => {
        const texts = [name, actions[step] || "–", number(rewards[step]), number(totals[step])];
        texts.forEach((text, place) => say(rows[index][place], text));
        rows[index][1].title = texts[1];
      });
    },
  };
}

/**
 * Text in the observation, such as a mission.
 * @param {Frames} frames
 * @returns {Part}
 */
function textLine(frames) {
  const words = div("words");
  const node = div("section", div("heading", frames.title), words);
  return { node, show: (step) => words.replaceChildren(...textSpans(frames, step)) };
}

export class Pane {
  /** @type {Episode} */
  episode;
  /** @type {FrameView[]} */
  views = [];

  /** @param {Player} player @param {string} tone */
  constructor(player, tone) {
    this.player = player;
    this.screen = new FrameView(() => player.toggle());
    this.caption = div("caption");
    this.facts = div("facts");
    this.others = div("views");
    const screens = div("screens", this.screen.node, this.others);
    this.node = div(`pane ${tone}`, this.caption, screens, this.facts);
  }

  unload() {
    for (const screen of [this.screen, ...this.views]) screen.unload();
  }

  address() {
    const { panes, shown } = this.player;
    return this === panes.all[0] ? shown.wanted : shown.pinned;
  }

  /** @param {Episode} episode */
  loadViews(episode) {
    for (const view of this.views.splice(episode.views.length)) view.unload();
    const figures = episode.views.map((frames, index) => {
      const view = (this.views[index] ??= new FrameView(() => this.player.toggle()));
      view.load(frames);
      const figure = div("view", view.node, div("subtitle", frames.title));
      figure.dataset.view = frames.title;
      figure.style.setProperty("--aspect", view.node.style.getPropertyValue("--aspect"));
      return figure;
    });
    this.others.replaceChildren(...figures);
    this.node.classList.toggle("nbviz-viewing", figures.length > 0);
  }

  /** @param {Episode} episode @param {string | undefined} tag */
  load(episode, tag) {
    if (episode === this.episode) return;
    this.episode = episode;
    this.screen.load(episode.frames);
    this.loadViews(episode);
    const clip = episode.clip;
    this.node.style.setProperty("--aspect", String(clip?.width ? clip.width / clip.height : 1.5));
    this.node.classList.toggle("nbviz-unfilmed", !clip);
    this.node.classList.toggle("nbviz-frames-only", episode.framesOnly);
    const summary = episode.framesOnly
      ? `${counted(episode.wholeLength + 1, "frame")} · mean return ${number(episode.return)}`
      : `${counted(episode.wholeLength, "step")} · return ${number(episode.return)}`;
    this.ending = span("ending", episode.ending);
    this.ending.title = episode.terminated
      ? "The env reached an end state."
      : "A step limit or a stop ended the episode, not the env.";
    this.caption.replaceChildren(
      span("label", episode.label),
      ...(tag ? [span("tag", tag)] : []),
      ...(episode.options ? [span("scenario", episode.options)] : []),
      span("summary", summary, episode.seed && span("seed", ` · seed ${episode.seed}`)),
      this.ending,
    );
    const reward = episode.agents.length ? "Team's reward" : "Reward";
    const tiles = [
      tile("Action", "Chosen in this state", (step) => episode.actionAt(step)),
      tile(reward, "What this action earned", (step) => number(episode.rewards[step])),
      tile("Return so far", "The rewards before this step", (step) => number(episode.totals[step])),
    ];
    /** @param {number} step */
    const mover = (step) => episode.turns.find((turn) => turn.toMove[step])?.agent ?? "–";
    if (episode.agents.length) tiles.shift(); // Their table has the actions.
    if (episode.turns.length) tiles.unshift(tile("Turn", "The agent that is to move", mover));
    const groups = ["Observation", episode.data.inputsTitle, "Info"];
    /** @param {number} step @param {number} action */
    const branch = (step, action) => this.player.kernel.branch(this.address(), step, action);
    const sections = [
      agentTable(episode),
      ...episode.texts.map(textLine),
      ...episode.bars.map((bars) => barChart(episode, bars, this.player.kernel && branch)),
      ...groups.map((group) => readingList(episode, group, this.player)),
    ].filter((section) => section.node);
    const row = div("tiles", ...tiles.map((each) => each.node));
    const wordy = episode.actions.length > 2 || Boolean(episode.actionTexts);
    row.classList.toggle("nbviz-wordy", wordy && !episode.agents.length);
    row.classList.toggle("nbviz-two", tiles.length === 2);
    this.facts.replaceChildren(row, ...sections.map((section) => section.node));
    this.parts = [...tiles, ...sections];
  }

  /** @param {number} cursor */
  show(cursor) {
    const step = Math.min(cursor, this.episode.length);
    this.node.classList.toggle("nbviz-ended", step === this.episode.wholeLength);
    for (const screen of [this.screen, ...this.views]) screen.show(step);
    for (const part of this.parts) part.show(step);
  }
}
