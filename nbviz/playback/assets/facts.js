// One episode at the cursor: its frame, beside the action, the policy's reasons and the readings.

const MOST_BARS = 10;

/**
 * Bars on one scale for the whole episode, so that they can be compared from step to step.
 * @param {Take} take
 * @param {Take["bars"][number]} bars
 */
function barChart(take, { kind, title, columns }) {
  const odds = kind === "probabilities";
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
    const chosen = take.choices?.[step] - first;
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
      write(row.name, take.choices ? take.actionName(index + first) : String(index));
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

class Pane {
  /** @type {Take} */
  take;

  /** @param {Player} player @param {string} tone */
  constructor(player, tone) {
    this.player = player;
    this.screen = new FrameView(() => player.toggle());
    this.caption = div("caption");
    this.facts = div("facts");
    this.node = div(`pane ${tone}`, this.caption, this.screen.node, this.facts);
  }

  /** @param {Take} take @param {string | undefined} tag */
  load(take, tag) {
    if (take === this.take) return;
    this.take = take;
    this.screen.load(take);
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
    const sections = [
      ...take.bars.map((bars) => barChart(take, bars)),
      ...["Observation", "Info"].map((group) => readingList(take, group, this.player)),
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
    this.screen.show(step);
    for (const part of this.parts) part.show(step);
  }
}
