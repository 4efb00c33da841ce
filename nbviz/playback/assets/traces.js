// The lanes under the scrubber: each shows one quantity over the episode, on the shared cursor.

import { say } from "../../charts/assets/dom.js";
import { BOX, div, drawing, el, shape, span } from "./elements.js";
import { bounds, clamp, number, percent, scale } from "./numbers.js";
/** @import {Episode} from "./episode.js" */
/** @import {Player} from "./player.js" */

export const TONES = ["current", "pinned"];
const ACTION_COLORS = 8;
const MOST_ACTION_LINES = 8;

/**
 * A line through every value, or through each bucket's extremes where there are very many.
 * @param {Values} values
 * @param {number} length
 * @param {Scale} y
 * @param {boolean} held
 */
function linePath(values, length, y, held) {
  const stride = Math.ceil(length / BOX) || 1;
  /** @param {number} step */
  const x = (step) => ((BOX * step) / (length || 1)).toFixed(1);
  let [path, joined] = ["", false];
  for (let start = 0; start < values.length; start += stride) {
    const bucket = values.slice(start, start + stride).filter(Number.isFinite);
    if (bucket.length) {
      const ends = stride > 1 ? bounds(bucket) : [bucket[0]];
      if (bucket[0] > bucket.at(-1)) ends.reverse();
      for (const value of ends) {
        path += `${joined ? "L" : "M"}${x(start)} ${(BOX * (1 - y(value))).toFixed(1)}`;
        path += joined ? "" : "h0"; // A lone point shows as a dot.
        joined = true;
      }
      if (held) path += `H${x(Math.min(start + stride, values.length))}`;
    } else joined = false;
  }
  return path;
}

/**
 * Lines on one scale. A held value lasts for its step.
 * @param {Line[]} lines
 * @param {number} length
 * @param {number[]} floor
 */
function linePlot(lines, length, floor = []) {
  const [low, high] = bounds(floor, ...lines.map((line) => line.values));
  const y = scale(low, high);
  const zero = low < 0 && high > 0 && `M0 ${BOX * (1 - y(0))}H${BOX}`;
  const paths = lines.map(({ values, tone, look, held }) =>
    shape("path", `line ${tone} ${look ?? ""}`, { d: linePath(values, length, y, held) }),
  );
  const ends = low < high ? [span("bound high", number(high)), span("bound", number(low))] : [];
  const picture = drawing(zero && shape("path", "rule", { d: zero }), ...paths.reverse());
  return div("plot", picture, ...ends);
}

/**
 * A strip of colour for each episode's discrete actions, with gaps where there was none.
 * @param {(Values | undefined)[]} rows
 * @param {number} length
 * @param {(action: number) => number} colorOf
 */
function choicePlot(rows, length, colorOf) {
  const stride = Math.ceil(length / (2 * BOX)) || 1;
  const height = BOX / rows.length;
  const paths = Array(ACTION_COLORS).fill("");
  rows.toReversed().forEach((choices = [], row) => {
    for (let start = 0, end = 0; start < choices.length; start = end) {
      while (end < choices.length && Object.is(choices[end], choices[start])) end += stride;
      if (Number.isNaN(choices[start])) continue;
      const [left, right] = [start, Math.min(end, choices.length)].map((s) => (BOX * s) / length);
      const down = rows.length > 1 ? 0.88 * height : height;
      paths[colorOf(choices[start])] +=
        `M${left.toFixed(2)} ${row * (BOX - down)}H${right.toFixed(2)}v${down}H${left.toFixed(2)}z`;
    }
  });
  const strips = paths.map((d, color) => d && shape("path", `strip color-${color}`, { d }));
  return div("plot", drawing(...strips));
}

/**
 * A colour for each action, and a legend unless two share one. Low actions always have the same.
 * @param {(Values | undefined)[]} rows
 * @param {number} first The action that gets the first colour.
 * @param {(action: number) => string} nameOf
 */
function palette(rows, first, nameOf) {
  const all = new Set(rows.flatMap((row = []) => [...row]));
  const taken = [...all].filter(Number.isFinite).sort((a, b) => a - b);
  const low = taken.every((action) => action >= first && action - first < ACTION_COLORS);
  const colors = new Map(taken.map((a, rank) => [a, low ? a - first : rank % ACTION_COLORS]));
  const listed = taken.length <= ACTION_COLORS ? taken : [];
  return {
    colorOf: (/** @type {number} */ action) => colors.get(action),
    legend: listed.map((action) => key(`color-${colors.get(action)}`, nameOf(action))),
  };
}

/** @param {string} classes @param {string} words */
function key(classes, words) {
  return span("key", span(`swatch ${classes}`), words);
}

/**
 * The lanes that these episodes have data for.
 * @param {Episode[]} episodes
 * @param {number} length
 * @param {Set<string>} traced
 */
function describeLanes(episodes, length, traced) {
  /** @param {PickValues} pick @param {Partial<Line>} [extra] */
  const lines = (pick, extra) =>
    episodes.map((episode, i) => ({ values: pick(episode) ?? [], tone: TONES[i], ...extra }));
  /**
   * @param {string} name
   * @param {PickValues} pick
   * @param {{held?: boolean, floor?: number[]}} [options]
   * @returns {Lane}
   */
  const lane = (name, pick, { held, floor } = {}) => ({
    name,
    plot: linePlot(lines(pick, { held }), length, floor),
    read: (episode, step) => number(pick(episode)?.[step]),
  });
  const [first] = episodes;
  /** @type {Lane[]} */
  const lanes = [];
  if (episodes.every((episode) => episode.choices)) {
    const rows = episodes.map((episode) => episode.choices);
    const { colorOf, legend } = palette(rows, first.data.firstAction, (a) => first.actionName(a));
    /** @param {Episode} episode @param {number} step */
    const read = (episode, step) => episode.actionAt(step);
    const plot = choicePlot(rows, length, colorOf);
    lanes.push({ name: "action", plot, read, legend, thin: true });
  } else if (first.parts) {
    const choices = episodes.flatMap((one) => one.parts ?? []).filter((part) => part.discrete);
    /** Parts that take the same action share its colour. @param {number} action */
    const namesOf = (action) => {
      const takers = choices.filter((part) => part.values.includes(action));
      return [...new Set(takers.map((part) => first.partName(part.name, action)))].join(" / ");
    };
    const { colorOf, legend } = palette(choices.map((part) => part.values), 0, namesOf);
    for (const { name, discrete } of first.parts) {
      /** @param {Episode} episode */
      const pick = (episode) => episode.parts?.find((part) => part.name === name)?.values;
      const own = { ...lane(name, pick, { held: true }), thin: true };
      if (discrete) {
        own.plot = choicePlot(episodes.map(pick), length, colorOf);
        own.read = (episode, step) => episode.partName(name, pick(episode)?.[step]);
      }
      lanes.push(own);
    }
    if (lanes.length) lanes[0].legend = legend;
  } else {
    first.actions.slice(0, MOST_ACTION_LINES).forEach((_, index, all) => {
      const name = all.length > 1 ? `action[${index}]` : "action";
      /** @param {Episode} episode */
      const pick = (episode) => episode.actions[index];
      lanes.push({ ...lane(name, pick, { held: true }), thin: all.length > 2 });
    });
  }
  lanes.push(lane("reward", (episode) => episode.rewards, { held: true, floor: [0] }));
  lanes.push(lane("return so far", (episode) => episode.totals));
  const predicting = episodes.find((episode) => episode.predicted);
  if (predicting) {
    const followed = lines((episode) => episode.followed, { look: "dashed" });
    // The prediction counts on rewards that a cut-off episode never got.
    const cut = episodes.some((episode) => !episode.terminated) ? " until the cut-off" : "";
    lanes.push({
      name: "value",
      tall: true,
      plot: linePlot([...lines((episode) => episode.predicted), ...followed], length),
      read: (episode, step) => `${number(episode.predicted?.[step])} / ${number(episode.followed?.[step])}`,
      legend: [
        key("solid", "predicted value"),
        key("dashed", `discounted return that followed${cut}, ${predicting.discount}`),
      ],
    });
  }
  for (const id of traced) {
    /** @param {Episode} episode */
    const find = (episode) => episode.readings.find((reading) => reading.id === id);
    const reading = episodes.map(find).find(Boolean);
    const held = reading?.group === "Info";
    if (reading) lanes.push(lane(reading.name, (episode) => find(episode)?.values, { held }));
  }
  return lanes;
}

/**
 * Have a press or a drag on this element move the cursor. Returns what finds a pointer's step.
 * @param {HTMLElement} node
 * @param {Player} player
 * @param {Scale} stepOf From a share of the element's width.
 */
export function scrubbable(node, player, stepOf) {
  /** @param {PointerEvent} event */
  const stepAt = (event) => {
    const { left, width } = node.getBoundingClientRect();
    return Math.round(stepOf(clamp((event.clientX - left) / width, 0, 1)));
  };
  node.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    node.setPointerCapture(event.pointerId);
    player.scrub(stepAt(event));
  });
  node.addEventListener("pointermove", (event) => {
    if (node.hasPointerCapture(event.pointerId)) player.scrub(stepAt(event));
  });
  return stepAt;
}

export class Traces {
  /** @param {Player} player */
  constructor(player) {
    this.player = player;
    this.node = div("traces");
    this.cursor = div("cursor");
    this.ghost = div("ghost");
    this.fork = div("fork");
    this.overlay = div("overlay", this.fork, this.ghost, this.cursor);
    const stepAt = scrubbable(this.overlay, player, (share) => share * player.length);
    this.overlay.addEventListener("pointermove", (event) => {
      this.ghost.style.left = percent(stepAt(event) / (player.length || 1));
    });
  }

  /** @param {Episode[]} episodes @param {number} length @param {number} difference */
  load(episodes, length, difference) {
    this.episodes = episodes;
    this.length = length;
    this.lanes = describeLanes(episodes, length, this.player.traced);
    const rows = this.lanes.map((lane) => {
      lane.values = episodes.map((_, index) => div(`value ${TONES[index]}`));
      const name = el("div", "name", { title: lane.name }, lane.name);
      const size = lane.tall ? "tall" : lane.thin && episodes.length < 2 ? "thin" : "";
      const values = div("values", ...lane.values.toReversed());
      const row = div(`lane ${size}`, name, lane.plot, values);
      row.dataset.lane = lane.name;
      return row;
    });
    this.fork.hidden = difference < 0;
    this.fork.style.left = percent(difference / (length || 1));
    const legend = div("legend", ...this.lanes.flatMap((lane) => lane.legend ?? []));
    this.node.replaceChildren(div("lanes", ...rows, this.overlay), legend);
  }

  /** @param {number} step */
  show(step) {
    this.cursor.style.left = percent(step / (this.length || 1));
    for (const lane of this.lanes) {
      this.episodes.forEach((episode, index) => {
        say(lane.values[index], lane.read(episode, Math.min(step, episode.length)));
      });
    }
  }
}
