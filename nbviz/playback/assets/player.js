// The player: which episodes are open, and where the cursor is.

import { Clock } from "./clock.js";
import { Controls } from "./controls.js";
import { Curve } from "./curve.js";
import { Drawings } from "./drawings.js";
import { div, el } from "./elements.js";
import { Loader } from "./loader.js";
import { number } from "./numbers.js";
import { Panes } from "./panes.js";
import { Scenarios } from "./scenarios.js";
import { EpisodeStore } from "./store.js";
import { Traces } from "./traces.js";

export class Player {
  step = 0;
  length = 0;
  /** A note for the next episode that is shown. */
  notice = "";

  /**
   * Only a widget has a `kernel`.
   * @param {PlayerData} data
   * @param {Kernel} [kernel]
   */
  constructor(data, kernel) {
    this.data = data;
    this.kernel = kernel;
    this.wanted = data.start;
    this.pinned = data.pinned;
    this.traced = new Set(data.traced.map((name) => `info ${name}`));
    this.store = new EpisodeStore(data, kernel);
    this.clock = new Clock(this);
    this.loader = new Loader(kernel, (why) => this.giveUp(why));
    this.controls = new Controls(this, data.title);
    this.curve = data.curve && new Curve(this, data.curve);
    this.scenarios = data.baselines.length ? new Scenarios(this) : undefined;
    this.panes = new Panes(this);
    this.drawings = new Drawings();
    this.traces = new Traces(this);
    this.notes = el("div", "notes", { role: "status" });
    const { header, help, transport } = this.controls;
    this.node = el(
      "div",
      "player",
      { role: "group", "aria-label": `Replay of ${data.title}`, tabindex: 0 },
      ...[header, help, this.curve?.node, this.scenarios?.node],
      this.panes.verdict,
      div("theatre", this.panes.node, this.loader.node),
      ...[this.drawings.node, transport, this.traces.node, this.notes],
    );
    this.node.addEventListener("keydown", (event) => this.controls.onKey(event));
    // After a click, Space plays: it does not press that button again.
    this.node.addEventListener("click", (event) => {
      const target = /** @type {Element} */ (event.target);
      if (event.detail && !target.closest("select, input")) {
        this.node.focus({ preventScroll: true });
      }
    });
    this.open(data.start, 0);
  }

  /**
   * Show an episode at a step, as soon as it and the pinned one are here.
   * @param {Address} address
   * @param {number} step
   */
  open(address, step, play = false) {
    this.pause();
    this.wanted = address;
    this.pending = { step, play };
    const missing = [address, this.pinned].find((each) => each && !this.store.get(each));
    if (missing) this.loader.request(missing);
    else {
      this.loader.stop();
      this.arrange();
      this.seek(step);
      if (play) this.play();
    }
    this.curve?.show(this.wanted[0], this.pinned?.[0] >= 0 ? this.pinned[0] : undefined);
    this.controls.update();
  }

  /**
   * The kernel's word on an episode: how far it is, the episode itself, or why not.
   * @param {Answer} answer
   */
  receive(answer) {
    this.store.add(answer);
    if (answer.key !== this.loader.awaited) return;
    const [evaluation, episode] = this.wanted;
    const { step, play } = this.pending;
    if (answer.progress !== undefined) this.loader.progress(answer.progress);
    else if (!this.store.wasPlayed(evaluation, episode)) this.watch(evaluation, step, play);
    else if (answer.error) this.giveUp(answer.error);
    else this.open(this.wanted, step, play);
  }

  /**
   * Go back to what was shown before.
   * @param {string} why
   */
  giveUp(why) {
    this.notice = why;
    this.pinned = this.shown.pinned;
    this.open(this.shown.wanted, this.step);
    this.kernel.changed();
  }

  arrange() {
    const { wanted, pinned, store } = this;
    this.shown = { wanted, pinned };
    const addresses = pinned && String(pinned) !== String(wanted) ? [wanted, pinned] : [wanted];
    const episodes = addresses.map((address) => store.get(address));
    const tags = addresses.map(([row]) => (row < 0 ? "baseline" : store.tags.get(row)));
    this.panes.load(episodes, tags);
    this.scenarios?.show(wanted, pinned);
    this.node.classList.toggle("nbviz-paired", episodes.length > 1);
    const pictured = episodes.some((one) => one.clip || one.drawing || one.views.length);
    this.node.classList.toggle("nbviz-pictureless", !pictured);
    this.drawings.load(episodes, this);
    [this.node.dataset.evaluation, this.node.dataset.episode] = wanted.map(String);
    this.length = Math.max(...episodes.map((episode) => episode.length));
    this.traces.load(episodes, this.length, this.panes.difference);
    const notes = [this.notice, ...this.data.notes, ...episodes.flatMap((one) => one.notes)];
    this.notes.replaceChildren(...[...new Set(notes)].filter(Boolean).map((n) => div("note", n)));
    this.notice = "";
  }

  /**
   * A move to an evaluation, as by a click on the curve.
   * @param {number} evaluation
   */
  watch(evaluation, step = 0, play = true) {
    const { store } = this;
    const [nearest, at] = [store.nearest(evaluation), store.steps[evaluation]];
    if (nearest !== evaluation) {
      const why = store.isStored(evaluation)
        ? `is not in this page. ${store.remedy(evaluation)}`
        : "has no stored episodes.";
      this.notice = `The ${this.data.curve.noun} at step ${number(at)} ${why} This is the nearest one.`;
    }
    this.go(store.addressIn(nearest), play, step);
  }

  /** Beside a baseline, that is a choice of scenario for both. @param {number} episode */
  choose(episode, step = 0, play = this.clock.playing) {
    const baseline = this.pinned?.[0];
    if (baseline < 0 && this.store.canOpen(baseline, episode)) this.pinned = [baseline, episode];
    this.store.followed = episode;
    this.go([this.wanted[0], episode], play, step);
  }

  /**
   * A click on a scenario.
   * @param {Address} address @param {number} baseline
   */
  playPair(address, baseline) {
    const [evaluation, episode] = address;
    if (!this.store.hasPair(evaluation, baseline, episode)) {
      this.notice = `This pair of episodes is not in this page. ${this.store.remedy(evaluation)}`;
      return this.open(this.wanted, this.step);
    }
    this.store.followed = episode;
    this.pinned = [baseline, episode];
    this.go(address, true);
  }

  /** @param {number} baseline */
  chooseBaseline(baseline) {
    if (this.pinned?.[0] < 0) {
      const episode = this.pinned[1];
      this.pin(this.store.canOpen(baseline, episode) ? [baseline, episode] : null);
    } else this.open(this.wanted, this.step, this.clock.playing);
  }

  /** @param {number} direction */
  neighbour(direction) {
    const address = this.store.neighbour(this.wanted, direction);
    if (address) this.go(address, this.clock.playing);
  }

  /** @param {Address} address @param {boolean} play */
  go(address, play, step = 0) {
    this.open(address, step, play);
    this.kernel?.changed();
  }

  /** It stays, wherever the other side goes. @param {Address | null} address */
  pin(address) {
    this.pinned = address;
    this.store.followed = address && address[1];
    this.go(this.wanted, this.clock.playing, this.step);
  }

  togglePin() {
    this.pin(this.pinned ? null : this.wanted);
  }

  /** @param {string} id */
  toggleTrace(id) {
    if (!this.traced.delete(id)) this.traced.add(id);
    this.traces.load(this.traces.episodes, this.length, this.panes.difference);
    this.show(this.step);
  }

  toggleLoop() {
    this.clock.looping = !this.clock.looping;
    this.controls.update();
  }

  /** @param {number | undefined} speed */
  setSpeed(speed) {
    this.clock.speed = speed ?? this.clock.speed;
    this.controls.update();
  }

  /** @param {number} step */
  show(step) {
    this.step = step;
    this.node.dataset.step = String(step);
    for (const pane of this.panes.active) pane.show(step);
    this.drawings.show(step);
    this.traces.show(step);
    this.controls.show(step, this.length);
  }

  /** @param {number} step */
  seek(step) {
    for (const pane of this.panes.active) pane.screen.halt();
    this.clock.time = this.pending.step = Math.max(step, 0);
    this.show(Math.min(this.clock.time, this.length));
  }

  /**
   * The user moves the cursor.
   * @param {number} step
   */
  scrub(step) {
    this.pause();
    this.seek(Math.min(step, this.length));
    this.kernel?.changed();
  }

  toggle() {
    if (this.clock.playing) this.pause();
    else this.play();
    this.kernel?.changed();
  }

  play() {
    if (this.loader.awaited) return;
    this.seek(this.step < this.length ? this.step : 0);
    this.clock.start();
    this.controls.update();
  }

  pause() {
    if (!this.clock.playing) return;
    this.clock.stop();
    this.seek(this.step);
    this.controls.update();
  }

  dispose() {
    this.pause();
    this.loader.stop();
    for (const pane of this.panes.all) pane.unload();
  }
}
