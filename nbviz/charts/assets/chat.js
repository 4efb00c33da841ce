// A prompt or a completion. A model wrote it, so it is only ever text, and hides nothing.

import { html } from "./dom.js";
import { exact } from "./numbers.js";
/** @import {Message, Span} from "./types.js" */

/** What has no glyph, or would turn the text around: controls, and halves of a character. */
const UNSEEN = /((?![\n\t]|\r\n)[\p{Cc}\p{Cs}\p{Bidi_Control}\u200b\u2028\u2029\u2060\ufeff\u{e0000}-\u{e007f}])/u;
/** How much of its start and of its end a folded text shows, in characters. */
const [ENDS, SYSTEM_ENDS] = [[280, 200], [120, 0]];
const LINE = 60; // A line counts as at least so many characters.
const [SHORTEST_FOLD, CONTEXT, MOST_MATCHES] = [150, 80, 3];

/** @param {string} text */
export function visible(text) {
  return text.split(UNSEEN).map((part, index) => {
    if (index % 2 === 0) return part;
    const code = part.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
    return html("span", "unseen", {}, `U+${code}`);
  });
}

/** A button that JupyterLab leaves its keys to. */
/** @param {string} classes @param {string} words @param {() => void} onclick */
export function pressable(classes, words, onclick) {
  return html("button", classes, { type: "button", "data-lm-suppress-shortcuts": "true", onclick }, words);
}

/** @param {string} text @param {RegExp | null} query @returns {Span[]} */
function matchesIn(text, query) {
  const found = query ? [...text.matchAll(query)] : [];
  return found.map((match) => [match.index, match.index + match[0].length]);
}

/** How many characters of these lines fit. @param {string[]} lines @param {number} room */
function fitting(lines, room) {
  let length = 0;
  for (const line of lines) {
    if (line.length >= room) return length + room;
    length += line.length + 1;
    room = Math.max(room - Math.max(line.length, LINE), 0);
  }
  return length;
}

/** A place that does not part the two halves of a character. @param {string} text @param {number} at */
function boundary(text, at) {
  const place = Math.max(0, Math.min(at, text.length));
  return text.codePointAt(place - 1) > 0xffff ? place + 1 : place;
}

/** The parts to fold. An answer is at the end, so both ends stay, and so do the first matches. */
/** @param {string} text @param {Span[]} matches @param {number[]} ends @returns {Span[]} */
function foldsOf(text, matches, [start, end]) {
  const lines = text.split("\n");
  const around = matches.slice(0, MOST_MATCHES).map(([from, to]) => [from - CONTEXT, to + CONTEXT]);
  const tail = [text.length - fitting(lines.toReversed(), end), text.length];
  /** @type {Span[]} */
  const folds = [];
  let shown = boundary(text, fitting(lines, start));
  for (const [from, to] of [...around, tail].sort((a, b) => a[0] - b[0])) {
    const hidden = text.slice(shown, Math.max(from, shown));
    const size = Math.max(hidden.length, (hidden.split("\n").length - 1) * LINE);
    if (size >= SHORTEST_FOLD) folds.push([shown, boundary(text, from)]);
    shown = Math.max(shown, boundary(text, to));
  }
  return folds;
}

/** A part of the text, with its matches marked. @param {string} text @param {Span} part @param {Span[]} matches */
function marked(text, [start, end], matches) {
  const nodes = [];
  for (const [from, to] of matches.filter(([from, to]) => from >= start && to <= end)) {
    nodes.push(visible(text.slice(start, from)), html("mark", "", {}, ...visible(text.slice(from, to))));
    start = to;
  }
  const part = new DocumentFragment();
  for (const node of [...nodes, visible(text.slice(start, end))].flat()) part.append(node);
  return part;
}

/** @param {string} text @param {RegExp | null} query @param {number[]} ends */
function foldedText(text, query, ends) {
  const node = html("div", "words", { dir: "auto" });
  const matches = matchesIn(text, query);
  const folds = foldsOf(text, matches, ends);

  /** @param {boolean} open */
  function show(open) {
    const toggle = () => {
      show(!open);
      node.querySelector("button").focus({ preventScroll: !open });
    };
    let start = 0;
    node.replaceChildren();
    for (const [from, to] of open ? [] : folds) {
      const more = `${exact([...text.slice(from, to)].length)} more characters`;
      node.append(marked(text, [start, from], matches), pressable("fold", more, toggle));
      start = to;
    }
    node.append(marked(text, [start, text.length], matches));
    if (open) node.append(pressable("fold", "Fold", toggle));
  }

  show(false);
  return text.trim() ? node : html("div", "aside", {}, text ? "only white space" : "empty");
}

/** @param {Message[]} messages @param {RegExp | null} query */
export function chat(messages, query) {
  const nodes = messages.map(([role, text]) => {
    if (role === null) return html("div", "aside", {}, text);
    const words = foldedText(text, query, role === "system" ? SYSTEM_ENDS : ENDS);
    return html("div", "message", {}, role && html("bdi", "role", {}, ...visible(role)), words);
  });
  return html("div", "chat", {}, ...(nodes.length ? nodes : [html("div", "aside", {}, "no message")]));
}
