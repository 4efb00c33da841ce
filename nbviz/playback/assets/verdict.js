// The line over the panes: how the open episode and the pinned one compare, and why their starts
// differ where they do.

import { button, span } from "./elements.js";
import { KERNEL_GONE } from "./loader.js";
import { number } from "./numbers.js";
/** @import {Episode} from "./episode.js" */
/** @import {Player} from "./player.js" */

/** @param {string} words @param {() => void} onclick */
function offer(words, onclick) {
  return button("button jump", words, onclick, words);
}

/** @param {Player} player @param {Address} address */
function startName({ store, data }, [evaluation, episode]) {
  const otherStart = store.menus[evaluation][episode]?.[2];
  return (otherStart ?? data.scenarios[episode]) || `episode ${episode + 1}`;
}

/** @param {Episode} current @param {Episode} pinned */
function starts(current, pinned) {
  if (current.options !== pinned.options) return "Their scenarios differ.";
  if (current.seed === null || pinned.seed === null) return "No seed says that they start alike.";
  if (current.seed !== pinned.seed) return `Their seeds differ: ${pinned.seed} and ${current.seed}.`;
  return `Both start from ${current.options ?? `seed ${current.seed}`}.`;
}

/**
 * Two episodes may rank otherwise than their evaluations do.
 * @param {Player} player @param {Episode} current @param {Episode} pinned
 */
function againstCurve(player, current, pinned) {
  const [theirs, ours] = [player.pinned, player.wanted].map(([row]) => player.store.means?.[row]);
  if (!((ours - theirs) * (current.return - pinned.return) < 0)) return "";
  return `This pair goes against the curve, whose means are ${number(theirs)} and ${number(ours)}.`;
}

/**
 * Where the open evaluation does not show the start that is being followed.
 * @param {Player} player
 * @returns {Child[]}
 */
function otherStart(player) {
  const { store, pinned } = player;
  const [evaluation, episode] = player.wanted;
  const index = pinned ? pinned[1] : store.followed;
  if (!player.curve || index === null || index === episode || pinned?.[0] === evaluation) return [];
  const name = startName(player, [pinned?.[0] ?? evaluation, index]);
  const canRepin = pinned && store.canOpen(pinned[0], episode);
  const words = `Pin ${startName(player, player.wanted)} instead`;
  const repin = canRepin && offer(words, () => player.pin([pinned[0], episode]));
  if (!store.wasPlayed(evaluation, index)) return [`This evaluation did not play ${name}.`, repin];
  const total = number(Number(store.menus[evaluation][index][1]));
  const there = `After ${number(store.steps[evaluation])} steps, ${name} returned ${total}`;
  if (store.canOpen(evaluation, index)) {
    return [`${there}.`, offer(`Open ${name}`, () => player.choose(index)), repin];
  }
  const remedy = store.kernel ? KERNEL_GONE : "widget() renders it.";
  return [`${there}, but this page lacks that episode. ${remedy}`, repin];
}

/**
 * @param {Player} player
 * @param {Episode[]} episodes The open one, and the pinned one if that is another.
 * @param {number} difference The first step at which their actions differ, or -1.
 */
export function verdictOf(player, [current, pinned], difference) {
  if (pinned && (current.framesOnly || pinned.framesOnly)) return [];
  /** @type {Child[]} */
  let parts = otherStart(player);
  if (pinned) {
    const words = `First differing action: step ${number(difference)}`;
    const jump = offer(words, () => player.scrub(difference));
    const actions = difference < 0 ? "Their actions never differ." : jump;
    // From unlike starts, actions differ for no fault of the policy's.
    const rest = parts.length ? parts : [actions];
    parts = [starts(current, pinned), againstCurve(player, current, pinned), ...rest];
  } else if (player.pinned) {
    const other = player.curve ? "click another point of the curve" : "choose another episode";
    parts = [`Pinned. Now ${other} to see the two side by side.`];
  }
  return parts.filter(Boolean).map((part) => (typeof part === "string" ? span("", part) : part));
}
