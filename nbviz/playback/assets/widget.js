// The player as an anywidget: its cursor and episode are traits, and the kernel sends episodes.

import { Detours } from "./detours.js";
import { Player } from "./player.js";

/**
 * @typedef {object} Traits
 * @property {number} evaluation
 * @property {number} episode
 * @property {number} step
 * @property {number | null} _followed
 * @property {PlayerData} _data
 */

/** @type {("evaluation" | "episode" | "step" | "_followed")[]} */
const TRAITS = ["evaluation", "episode", "step", "_followed"];
const SYNC_INTERVAL = 60; // Milliseconds. A server drops messages that come too fast.

/** @param {{model: Model<Traits>, el: HTMLElement}} widget */
export function render({ model, el: host }) {
  let [telling, following, due, closed] = [false, false, false, false];
  /** @type {number | undefined} */
  let timer;
  /** The traits as this view last met them, to tell which of them were set. */
  let known = TRAITS.map((name) => model.get(name));

  function isGone() {
    const kernel = model.widget_manager?.kernel;
    return closed || kernel === null || Boolean(kernel?.isDisposed) || kernel?.status === "dead";
  }

  function tell() {
    if (isGone()) return;
    const step = player.loader.awaited ? player.pending.step : player.step;
    known = [...player.wanted, step, player.store.followed];
    telling = true;
    TRAITS.forEach((name, index) => model.set(name, known[index]));
    telling = due = false;
    model.save_changes();
    timer = setTimeout(() => (due ? tell() : (timer = undefined)), SYNC_INTERVAL);
  }

  /** A trait was set elsewhere. That is never echoed, or two linked players would fight. */
  function follow() {
    if (telling) return;
    const before = known;
    known = TRAITS.map((name) => model.get(name));
    const [evaluation, episode, step, followed] = known;
    const [hasMoved, wasPicked, hasStepped, follows] = known.map((now, i) => now !== before[i]);
    if (follows) player.store.followed = followed;
    due = false;
    following = true;
    if (hasMoved || wasPicked || hasStepped) detours.close();
    if (hasMoved && wasPicked) player.open([evaluation, episode], step);
    else if (hasMoved) player.watch(evaluation, step, false);
    else if (wasPicked) player.choose(episode, step, false);
    else if (hasStepped) player.seek(step);
    following = false;
    // A link in the browser sets one trait, and only the view knows what that opened.
    if (String(player.wanted) !== String([evaluation, episode])) changed();
  }

  function changed() {
    if (following) return;
    if (timer === undefined) tell();
    else due = true;
  }

  const detours = new Detours((message) => model.send(message), isGone);
  /** @type {Player} */
  const player = new Player(model.get("_data"), {
    request: (want) => model.send({ want }),
    changed,
    isGone,
    branch: (address, step, action) => detours.ask(address, step, action),
  });
  detours.players.push(player);
  const close = () => (closed = true);
  model.on("comm_live_update", close); // Jupyter sends this when the kernel restarts.
  /** @param {Answer} message */
  const receive = (message) => detours.receive(message) || player.receive(message);
  for (const name of TRAITS) model.on(`change:${name}`, follow);
  model.on("msg:custom", receive);
  host.classList.add("nbviz-replay", "tex2jax_ignore", "mathjax_ignore");
  host.append(player.node);
  player.store.followed = model.get("_followed");
  player.open([model.get("evaluation"), model.get("episode")], model.get("step"));

  return () => {
    clearTimeout(timer);
    for (const name of TRAITS) model.off(`change:${name}`, follow);
    model.off("msg:custom", receive);
    model.off("comm_live_update", close);
    detours.close();
    player.dispose();
  };
}
