// The player as an anywidget: its cursor and episode are traits, and the kernel sends episodes.

import { Player } from "./player.js";

/** @typedef {{evaluation: number, episode: number, step: number, _data: PlayerData}} Traits */

/** @type {("evaluation" | "episode" | "step")[]} */
const TRAITS = ["evaluation", "episode", "step"];
const SYNC_INTERVAL = 60; // Milliseconds. A server drops messages that come too fast.

/** @param {{model: Model<Traits>, el: HTMLElement}} widget */
export function render({ model, el: host }) {
  let [telling, due, closed] = [false, false, false];
  /** @type {number | undefined} */
  let timer;

  function isGone() {
    const kernel = model.widget_manager?.kernel;
    return closed || kernel === null || Boolean(kernel?.isDisposed) || kernel?.status === "dead";
  }

  function tell() {
    if (isGone()) return;
    const values = [...player.wanted, player.loader.awaited ? player.pending.step : player.step];
    telling = true;
    TRAITS.forEach((name, index) => model.set(name, values[index]));
    telling = due = false;
    model.save_changes();
    timer = setTimeout(() => (due ? tell() : (timer = undefined)), SYNC_INTERVAL);
  }

  /** A trait was set elsewhere. That is never echoed, or two linked players would fight. */
  function follow() {
    if (telling) return;
    const [evaluation, episode, step] = TRAITS.map((name) => model.get(name));
    due = false;
    if (String([evaluation, episode]) !== String(player.wanted)) {
      if (episode !== player.wanted[1]) player.store.chosen = episode;
      player.open([evaluation, episode], step);
    } else if (step !== player.step || player.loader.awaited) player.seek(step);
  }

  /** @type {Player} */
  const player = new Player(model.get("_data"), {
    request: (want) => model.send({ want }),
    changed: () => (timer === undefined ? tell() : (due = true)),
    isGone,
  });
  const close = () => (closed = true);
  model.on("comm_live_update", close); // Jupyter sends this when the kernel restarts.
  /** @param {Answer} message */
  const receive = (message) => player.receive(message);
  for (const name of TRAITS) model.on(`change:${name}`, follow);
  model.on("msg:custom", receive);
  host.classList.add("nbviz-replay", "tex2jax_ignore", "mathjax_ignore");
  host.append(player.node);
  follow();

  return () => {
    clearTimeout(timer);
    for (const name of TRAITS) model.off(`change:${name}`, follow);
    model.off("msg:custom", receive);
    model.off("comm_live_update", close);
    player.dispose();
  };
}
