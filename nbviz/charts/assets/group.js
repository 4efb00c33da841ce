// One prompt and its completions, each beside its numbers.

import { chat, visible } from "./chat.js";
import { html } from "./dom.js";
import { exact, short } from "./numbers.js";
/** @import {Group, Score} from "./types.js" */

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {Score} score */
function scoreText(score) {
  return typeof score === "number" ? short(score, 4) : (score ?? "none");
}

/** @param {string} name @param {string} value @param {string} classes */
function fact(name, value, classes = "") {
  return html("div", `fact ${classes}`, {}, html("bdi", "", {}, ...visible(name)), " ", html("b", "", {}, value));
}

/** @param {Group} group @param {number} row */
function facts(group, row) {
  const advantage = group.advantages?.[row] ?? null;
  const sign = Number(advantage) > 0 ? "+" : "";
  const tokens = group.tokens?.[row] ?? null;
  return html(
    "div",
    "facts",
    {},
    fact("reward", scoreText(group.rewards[row]), "reward"),
    advantage !== null && fact("advantage", sign + scoreText(advantage)),
    ...group.scores.map(([name, scores]) => fact(name, scoreText(scores[row]))),
    tokens !== null && fact("tokens", exact(Number(tokens))),
    group.cut_off?.[row] ? html("div", "alarm", {}, "cut off") : "",
  );
}

/**
 * @param {Group} group @param {number[]} rows Those to show.
 * @param {RegExp | null} query @param {HTMLElement[]} buttons
 */
export function groupNode(group, rows, query, buttons) {
  const some = rows.length < group.size ? `${exact(rows.length)} of ` : "";
  const about = html("span", "", {}, `Group ${exact(group.number)} · ${some}${counted(group.size, "completion")}`);
  const tied = group.tied && html("span", "alarm", {}, "equal rewards: no learning signal");
  const heading = html("div", "about", {}, about, tied, ...buttons);
  const prompt = html("div", "prompt", {}, heading, chat(group.prompt, query));
  const completions = rows.map((row) =>
    html("div", "completion", {}, facts(group, row), chat(group.completions[row], query)),
  );
  return html("div", "group", { role: "group", "aria-label": `Group ${group.number}` }, prompt, ...completions);
}
