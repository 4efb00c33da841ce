// Views in a notebook's outputs. One output holds a view's place, and others bring its updates.
// None knows where it stands in the page, so each asks for the whole page to be searched.

import { Comeback } from "./comeback.js";
import { Stream } from "./stream.js";
import { View } from "./view.js";
/** @import {Edited, State, Update} from "./types.js" */
/** @typedef {{view: View, stream: Stream, comeback?: Comeback}} Shown */

const MOST_UNSEEN = 8;
const ON_ITS_WAY = 5; // Seconds that a state may take from the kernel to the page.

/** Whether a state that is being mounted comes from a saved notebook, and not from its kernel. */
/** @param {State} state @param {View} view */
function isSaved(state, view) {
  if (view.state) return state.count <= view.state.count;
  const sent = state.time * 1000;
  return sent < performance.timeOrigin || Math.abs(Date.now() - sent) > ON_ITS_WAY * 1000;
}

/** Returns the function that an output's script calls. */
/** @param {string} release @param {string} style */
export function embedded(release, style) {
  /** By the id of their scene. One output may be shown in several places. */
  /** @type {Map<string, Shown[]>} */
  const scenes = new Map();

  /** A view whose output was replaced or cleared moves to the new one, with all that was set. */
  /** @param {HTMLElement} host */
  function mount(host) {
    const id = host.dataset.nbvizScene;
    const known = scenes.get(id) ?? [];
    let shown = known.find(({ view }) => !view.node.isConnected);
    if (!shown) {
      const view = new View(style);
      shown = { view, stream: new Stream(view) };
      scenes.set(id, [...known, shown]);
    }
    host.querySelector(".nbviz-plain").replaceWith(shown.view.node);
    shown.view.resume();
    const unseen = [...scenes].filter(([, all]) => !all.some(({ view }) => view.node.isConnected));
    for (const [old] of unseen.slice(0, -MOST_UNSEEN)) scenes.delete(old);
    return shown.view;
  }

  /** @param {HTMLElement} source @param {Shown} shown */
  function read(source, shown) {
    const { view, stream } = shown;
    const { nbvizScene: id, nbvizKernel: kernel } = source.dataset;
    /** @type {Update & Edited} */
    const message = JSON.parse(source.textContent);
    const cutOff = kernel && source.parentElement.contains(view.node) && isSaved(message.state, view);
    stream.receive(message);
    shown.comeback?.noteOutput(message.head?.count);
    if (cutOff && (shown.comeback?.ended ?? true)) shown.comeback = new Comeback(stream, id, kernel);
    shown.comeback?.follow();
  }

  return () => {
    const mine = `[data-nbviz-charts="${release}"]`;
    const mounted = [...document.querySelectorAll(`div${mine} > .nbviz-plain`)]
      .filter((plain) => plain.parentElement.querySelector("script")) // Else it is not trusted.
      .map((plain) => mount(plain.parentElement));
    /** @type {NodeListOf<HTMLElement>} */
    const sources = document.querySelectorAll(`script${mine}:not([data-read])`);
    for (const source of sources) {
      for (const shown of scenes.get(source.dataset.nbvizScene) ?? []) {
        source.setAttribute("data-read", "");
        read(source, shown);
      }
    }
    // At once, or the cell would be short for a moment, and the page would jump.
    for (const view of mounted) view.draw();
  };
}
