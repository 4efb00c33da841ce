// A language model's completions, below the charts: those of one step, of one prompt, or with some text.
// completions.py sends this script as an asset, so only a view that has completions carries it.

import { pressable } from "./chat.js";
import { html, say, svg } from "./dom.js";
import { counted, groupNode } from "./group.js";
import { exact, nearest } from "./numbers.js";
/** @import {Area} from "./marks.js" */
/** @import {Chart, Group, Message} from "./types.js" */
/** @import {View} from "./view.js" */
/** @typedef {{group: Group, rows: number[]}} Found */

const ROWS_A_PAGE = 128;
const DOUBLE_CLICK = 400; // Milliseconds for which the chart stays under the pointer.
const [MOST_LETTERS, GROUP_LETTERS] = [32e6, 2000];
const CHOICES = [["", "all"], ["best", "best of each group"], ["worst", "worst of each group"]];
/** @type {Record<string, number>} */
const TURNS = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };

/** @param {Message[]} messages @param {RegExp} query */
function mentions(messages, query) {
  return messages.some(([role, text]) => role !== null && text.search(query) >= 0);
}

/** @param {Group} group */
function lettersOf(group) {
  const messages = [group.prompt, ...group.completions].flat();
  return messages.reduce((sum, [, text]) => sum + text.length, GROUP_LETTERS);
}

/** @param {Group} group */
function promptKey(group) {
  return (group.key ??= JSON.stringify(group.prompt));
}

/** @param {Found} found */
function rewardOf({ group, rows }) {
  const reward = group.rewards[rows[0]];
  return typeof reward === "number" ? reward : reward === "∞" ? Number.MAX_VALUE : -Number.MAX_VALUE;
}

/** A chart's curve of completions: the x of its points on the axis that is shown, and their steps. */
/** @param {Chart} chart */
function pointsOf(chart) {
  const mark = chart.marks.find((one) => one.opens);
  if (!mark) return null;
  const own = mark.unmoved ?? mark;
  const early = own.summary ? own.summary.x.filter((step) => step < own.x[0]).length : 0;
  const joined = (/** @type {typeof mark} */ one) => Float64Array.from([...(one.summary?.x.slice(0, early) ?? []), ...one.x]);
  return { x: joined(mark), steps: joined(own), moved: own !== mark };
}

export class CompletionsView {
  /** @param {View} owner @param {string} style */
  constructor(owner, style) {
    this.owner = owner;
    /** Those that the page has, oldest first. @type {Group[]} */
    this.groups = [];
    this.run = "";
    this.steps = new Float64Array();
    /** The steps at which each prompt was seen. @type {Map<string, Set<number>>} */
    this.prompts = new Map();
    /** The step that the reader chose; null follows the newest. @type {number | null} */
    this.wanted = null;
    /** The key of the prompt that is followed. */
    this.followed = "";
    this.pages = 1;
    /** @type {Found[]} */
    this.found = [];
    /** What the list was made for, and its nodes by group. */
    this.listed = "";
    /** @type {Map<number, HTMLElement>} */
    this.nodes = new Map();

    this.back = pressable("button", "‹", () => this.turn(-1));
    this.on = pressable("button", "›", () => this.turn(1));
    this.back.ariaLabel = "Previous step";
    this.on.ariaLabel = "Next step";
    const oninput = () => this.open(this.steps[this.slider.valueAsNumber]);
    this.slider = html("input", "slider", { type: "range", "aria-label": "Step of the completions", oninput });
    this.latest = pressable("button", "Latest", () => this.open(null));
    const options = CHOICES.map(([value, words]) => html("option", "", { value }, words));
    this.choice = html("select", "", { "aria-label": "Show", onchange: () => owner.change() }, ...options);
    const search = { type: "search", "aria-label": "Search the text", placeholder: "Search the text" };
    this.search = html("input", "", { ...search, oninput: () => owner.change() });
    const stepping = html("div", "stepping", {}, this.back, this.slider, this.on, this.latest);
    const controls = html("div", "controls", {}, stepping, html("label", "", {}, "Show", this.choice), this.search);

    this.title = html("div", "title");
    this.remark = html("div", "subtitle");
    this.more = pressable("button", "Show more", () => owner.change(() => this.pages++));
    this.list = html("div", "groups", {
      ...{ tabindex: 0, role: "region", "aria-label": "Completions", "data-lm-suppress-shortcuts": "true" },
      onfocusin: () => this.stay(),
      onscroll: () => this.list.scrollTop > 0 && this.stay(),
    });
    this.sample = html("div", "subtitle sample");
    const parts = [this.title, controls, this.remark, this.list, this.sample];
    const onkeydown = (/** @type {KeyboardEvent} */ event) => this.press(event);
    this.node = html("div", "completions", { onkeydown }, html("style", "", {}, style), ...parts);
  }

  /** It goes right below the rows of its curves. @param {HTMLElement[]} panels @param {number} columns */
  placeAmong(panels, columns) {
    const { state, node } = this.owner;
    const last = state.panels.findLastIndex(({ charts }) => charts[0].marks.some((mark) => mark.opens));
    const place = Math.ceil((last + 1) / columns) * columns;
    if (place < panels.length) panels.splice(place, 0, this.node);
    else if (this.node.parentNode !== node) node.append(this.node);
  }

  /** Of the steps that the page has, the place of the one that is shown. */
  place() {
    return this.wanted === null ? this.steps.length - 1 : nearest(this.steps, this.wanted);
  }

  /** Whether the list goes over all steps. */
  spans() {
    return Boolean(this.followed || this.search.value);
  }

  /** @param {number | null} step */
  open(step) {
    this.owner.change(() => {
      this.wanted = step;
      this.followed = this.search.value = "";
    });
  }

  /** After a click on a curve, which may be too far up for the list to be seen. @param {number} step */
  visit(step) {
    this.open(step);
    this.list.focus({ preventScroll: true });
    setTimeout(() => this.remark.scrollIntoView({ block: "nearest", behavior: "smooth" }), DOUBLE_CLICK);
  }

  /** @param {number} by */
  turn(by) {
    this.open(this.steps[Math.max(0, Math.min(this.place() + by, this.steps.length - 1))]);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const hasOwnKeys = /** @type {Element} */ (event.target).matches("input, select");
    if (hasOwnKeys || !(event.key in TURNS)) return;
    event.preventDefault();
    this.list.focus({ preventScroll: true });
    this.turn(TURNS[event.key]);
  }

  /** A new step must not take away what is being read. */
  stay() {
    if (this.wanted === null) this.owner.change(() => (this.wanted = this.steps.at(-1) ?? null));
  }

  /** What a click on a chart would open. @param {Chart} chart @param {number} at */
  target(chart, at) {
    const points = pointsOf(chart);
    const i = points ? nearest(points.x, at) : -1;
    return i < 0 ? null : { opens: Math.round(points.steps[i]), hint: "Click to read the completions." };
  }

  /** Marks the step that is shown, or those with a match. @param {Chart} chart @param {Area} area */
  marksOn(chart, area) {
    const points = pointsOf(chart);
    if (!points?.x.length || (this.wanted === null && !this.spans())) return [];
    const places = [...new Set(this.found.map(({ group }) => group.step))]
      .map((step) => (points.moved ? points.x[nearest(points.steps, step)] : step))
      .filter((x) => x >= area.view[0] && x <= area.view[1]);
    const height = this.spans() ? 8 : area.height;
    return [svg("path", "opened", { d: places.map((x) => `M${area.x(x)} ${area.height}v${-height}`).join("") })];
  }

  load() {
    this.gather();
    const place = this.place();
    const step = this.steps[place];
    const escaped = this.search.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const query = escaped ? new RegExp(escaped, "giu") : null;
    const listed = JSON.stringify([this.spans() || step, this.followed, escaped, this.choice.value]);
    const isNew = listed !== this.listed;
    if (isNew) {
      [this.listed, this.pages] = [listed, 1];
      this.nodes.clear();
      this.list.scrollTop = 0;
    }
    if (isNew || this.foundAmong !== this.groups) this.found = this.find(step, query);
    this.foundAmong = this.groups;
    this.fill(query);
    this.describe(step);
    this.slider.max = String(this.steps.length - 1);
    this.slider.value = String(place);
    this.slider.ariaValueText = `step ${step}`;
    this.latest.ariaPressed = String(this.wanted === null && !this.spans());
  }

  /** Takes in the groups that have arrived. */
  gather() {
    const { run } = this.owner.state.completions;
    const groups = /** @type {Group[]} */ ([...this.owner.assets.values()].filter((asset) => asset.run === run));
    if (run === this.run && groups.length === this.groups.length) return;
    if (run !== this.run) this.listed = "";
    this.run = run;
    this.groups = this.thinned(groups.sort((a, b) => a.step - b.step || a.number - b.number));
    this.steps = Float64Array.from(new Set(this.groups.map((group) => group.step)));
    this.prompts.clear();
    for (const group of this.groups) {
      this.prompts.set(promptKey(group), (this.prompts.get(promptKey(group)) ?? new Set()).add(group.step));
    }
  }

  /** A page that has watched for long gives up every second step. @param {Group[]} groups */
  thinned(groups) {
    if (groups.reduce((sum, group) => sum + (group.letters ??= lettersOf(group)), 0) <= MOST_LETTERS) return groups;
    const steps = [...new Set(groups.map((group) => group.step))].slice(0, -1);
    const dropped = new Set(steps.filter((step, index) => index % 2 && step !== this.steps[this.place()]));
    for (const { step, number } of groups) if (dropped.has(step)) this.owner.assets.delete(`group ${number}`);
    return groups.filter((group) => !dropped.has(group.step));
  }

  /** @param {number} step @param {RegExp | null} query @returns {Found[]} */
  find(step, query) {
    const choice = this.choice.value;
    const isListed = (/** @type {Group} */ group) =>
      this.followed ? promptKey(group) === this.followed : query || group.step === step;
    const found = this.groups.filter(isListed).map((group) => {
      let rows = [...group.completions.keys()];
      const scored = rows.filter((row) => group.rewards[row] !== null);
      if (choice) rows = choice === "best" ? scored.slice(0, 1) : scored.slice(-1);
      if (query && !mentions(group.prompt, query)) rows = rows.filter((row) => mentions(group.completions[row], query));
      return { group, rows };
    });
    const kept = found.filter(({ rows }) => rows.length);
    const order = choice === "best" ? -1 : 1;
    return choice && !this.spans() ? kept.sort((a, b) => order * (rewardOf(a) - rewardOf(b))) : kept;
  }

  /** Nodes that stay are not moved, so they keep their folds and the focus. @param {RegExp | null} query */
  fill(query) {
    const nodes = [];
    let room = this.pages * ROWS_A_PAGE;
    for (const { group, rows } of this.found) {
      if (room <= 0) break;
      room -= rows.length;
      if (!this.nodes.has(group.number)) this.nodes.set(group.number, groupNode(group, rows, query, this.buttons(group)));
      const node = this.nodes.get(group.number);
      const steps = this.prompts.get(promptKey(group)).size;
      const follow = /** @type {HTMLElement} */ (node.querySelector(".nbc-follow"));
      follow.hidden = steps < 2 && !this.followed;
      say(follow, this.followed ? "Stop following" : `Follow this prompt (${counted(steps, "step")})`);
      nodes.push(node);
    }
    if (nodes.length < this.found.length) nodes.push(this.more);
    for (const old of [...this.list.children]) if (!nodes.includes(/** @type {HTMLElement} */ (old))) old.remove();
    nodes.forEach((node, index) => {
      if (this.list.children[index] !== node) this.list.insertBefore(node, this.list.children[index] ?? null);
    });
  }

  /** Each takes its own node away, so the list gets the focus. @param {Group} group */
  buttons(group) {
    /** @param {string} classes @param {string} words @param {() => void} act */
    const button = (classes, words, act) =>
      pressable(classes, words, () => {
        this.list.focus({ preventScroll: true });
        act();
      });
    const follow = button("button follow", "", () =>
      this.owner.change(() => (this.followed = this.followed ? "" : promptKey(group))),
    );
    const visit = button("button", `Step ${exact(group.step)}`, () => this.open(group.step));
    return this.spans() ? [visit, follow] : [follow];
  }

  /** @param {number | undefined} step */
  describe(step) {
    const { logged, has_all } = this.owner.state.completions;
    const count = (/** @type {Group[]} */ groups) => groups.reduce((sum, group) => sum + group.completions.length, 0);
    let [title, remark] = ["Completions", ""];
    if (this.spans()) {
      const rows = this.found.reduce((sum, one) => sum + one.rows.length, 0);
      const steps = new Set(this.found.map(({ group }) => group.step)).size;
      title = this.followed ? "Completions of one prompt" : "Completions with this text";
      remark = rows ? `${counted(rows, "completion")} at ${counted(steps, "step")}, oldest first.` : "None in this page.";
    } else if (step !== undefined) {
      const groups = this.groups.filter((group) => group.step === step);
      const all = groups.reduce((most, group) => Math.max(most, group.of_step), 0);
      const some = count(groups) < all ? `${exact(count(groups))} of its ` : "";
      const missed = (this.wanted ?? step) === step ? "" : `This page has none of step ${exact(this.wanted)}, so this is the nearest. `;
      title = `Completions at step ${exact(step)}`;
      remark = `${missed}${some}${counted(all, "completion")}, in ${counted(groups.length, "group")}.`;
    }
    say(this.title, title);
    say(this.remark, remark);
    const held = count(this.groups);
    const rest = has_all ? "history.completions has all." : "Give the run a directory to keep all.";
    const sample = `This page has a sample of ${exact(held)} of the ${exact(logged)} completions. The curves are of all. ${rest}`;
    say(this.sample, held < logged ? sample : "");
  }
}
