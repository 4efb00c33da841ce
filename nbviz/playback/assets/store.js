// The episodes that the page holds or that a kernel could send, and which one a move opens.
// An episode's address is [evaluation, episode]. Those of a play all belong to evaluation 0,
// and those of the baselines to -1, -2, …

import { Episode, unpack } from "./episode.js";

export class EpisodeStore {
  /** @type {number | undefined} The episode that the user last picked. */
  chosen;

  /** @param {PlayerData} data @param {boolean} hasKernel */
  constructor(data, hasKernel) {
    this.data = data;
    this.hasKernel = hasKernel;
    this.menus = { ...data.menus };
    this.packed = new Map(Object.entries(data.episodes));
    /** @type {Map<string, Episode>} */
    this.unpacked = new Map();
    /** The training step of each evaluation. A play has none. */
    this.steps = unpack(data.curve?.steps)[0];
    this.tags = new Map(data.curve?.tags);
    this.opens = new Map(data.curve?.opens);
    /** @type {Map<number, number[]>} The episodes that came with the page, by evaluation. */
    this.held = new Map();
    for (const [evaluation, episode] of [...this.packed.keys()].map((id) => id.split("/"))) {
      if (+evaluation < 0) continue; // A baseline.
      this.held.set(+evaluation, [...(this.held.get(+evaluation) ?? []), +episode]);
    }
  }

  /** @param {Address} address */
  get(address) {
    const id = address.join("/");
    if (!this.unpacked.has(id) && this.packed.has(id)) {
      this.unpacked.set(id, new Episode(this.packed.get(id), this.data));
    }
    return this.unpacked.get(id);
  }

  /** @param {Answer} answer */
  add({ key, episode, menu }) {
    this.packed.set(key, episode);
    this.menus[key.split("/")[0]] ??= menu;
  }

  /** Whether the run kept this evaluation's episodes. @param {number} evaluation */
  isStored(evaluation) {
    return this.data.curve?.playable[evaluation] ?? true;
  }

  /** @param {number} evaluation */
  canWatch(evaluation) {
    return this.held.has(evaluation) || (this.hasKernel && this.isStored(evaluation));
  }

  /** @param {number} evaluation @param {number} episode */
  canOpen(evaluation, episode) {
    const here = this.packed.has(`${evaluation}/${episode}`);
    return here || (this.hasKernel && this.isStored(evaluation));
  }

  /** @param {number} evaluation @param {number} baseline @param {number} episode */
  hasPair(evaluation, baseline, episode) {
    return this.canOpen(evaluation, episode) && this.canOpen(baseline, episode);
  }

  /**
   * This evaluation if it can be watched, and else the nearest one that can.
   * @param {number} evaluation
   */
  nearest(evaluation) {
    if (this.canWatch(evaluation)) return evaluation;
    /** @param {number} index */
    const distance = (index) => Math.abs(this.steps[index] - this.steps[evaluation]);
    const open = [...this.steps.keys()].filter((index) => this.canWatch(index));
    return open.reduce((best, index) => (distance(index) < distance(best) ? index : best));
  }

  /**
   * What a move to this evaluation opens. Beside a pinned episode, it has the same start.
   * @param {number} evaluation @param {Address | null} pinned
   * @returns {Address}
   */
  addressIn(evaluation, pinned) {
    const liked = [pinned?.[1], this.opens.get(evaluation), this.chosen, this.data.curve.usual];
    const all = [...liked, ...(this.held.get(evaluation) ?? [])];
    const open = all.filter((each) => each !== undefined && this.canOpen(evaluation, each));
    return [evaluation, open.find((each) => pinned && this.canOpen(pinned[0], each)) ?? open[0]];
  }

  /**
   * In the next or the previous evaluation; in a play, the next or the previous episode.
   * @param {Address} from @param {number} direction @param {Address | null} pinned
   * @returns {Address | undefined}
   */
  neighbour(from, direction, pinned) {
    const { steps } = this;
    const count = (steps ?? this.menus[0]).length;
    for (let at = from[steps ? 0 : 1] + direction; at >= 0 && at < count; at += direction) {
      if (steps && this.canWatch(at)) return this.addressIn(at, pinned);
      if (!steps && this.canOpen(0, at)) return [0, at];
    }
  }
}
