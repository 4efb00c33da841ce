// One episode, unpacked from what payload.py wrote. Step i is the state in which action i was
// chosen, so the last step has a frame and an observation, but no action and no reward.

import { number } from "./numbers.js";

const ARRAYS = { i1: Int8Array, i2: Int16Array, f4: Float32Array, f8: Float64Array };

/**
 * A table of numbers, as one array for each of its columns.
 * @param {PackedTable} packed
 */
export function unpack(packed) {
  if (!packed) return [];
  const text = atob(packed.data);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const flat = new ARRAYS[packed.type](bytes.buffer);
  return Array.from({ length: packed.width }, (_, column) => {
    const values = new Float64Array(flat.length / packed.width);
    for (let row = 0; row < values.length; row++) values[row] = flat[row * packed.width + column];
    return values;
  });
}

/**
 * For each step and the end, the sum of the rewards before it.
 * @param {Values} rewards
 */
function totalsOf(rewards) {
  const totals = new Float64Array(rewards.length + 1);
  rewards.forEach((reward, step) => (totals[step + 1] = totals[step] + reward));
  return totals;
}

const REASONS = { q_values: "Q-values", probabilities: "Probabilities", scores: "Scores" };

/** A clip, and which of its frames belongs to which step. */
export class Frames {
  /** @param {PackedView} view @param {number} steps Of the whole episode. */
  constructor({ title, clip, why }, steps) {
    this.title = title;
    this.clip = clip;
    this.why = why;
    this.steps = steps;
    this.count = clip?.frames ?? 0;
    this.stride = clip?.stride ?? 1;
    this.order = unpack(clip?.order)[0];
    this.lastStep = this.stepOf(this.count - 1);
  }

  /** @param {number} step */
  frameOf(step) {
    return (step < this.steps ? Math.floor : Math.ceil)(step / this.stride);
  }

  /** @param {number} frame */
  stepOf(frame) {
    return Math.min(frame * this.stride, this.steps);
  }
}

export class Episode {
  /** @param {PackedEpisode} packed @param {PlayerData} data */
  constructor(packed, data) {
    const { length, terminated, clip } = packed;
    this.label = packed.label;
    this.length = length;
    this.wholeLength = packed.wholeLength;
    this.terminated = terminated;
    this.framesOnly = packed.framesOnly;
    this.seed = packed.seed;
    this.options = packed.options;
    this.fps = packed.fps;
    this.clip = clip;
    this.drawing = packed.drawing;
    this.notes = clip ? packed.notes : [packed.why, ...packed.notes];
    this.data = data;
    this.return = Number(packed.return);
    this.ending = terminated ? "terminated" : "cut off";
    this.frames = new Frames(packed, packed.wholeLength);
    const views = packed.views.map((view) => new Frames(view, packed.wholeLength));
    this.texts = views.filter((view) => view.clip?.texts);
    this.views = views.filter((view) => !view.clip?.texts);
    this.turns = packed.turns.map(([agent, column]) => ({ agent, toMove: unpack(column)[0] }));

    this.rewards = unpack(packed.rewards)[0] ?? [];
    this.totals = totalsOf(this.rewards);
    this.agents = packed.agents.map(({ name, actions, rewards }) => {
      const own = unpack(rewards)[0]; // NaN where the agent is not in the game.
      return { name, actions, rewards: own, totals: totalsOf(own.map((reward) => reward || 0)) };
    });
    this.actions = unpack(packed.actions.values);
    this.actionTexts = packed.actions.texts;
    this.parts = packed.actions.parts?.map((part) => ({ ...part, values: unpack(part.values)[0] }));
    this.choices = packed.actions.discrete ? this.actions[0] : undefined;

    /** @type {{kind: string, title: string, columns: Float64Array[], names?: string[]}[]} */
    this.bars = Object.entries(REASONS)
      .filter(([kind]) => packed.reasons[kind])
      .map(([kind, title]) => ({ kind, title, columns: unpack(packed.reasons[kind]) }));
    this.predicted = unpack(packed.reasons.value)[0];
    this.followed = unpack(packed.followed)[0];
    this.discount = `γ = ${packed.gamma}${packed.gammaAssumed ? ", assumed" : ""}`;

    const observations = unpack(packed.observations);
    const names = data.observationNames?.length === observations.length && data.observationNames;
    /** @param {number} index */
    const unnamed = (index) => (observations.length > 1 ? `obs[${index}]` : "observation");
    if (packed.saliency) {
      const columns = unpack(packed.saliency.values);
      const title = `Saliency · ${packed.method}`;
      this.bars.push({ kind: "saliency", title, columns, names: packed.saliency.names });
    }
    // An agent's return in `info` includes the step's reward, unlike the return so far beside it.
    const doubles = new Set(this.agents.map(({ name }) => `return/${name}`));
    const infos = packed.infos.filter(([name]) => !doubles.has(name) || data.traced.includes(name));
    /** The numbers that can be given a trace. */
    this.readings = [
      ...observations.map((values, index) => ({
        id: `observation ${index}`,
        group: "Observation",
        name: names ? names[index] : unnamed(index),
        values,
      })),
      ...unpack(packed.inputs?.values).map((values, index) => ({
        id: `input ${index}`,
        group: data.inputsTitle,
        name: packed.inputs.names[index],
        values,
      })),
      ...infos.map(([name, column, label]) => ({
        id: `info ${name}`,
        group: "Info",
        name: label,
        values: unpack(column)[0] ?? new Float64Array(),
      })),
    ];
  }

  /** @param {number} action */
  actionName(action) {
    return this.data.actionNames?.[action - this.data.firstAction] ?? String(action);
  }

  /** @param {string} part Such as an agent. @param {number | undefined} action */
  partName(part, action) {
    return this.data.partActionNames[part]?.[action] ?? number(action);
  }

  /** @param {number} step */
  actionAt(step) {
    if (step >= this.length) return "–";
    if (this.actionTexts) return this.actionTexts[step];
    if (this.choices) return this.actionName(this.choices[step]);
    return this.actions.map((values) => number(values[step], 3)).join(", ");
  }

  /** @returns {(Values | string[])[]} */
  actionColumns() {
    if (!this.actionTexts) return this.actions;
    return [this.actionTexts, ...this.agents.map((agent) => agent.actions)];
  }

  /**
   * The first step at which two episodes' actions differ, or -1.
   * @param {Episode} other
   */
  firstDifference(other) {
    const [ours, theirs] = [this.actionColumns(), other.actionColumns()];
    for (let step = 0; step < Math.min(this.length, other.length); step++) {
      /** @param {Values | string[]} values @param {number} i */
      const differs = (values, i) => !Object.is(values[step], theirs[i]?.[step]);
      if (ours.some(differs)) return step;
    }
    return -1;
  }
}
