// The player: which episodes are open, where the cursor is, and the clock that moves it.
// An episode's address is [evaluation, episode]. Those of a play all belong to evaluation 0.

const LOOP_REST = 400; // Milliseconds on the last frame, which would else never be seen.
const PATIENCE = 4000; // Milliseconds without an answer, before the kernel is doubted.
const KERNEL_GONE =
  "The kernel was shut down or restarted, so no more episodes can be rendered. " +
  "Run this cell again.";
const KERNEL_SILENT =
  "The kernel does not answer. If a cell is running, this waits until it ends. " +
  "If the kernel is gone, run this cell again.";

class Player {
  step = 0;
  length = 0;
  speed = 1;
  difference = -1;
  playing = false;
  looping = false;
  notice = "";
  rested = 0;
  /** @type {number | undefined} The episode that the user last picked. */
  chosen;
  /** @type {number | undefined} */
  doubt;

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
    this.menus = { ...data.menus };
    this.packed = new Map(Object.entries(data.takes));
    /** @type {Map<string, Take>} */
    this.takes = new Map();
    /** @type {Map<number, number[]>} The episodes that came with the page, by evaluation. */
    this.held = new Map();
    for (const [evaluation, episode] of [...this.packed.keys()].map((id) => id.split("/"))) {
      this.held.set(+evaluation, [...(this.held.get(+evaluation) ?? []), +episode]);
    }
    this.traced = new Set(data.traced.map((name) => `info ${name}`));

    this.controls = new Controls(this, data.title);
    this.curve = data.curve && new Curve(this, data.curve);
    this.panes = TONES.map((tone) => new Pane(this, tone));
    this.traces = new Traces(this);
    this.stage = div("stage");
    this.verdict = div("verdict");
    this.waiting = el("div", "waiting", { role: "status", hidden: "" });
    this.notes = el("div", "notes", { role: "status" });
    const { header, help, transport } = this.controls;
    this.node = el(
      "div",
      "player",
      { role: "group", "aria-label": `Replay of ${data.title}`, tabindex: 0 },
      ...[header, help, this.curve?.node, div("theatre", this.stage, this.waiting)],
      ...[this.verdict, transport, this.traces.node, this.notes],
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

  /** @param {Address} address */
  take(address) {
    const id = address.join("/");
    if (!this.takes.has(id) && this.packed.has(id)) {
      this.takes.set(id, new Take(this.packed.get(id), this.data));
    }
    return this.takes.get(id);
  }

  /** @param {number} evaluation */
  holds(evaluation) {
    return this.held.has(evaluation);
  }

  /** @param {number} evaluation */
  canWatch(evaluation) {
    return this.holds(evaluation) || (Boolean(this.kernel) && this.curve.playable[evaluation]);
  }

  /** @param {number} evaluation @param {number} episode */
  canOpen(evaluation, episode) {
    const stored = this.curve?.playable[evaluation] ?? true;
    return this.packed.has(`${evaluation}/${episode}`) || (Boolean(this.kernel) && stored);
  }

  /**
   * The episode that a move to this evaluation opens. Beside a pinned one, it has the same start.
   * @param {number} evaluation
   */
  episodeFor(evaluation) {
    const held = this.held.get(evaluation) ?? [];
    const liked = [this.pinned?.[1], this.curve.opens.get(evaluation), this.chosen];
    const all = [...liked, this.data.curve.usual, ...held].filter((each) => each !== undefined);
    const open = all.filter((episode) => this.canOpen(evaluation, episode));
    return open.find((each) => this.pinned && this.canOpen(this.pinned[0], each)) ?? open[0];
  }

  /**
   * Show an episode at a step, as soon as it and the pinned one are here.
   * @param {Address} address
   * @param {number} step
   */
  open(address, step, play = false) {
    this.pause();
    this.wanted = address;
    if (this.pinned && this.curve && this.canOpen(this.pinned[0], address[1])) {
      this.pinned = [this.pinned[0], address[1]]; // The same start.
    }
    this.pending = { step, play };
    const missing = [address, this.pinned].find((each) => each && !this.take(each));
    this.wait(missing ? "Waiting for the kernel…" : "");
    this.awaited = missing?.join("/");
    if (missing && this.kernel.isGone()) return this.giveUp(KERNEL_GONE);
    if (missing) {
      this.doubt = setTimeout(() => this.waitLonger(), PATIENCE);
      this.kernel.request(missing);
    } else {
      this.arrange();
      this.seek(step);
      if (play) this.play();
    }
    this.curve?.show(address[0], this.pinned?.[0]);
    this.controls.update();
  }

  /**
   * The kernel's word on an episode: how far it is, the episode itself, or why not.
   * @param {Answer} answer
   */
  receive({ key, progress, take, menu, error }) {
    if (take) {
      this.packed.set(key, take);
      this.menus[key.split("/")[0]] ??= menu;
    }
    if (key !== this.awaited) return;
    if (progress !== undefined) {
      this.wait("Rendering…", progress);
      this.doubt = setTimeout(() => this.waitLonger(), 5 * PATIENCE);
      return;
    }
    if (error) this.giveUp(error);
    else this.open(this.wanted, this.pending.step, this.pending.play);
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

  waitLonger() {
    if (this.kernel.isGone()) return this.giveUp(KERNEL_GONE);
    this.wait(KERNEL_SILENT);
    const words = "Stop waiting";
    this.waiting.append(button("button jump", words, () => this.giveUp(""), words));
  }

  /** @param {string} words @param {number} [share] */
  wait(words, share) {
    clearTimeout(this.doubt);
    const bar = el("progress", "", share === undefined ? {} : { value: share });
    this.waiting.replaceChildren(...(words ? [words, bar] : []));
    this.waiting.hidden = !words;
  }

  arrange() {
    const { wanted, pinned } = this;
    this.shown = { wanted, pinned };
    const addresses = pinned && String(pinned) !== String(wanted) ? [wanted, pinned] : [wanted];
    const takes = addresses.map((address) => this.take(address));
    this.active = takes.map((take, index) => {
      this.panes[index].load(take, this.curve?.tags.get(addresses[index][0]));
      return this.panes[index];
    });
    if (!this.panes[0].node.parentNode) this.stage.append(this.panes[0].node);
    if (takes.length > 1) this.stage.prepend(this.panes[1].node);
    else this.panes[1].node.remove();
    this.node.classList.toggle("nbviz-paired", takes.length > 1);
    [this.node.dataset.evaluation, this.node.dataset.episode] = wanted.map(String);
    this.length = Math.max(...takes.map((take) => take.length));
    this.difference = takes.length > 1 ? takes[0].firstDifference(takes[1]) : -1;
    this.verdict.replaceChildren(...this.compare(takes));
    this.traces.load(takes, this.length, this.difference);
    const notes = [this.notice, ...this.data.notes, ...takes.flatMap((take) => take.notes)];
    this.notes.replaceChildren(...[...new Set(notes)].filter(Boolean).map((n) => div("note", n)));
    this.notice = "";
  }

  /** @param {Take[]} takes */
  compare([current, pinned]) {
    const other = this.curve ? "click another point of the curve" : "choose another episode";
    if (!pinned) return this.pinned ? [`Pinned. Now ${other} to see the two side by side.`] : [];
    const together = current.seed !== null && current.seed === pinned.seed;
    const start = together ? `Both start from seed ${current.seed}.` : "Their seeds differ.";
    const step = this.difference;
    if (step < 0) return [`${start} Their actions never differ.`];
    const words = `First differing action: step ${number(step)}`;
    return [start, button("button jump", words, () => this.scrub(step), words)];
  }

  /**
   * A click on the curve.
   * @param {number} index
   */
  watch(index) {
    const { curve } = this;
    const open = curve.indices.filter((each) => this.canWatch(each));
    const nearest = this.canWatch(index) ? index : curve.nearest(curve.x(index), open);
    if (nearest !== index) {
      const step = curve.steps[index];
      const why = curve.playable[index]
        ? `is not in this page. Pass at=[${step}] to replay, or use its widget()`
        : "has no stored episodes";
      this.notice = `The evaluation at step ${number(step)} ${why}. This is the nearest one.`;
    }
    this.go([nearest, this.episodeFor(nearest)], true);
  }

  /** @param {number} episode */
  choose(episode) {
    this.chosen = episode;
    this.go([this.wanted[0], episode], this.playing);
  }

  /**
   * The next or the previous evaluation; in a play, episode.
   * @param {number} direction
   */
  neighbour(direction) {
    const { curve, wanted } = this;
    const count = (curve?.steps ?? this.menus[0]).length;
    for (let at = wanted[curve ? 0 : 1] + direction; at >= 0 && at < count; at += direction) {
      if (curve ? this.canWatch(at) : this.canOpen(0, at)) {
        return this.go(curve ? [at, this.episodeFor(at)] : [0, at], this.playing);
      }
    }
  }

  /** @param {Address} address @param {boolean} play */
  go(address, play) {
    this.open(address, 0, play);
    this.kernel?.changed();
  }

  togglePin() {
    this.pinned = this.pinned ? null : this.wanted;
    this.open(this.wanted, this.step, this.playing);
  }

  /** @param {string} id */
  toggleTrace(id) {
    if (!this.traced.delete(id)) this.traced.add(id);
    this.traces.load(this.traces.takes, this.length, this.difference);
    this.show(this.step);
  }

  toggleLoop() {
    this.looping = !this.looping;
    this.controls.update();
  }

  /** @param {number | undefined} speed */
  setSpeed(speed) {
    this.speed = speed ?? this.speed;
    this.controls.update();
  }

  /** @param {number} step */
  show(step) {
    this.step = step;
    this.node.dataset.step = String(step);
    for (const pane of this.active) pane.show(step);
    this.traces.show(step);
    this.controls.show(step, this.length);
  }

  /** @param {number} step */
  seek(step) {
    for (const pane of this.active) pane.screen.halt();
    this.time = this.pending.step = Math.max(step, 0);
    this.show(Math.min(this.time, this.length));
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
    if (this.playing) this.pause();
    else this.play();
    this.kernel?.changed();
  }

  play() {
    if (this.awaited) return;
    this.seek(this.step < this.length ? this.step : 0);
    this.playing = true;
    this.controls.update();
    /** @type {number | undefined} */
    let before;
    /** @param {number} now */
    const frame = (now) => {
      this.frameRequest = requestAnimationFrame(frame);
      this.tick(Math.min(now - (before ?? now), 250));
      before = now;
    };
    this.frameRequest = requestAnimationFrame(frame);
  }

  pause() {
    if (!this.playing) return;
    cancelAnimationFrame(this.frameRequest);
    this.playing = false;
    this.seek(this.step);
    this.controls.update();
  }

  /**
   * The longest video keeps the time, and the other follows it. With none, a clock does.
   * @param {number} elapsed
   */
  tick(elapsed) {
    if (!this.node.isConnected) return this.pause();
    const before = this.step;
    const screens = this.active.map((pane) => pane.screen);
    const rollers = screens.filter((screen) => screen.canRoll(this.step));
    const lead = rollers.sort((a, b) => b.footage.lastStep - a.footage.lastStep)[0];
    for (const screen of screens) if (screen !== lead && screen.rolling) screen.halt();
    if (lead) this.time = lead.roll(this.speed);
    else this.time += (elapsed / 1000) * this.speed * this.active[0].take.fps;
    const step = Math.min(Math.floor(this.time), this.length);
    if (step !== before) this.show(step);
    this.rested = step < this.length ? 0 : this.rested + elapsed;
    if (step === this.length && !this.looping) this.pause();
    else if (this.rested > LOOP_REST) this.seek(0);
    if (this.step !== before) this.kernel?.changed();
  }

  dispose() {
    this.pause();
    clearTimeout(this.doubt);
    for (const pane of this.panes) pane.unload();
  }
}
