// States, from the messages of stream.py.

/** @import {Edited, Update} from "./types.js" */
/** @import {View} from "./view.js" */

/** As edits.py describes. @param {string} old @param {Edited["edits"]} edits */
function edited(old, edits) {
  let [text, end] = ["", 0];
  for (let i = 0; i < edits.length; i++) {
    const first = edits[i];
    if (typeof first === "string") {
      text += first;
      continue;
    }
    const length = Number(edits[++i]);
    if (length < 0) text += text.slice(first, first - length);
    else {
      end += first + length;
      text += old.slice(end - length, end);
    }
  }
  return text;
}

/** Hands a view what its messages add up to. They may be lost, repeated or out of order. */
export class Stream {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    /** The newest of each level. @type {(Edited & {text?: string})[]} */
    this.messages = [];
  }

  /** @param {Update | Edited} message */
  receive(message) {
    if (!("edits" in message)) return this.view.receive(message);
    const { view, messages } = this;
    if (message.head.count <= (messages[message.level]?.head.count ?? -1)) return;
    messages[message.level] = message;
    const newest = this.newest();
    if (newest?.head.count > (view.state?.count ?? -1)) {
      view.receive({ state: { ...newest.head, ...JSON.parse(newest.text) } });
    }
    if (message.head.count > view.state?.count) view.fallBehind(message.head.status);
  }

  /** The last message whose bases are all here. */
  newest() {
    let base = null;
    for (const message of this.messages) {
      if (message?.base !== (base?.head.count ?? null)) break;
      message.text ??= edited(base?.text ?? "", message.edits);
      base = message;
    }
    return base;
  }
}
