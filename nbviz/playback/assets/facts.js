// One episode at the cursor: its frame, beside the action, the policy's reasons and the readings.

const MOST_BARS = 10;

/**
 * Bars on one scale for the whole episode, so that they can be compared from step to step.
 * @param {Take} take
 * @param {Take["bars"][number]} bars
 */
function barChart(take, { kind, title, columns, names }) {
  const odds = kind === "probabilities" || kind === "saliency";
  const share = scale(...extent([0, odds ? 1 : 0], ...columns));
  const rows = Array.from({ length: Math.min(columns.length, MOST_BARS) }, () => {
    const [name, bar, value] = [span("name"), span("bar"), span("value")];
    return { name, bar, value, node: div("option", name, span("track", bar), value) };
  });
  const some = columns.length > rows.length ? `, the top ${rows.length} of ${columns.length}` : "";
  const list = div("options", ...rows.map((row) => row.node));
  const node = div("section", div("heading", title + some), list);
  node.dataset.bars = kind;

  /** @param {number} step */
  function show(step) {
    const first = take.data.firstAction;
    const chosen = names ? -1 : take.choices?.[step] - first;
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
      const action = take.choices ? take.actionName(index + first) : String(index);
      write(row.name, names ? names[index] : action);
      write(row.value, odds && known ? `${(100 * value).toFixed(1)}%` : number(value));
      row.bar.style.left = percent(Math.min(...ends));
      row.bar.style.width = percent(Math.abs(ends[1] - ends[0]));
      row.node.setAttribute("aria-current", String(index === chosen));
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
  return { node, show: (step) => write(value, read(step)) };
}

/** @param {Take} take @param {string} group @param {Player} player @returns {Part} */
function readingList(take, group, player) {
  const readings = take.readings.filter((reading) => reading.group === group);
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
        write(values[index], number(reading.values[step]));
        chips[index].setAttribute("aria-pressed", String(player.traced.has(reading.id)));
      });
    },
  };
}

/**
 * Text in the observation, such as a mission.
 * @param {Footage} footage
 * @returns {Part}
 */
function textLine(footage) {
  const words = div("words");
  const node = div("section", div("heading", footage.title), words);
  return { node, show: (step) => words.replaceChildren(...textSpans(footage, step)) };
}

class Pane {
  /** @type {Take} */
  take;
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

  /** @param {Take} take */
  loadViews(take) {
    for (const view of this.views.splice(take.views.length)) view.unload();
    const figures = take.views.map((footage, index) => {
      const view = (this.views[index] ??= new FrameView(() => this.player.toggle()));
      view.load(footage);
      const figure = div("view", view.node, div("subtitle", footage.title));
      figure.dataset.view = footage.title;
      figure.style.setProperty("--aspect", view.node.style.getPropertyValue("--aspect"));
      return figure;
    });
    this.others.replaceChildren(...figures);
    this.node.classList.toggle("nbviz-viewing", figures.length > 0);
  }

  /** @param {Take} take @param {string | undefined} tag */
  load(take, tag) {
    if (take === this.take) return;
    this.take = take;
    this.screen.load(take.footage);
    this.loadViews(take);
    const clip = take.clip;
    this.node.style.setProperty("--aspect", String(clip?.width ? clip.width / clip.height : 1.5));
    const summary = `${counted(take.wholeLength, "step")} · return ${number(take.return)}`;
    this.ending = span("ending", take.ending);
    this.ending.title = take.terminated
      ? "The env reached an end state."
      : "A step limit or a stop ended the episode, not the env.";
    this.caption.replaceChildren(
      span("label", take.label),
      ...(tag ? [span("tag", tag)] : []),
      span("summary", summary, take.seed !== null && span("seed", ` · seed ${take.seed}`)),
      this.ending,
    );
    const tiles = [
      tile("Action", "Chosen in this state", (step) => take.actionAt(step)),
      tile("Reward", "What this action earned", (step) => number(take.rewards[step])),
      tile("Return so far", "The rewards before this step", (step) => number(take.totals[step])),
    ];
    /** @param {number} step */
    const mover = (step) => take.turns.find((turn) => turn.toMove[step])?.agent ?? "–";
    if (take.turns.length) tiles.push(tile("Turn", "The agent that is to move", mover));
    const groups = ["Observation", "Given to the policy", "Info"];
    const sections = [
      ...take.texts.map(textLine),
      ...take.bars.map((bars) => barChart(take, bars)),
      ...groups.map((group) => readingList(take, group, this.player)),
    ].filter((section) => section.node);
    const row = div("tiles", ...tiles.map((each) => each.node));
    row.classList.toggle("nbviz-wordy", take.actions.length > 2 || Boolean(take.actionTexts));
    this.facts.replaceChildren(row, ...sections.map((section) => section.node));
    this.parts = [...tiles, ...sections];
  }

  /** @param {number} cursor */
  show(cursor) {
    const step = Math.min(cursor, this.take.length);
    this.node.classList.toggle("nbviz-ended", step === this.take.wholeLength);
    for (const screen of [this.screen, ...this.views]) screen.show(step);
    for (const part of this.parts) part.show(step);
  }
}
