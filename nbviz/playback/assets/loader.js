// Asks a widget's kernel for an episode, and says what is happening until it comes.

import { button, el } from "./elements.js";

const PATIENCE = 4000; // Milliseconds without an answer, before the kernel is doubted.
export const KERNEL_GONE =
  "The kernel was shut down or restarted, so no more episodes can be rendered. " +
  "Run this cell again.";
const KERNEL_SILENT =
  "The kernel does not answer. If a cell is running, this waits until it ends. " +
  "If the kernel is gone, run this cell again.";

export class Loader {
  /** @type {string | undefined} The key of the episode that was asked for. */
  awaited;
  /** @type {number | undefined} */
  timer;

  /** @param {Kernel | undefined} kernel @param {(why: string) => void} giveUp */
  constructor(kernel, giveUp) {
    this.kernel = kernel;
    this.giveUp = giveUp;
    this.node = el("div", "waiting", { role: "status", hidden: "" });
  }

  /** @param {Address} address */
  request(address) {
    this.wait(address.join("/"), () => this.kernel.request(address));
  }

  /** @param {string} key Of the answer. @param {() => void} ask */
  wait(key, ask) {
    if (this.kernel.isGone()) return this.giveUp(KERNEL_GONE);
    this.awaited = key;
    this.show("Waiting for the kernel…");
    this.timer = setTimeout(() => this.doubt(), PATIENCE);
    ask();
  }

  /** @param {number} share Of the episode that has been rendered. */
  progress(share) {
    this.show("Rendering…", share);
    this.timer = setTimeout(() => this.doubt(), 5 * PATIENCE);
  }

  stop() {
    this.awaited = undefined;
    this.show("");
  }

  doubt() {
    if (this.kernel.isGone()) return this.giveUp(KERNEL_GONE);
    this.show(KERNEL_SILENT);
    const words = "Stop waiting";
    this.node.append(button("button jump", words, () => this.giveUp(""), words));
  }

  /** @param {string} words @param {number} [share] */
  show(words, share) {
    clearTimeout(this.timer);
    const bar = el("progress", "", share === undefined ? {} : { value: share });
    this.node.replaceChildren(...(words ? [words, bar] : []));
    this.node.hidden = !words;
  }
}
