// The episodes that the page holds or that a kernel could send, and which one a move opens.
// An episode's address is [evaluation, episode]. Those of a play all belong to evaluation 0,
// and those of the baselines to -1, -2, …

import { Episode, unpack } from "./episode.js";
import { KERNEL_GONE } from "./loader.js";

export class EpisodeStore {
  /** @type {number | null} The episode that the user last pinned or picked, in any evaluation. */
  followed = null;
  /** @type {Map<string, PackedEpisode>} */
  packed = new Map();
  /** @type {Map<string, Episode>} */
  unpacked = new Map();
  /** @type {Map<number, number[]>} The episodes that are here, by evaluation. */
  held = new Map();

  /** @param {PlayerData} data @param {Kernel | undefined} kernel */
  constructor(data, kernel) {
    this.data = data;
    this.kernel = kernel;
    this.menus = { ...data.menus };
    /** The training step of each evaluation. A play has none. */
    this.steps = unpack(data.curve?.steps)[0];
    this.means = unpack(data.curve?.means)[0];
    this.tags = new Map(data.curve?.tags);
    this.opens = new Map(data.curve?.opens);
    for (const [key, episode] of Object.entries(data.episodes)) this.add({ key, episode });
  }

  /** A widget whose kernel is gone is as a saved page. */
  get hasKernel() {
    return Boolean(this.kernel) && !this.kernel.isGone();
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
    const [evaluation, index] = key.split("/").map(Number);
    if (menu) this.menus[evaluation] ??= menu;
    if (!episode) return;
    this.packed.set(key, episode);
    if (evaluation >= 0) this.held.set(evaluation, [...(this.held.get(evaluation) ?? []), index]);
  }

  /** Whether the run kept this evaluation's episodes. @param {number} evaluation */
  isStored(evaluation) {
    return this.menus[evaluation]?.length !== 0 && (this.data.curve?.playable[evaluation] ?? true);
  }

  /** False only if its menu says so. @param {number} evaluation @param {number} episode */
  wasPlayed(evaluation, episode) {
    return this.isStored(evaluation) && episode < (this.menus[evaluation]?.length ?? Infinity);
  }

  /** @param {number} evaluation */
  canWatch(evaluation) {
    return this.held.has(evaluation) || (this.hasKernel && this.isStored(evaluation));
  }

  /** @param {number} evaluation @param {number} episode */
  canOpen(evaluation, episode) {
    const here = this.packed.has(`${evaluation}/${episode}`);
    return here || (this.hasKernel && this.wasPlayed(evaluation, episode));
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
   * What a move to this evaluation opens, as `Openings.episode` has it: the start that is being
   * followed, unless only others may stand for the evaluation.
   * @param {number} evaluation
   * @returns {Address}
   */
  addressIn(evaluation) {
    const apt = this.opens.get(evaluation);
    const follows = this.followed !== null && (apt?.includes(this.followed) ?? true);
    const liked = [...(follows ? [this.followed] : []), ...(apt ?? [this.data.curve.usual])];
    const all = [...liked, 0, ...(this.held.get(evaluation) ?? [])];
    return [evaluation, all.find((episode) => this.canOpen(evaluation, episode))];
  }

  /** How to get all that the page lacks of an evaluation. @param {number} evaluation */
  remedy(evaluation) {
    if (this.kernel) return KERNEL_GONE;
    return `Pass at=[${this.steps[evaluation]}] to replay, or use its widget().`;
  }

  /**
   * In the next or the previous evaluation; in a play, the next or the previous episode.
   * @param {Address} from @param {number} direction
   * @returns {Address | undefined}
   */
  neighbour(from, direction) {
    const { steps } = this;
    const count = (steps ?? this.menus[0]).length;
    for (let at = from[steps ? 0 : 1] + direction; at >= 0 && at < count; at += direction) {
      if (steps && this.canWatch(at)) return this.addressIn(at);
      if (!steps && this.canOpen(0, at)) return [0, at];
    }
  }
}
