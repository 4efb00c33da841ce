// A scene in the page. It keeps what the reader has set, and draws only what has changed.

import { isCurve } from "./chart.js";
import { Controls, ProgressLine } from "./controls.js";
import { arrange, html } from "./dom.js";
import { HeadingView } from "./legend.js";
import { decode } from "./numbers.js";
import { PanelView, otherAxes } from "./panel.js";
import { playableAt } from "./readout.js";
import { SliderView } from "./slider.js";
/** @import {Area} from "./marks.js" */
/** @import {Asset, Chart, Link, Panel, Settings, State, Target, Update} from "./types.js" */
/** @import {ChartView} from "./chart.js" */
/** @import {CompletionsView} from "./completions.js" */

const [SILENCE, CLOCKS_DIFFER] = [10, 120]; // Seconds.
const NARROWEST = 290; // Of a panel, in pixels, unless the scene's own are narrower.
const MOST_CLIP_LETTERS = 32e6;
const [CLIPS_OF_A_SET, FIRST_KEPT_CLIP] = [2 ** 20, 2 ** 30]; // As in marks.py.
const COMPLETIONS_VIEWER = "completions viewer"; // As in completions.py.

/** For a clip that was clicked where the scene has no panel to play it in. @returns {Panel} */
function clipPanel() {
  /** @type {any} */
  const chart = { title: "Evaluation", subtitle: "", note: "", bare: true, held_x: [] };
  return { version: -1, charts: [{ ...chart, marks: [{ kind: "image", plays: true }] }] };
}

/** Runs a script that came as an asset. @param {string} code @returns {(owner: View) => CompletionsView} */
function viewerOf(code) {
  /** @type {any} */
  const script = document.head.appendChild(html("script", "", {}, code));
  script.remove();
  return script.make;
}

/** The evaluations' screen, under a title that fits a training episode. @param {Panel} panel */
function forTraining(panel) {
  const [chart] = panel.charts;
  if (!chart?.marks.some((mark) => mark.kind === "image" && mark.plays)) return panel;
  return { ...panel, charts: [{ ...chart, title: "Training episode" }] };
}

/** A fault in one panel must not leave the others blank. */
/** @param {PanelView[]} panels @param {(panel: PanelView) => void} step */
function eachAlone(panels, step) {
  for (const panel of panels) {
    try {
      step(panel);
    } catch (error) {
      reportError(error);
    }
  }
}

export class View {
  /** @param {string} style */
  constructor(style) {
    /** @type {Settings} */
    this.settings = {
      ...{ smoothing: 0, scale: "", axis: "", last: 0, chosen: null },
      ...{ zoom: new Map(), hidden: new Set(), opened: new Set() },
    };
    /** @type {Map<string, Asset>} */
    this.assets = new Map();
    /** @type {State | null} */
    this.state = null;
    /** @type {{chart: ChartView, pixel: number, top?: number} | null} */
    this.cursor = null;
    /** @type {PanelView[]} */
    this.panels = [];
    /** The label of the x axis that the controls are about. */
    this.mainAxis = "";
    /** The row of the evaluation whose clip is shown. */
    this.playing = -1;
    /** @type {CompletionsView | null} */
    this.completions = null;
    /** @type {Link} */
    this.link = "outputs";
    /** The last update, if it could not be applied. @type {{status: State["status"], time: number} | null} */
    this.missed = null;
    this.heard = this.frame = this.width = 0;
    this.made = performance.now();
    this.changed = false;
    this.note = "";
    this.progress = new ProgressLine();
    this.controls = new Controls(this);
    this.controls.node.hidden = true;
    this.grid = html("div", "panels");
    this.heading = new HeadingView(this);
    this.slider = new SliderView(this);
    const parts = [this.progress.node, this.heading.node, this.grid, this.slider.node, this.controls.node];
    this.node = html("div", "view", {}, html("style", "", {}, style), ...parts);
    new ResizeObserver(() => {
      if (this.node.clientWidth !== this.width) this.change();
    }).observe(this.node);
  }

  /** @param {Update} update */
  receive({ state, assets = {} }) {
    for (const [name, asset] of Object.entries(assets)) this.assets.set(name, asset);
    if (state && state.count > (this.state?.count ?? -1)) {
      const known = new Map(this.state?.panels.map((panel) => [panel.version, panel]));
      state.panels = state.panels.map((panel) => known.get(panel.version) ?? panel);
      [this.state, this.heard] = [state, performance.now() - this.age(state) * 1000];
      this.missed = null;
      this.forget();
      this.listen();
    }
    if (Object.keys(assets).length) this.change();
    else this.schedule();
  }

  /** @param {State["status"]} status */
  fallBehind(status) {
    this.missed = { status, time: performance.now() };
    this.listen();
  }

  /** @param {Link} link */
  setLink(link) {
    this.link = link;
    this.listen();
  }

  /**
   * In seconds, of a state that was saved in mid-run. One that arrives later is new, whatever the
   * kernel's clock says.
   * @param {State} state
   */
  age(state) {
    const seconds = Date.now() / 1000 - state.time;
    return seconds > CLOCKS_DIFFER && performance.now() - this.made < 500 ? seconds : 0;
  }

  marks() {
    return this.state.panels.flatMap((panel) => panel.charts.flatMap((chart) => chart.marks));
  }

  /** Drops the assets that the scene no longer has, and the oldest clips where there are too many. */
  forget() {
    const pictures = new Set(this.marks().flatMap((mark) => mark.assets ?? []));
    const clips = new Map(this.state.clips);
    let letters = 0;
    for (const [name, asset] of [...this.assets].reverse()) {
      let kept = pictures.has(name) || Boolean(asset.panels ?? asset.code);
      if (asset.run) kept = asset.run === this.state.completions?.run;
      if (asset.row !== undefined) {
        letters += asset.source?.length ?? asset.texts.length * 1000;
        const fits = letters <= MOST_CLIP_LETTERS || asset.row === this.playing;
        kept = fits && clips.get(asset.row) === asset.time;
      }
      if (!kept) this.assets.delete(name);
      this.changed ||= !kept;
    }
  }

  /** Keeps the progress line honest when nothing more arrives. */
  listen() {
    clearTimeout(this.timer);
    const seconds = (performance.now() - this.heard) / 1000;
    const silent = seconds >= SILENCE + this.state.pause;
    const behind = (performance.now() - this.missed?.time) / 1000 < SILENCE + this.state.pause;
    const state = behind ? { ...this.state, status: this.missed.status } : this.state;
    this.progress.load(state, { link: this.link, silent: silent ? seconds : 0, behind });
    const waits = this.state.live && (!silent || this.node.isConnected);
    if (waits) this.timer = setTimeout(() => this.listen(), 1000);
  }

  /** After the node has been put in the page, or moved. */
  resume() {
    for (const panel of this.panels) for (const row of panel.rows) row.media?.resume();
    if (this.state) this.listen();
  }

  /** Changes what the reader has set, and draws everything again. */
  /** @param {() => unknown} [set] */
  change(set) {
    set?.();
    this.changed = true;
    this.schedule();
  }

  schedule() {
    this.frame ||= requestAnimationFrame(() => this.draw());
  }

  resetZoom() {
    this.settings.zoom.clear();
    [this.settings.last, this.controls.last.value] = [0, ""];
  }

  /** @param {string} axis */
  isNarrowed(axis) {
    return this.settings.zoom.has(axis) || (this.settings.last > 0 && axis === this.mainAxis);
  }

  /** What a click would play or open. The player overrides this and the next two. */
  /** @param {Chart} chart @param {number} at @param {Area} area @param {number} [top] @returns {Target | null} */
  target(chart, at, area, top) {
    const playable = playableAt(chart, at, area, top);
    const hasClips = this.playing >= 0 || playable?.row >= FIRST_KEPT_CLIP;
    return (hasClips ? playable : null) ?? this.completions?.target(chart, at) ?? null;
  }

  /** @param {Target} target */
  choose(target) {
    if ("opens" in target) this.completions.visit(target.opens);
    else this.change(() => (this.settings.chosen = target));
  }

  playingRow() {
    const rows = [...this.assets.values()].map((asset) => asset.row ?? -1).filter((row) => row < FIRST_KEPT_CLIP);
    const ofMain = rows.filter((row) => row >= 0 && row < CLIPS_OF_A_SET);
    return this.settings.chosen?.row ?? Math.max(-1, ...(ofMain.length ? ofMain : rows));
  }

  /** Of the main set's evaluations that are drawn. */
  newestRow() {
    const series = this.marks().filter((mark) => mark.kind === "series" && mark.plays);
    return Math.max(-1, ...series.flatMap((mark) => [...mark.rows]).filter((row) => row < CLIPS_OF_A_SET));
  }

  /** For the tips, which are opaque. */
  matchTheme() {
    const ink = getComputedStyle(this.node).color.match(/[\d.]+/g).slice(0, 3).map(Number);
    this.node.classList.toggle("nbc-dark", ink[0] + ink[1] + ink[2] > 384);
  }

  /** @param {View["cursor"]} cursor */
  point(cursor) {
    if (cursor && !this.cursor) this.matchTheme();
    this.cursor = cursor;
    for (const panel of this.panels) for (const chart of panel.charts) chart.drawCursor();
  }

  draw() {
    cancelAnimationFrame(this.frame);
    this.frame = 0;
    if (!this.state) return;
    const { settings, state } = this;
    const charts = state.panels.flatMap((panel) => panel.charts);
    const marks = this.marks();
    const screen = marks.some((mark) => mark.kind === "image" && mark.plays);
    const clip = settings.chosen && !screen ? [clipPanel()] : [];
    const all = [...state.panels, ...clip, ...this.controls.search.opened()];
    const panels = settings.chosen?.row >= FIRST_KEPT_CLIP ? all.map(forTraining) : all;
    const own = charts.filter(isCurve).map((chart) => chart.x_label);
    const axes = own.length ? [...new Set([own[0], ...state.panels.flatMap(otherAxes)])] : [];
    this.mainAxis = axes.includes(settings.axis) ? settings.axis : (axes[0] ?? "");
    this.playing = this.playingRow();
    this.heading.load(state.heading, marks);
    this.slider.load(state.slider);
    this.controls.load(axes, marks.some((mark) => mark.smooths));

    this.showCompletions();

    const everything = this.layOut(panels.length) || this.changed || this.note !== state.clip_note;
    [this.changed, this.note] = [false, state.clip_note];
    const stale = this.panels.filter((view, index) => everything || view.panel !== panels[index]);
    const heights = this.panels.map((view) => view.node.clientHeight);
    panels.forEach(decode);
    eachAlone(stale, (view) => view.load(panels[this.panels.indexOf(view)]));
    // A legend that has grown makes its whole row taller.
    const drawn = this.panels.filter(
      (view, index) => stale.includes(view) || view.node.clientHeight !== heights[index],
    );
    eachAlone(drawn, (view) => view.measure());
    eachAlone(drawn, (view) => view.draw());
    if (this.cursor) this.point(this.cursor);
  }

  showCompletions() {
    const code = this.state.completions && this.assets.get(COMPLETIONS_VIEWER)?.code;
    if (!code) {
      this.completions?.node.remove();
      this.completions = null;
      return;
    }
    this.completions ??= viewerOf(code)(this);
    this.completions.load();
  }

  /** Fits the grid to the width. Says whether the panels' sizes may have changed. */
  /** @param {number} count */
  layOut(count) {
    const [[width, height], before] = [this.state.size, this.grid.style.cssText];
    const wanted = count > this.state.panels.length ? Math.max(this.state.columns, 2) : this.state.columns;
    this.width = this.node.clientWidth;
    const columns = Math.max(1, Math.min(wanted, Math.floor(this.width / Math.min(NARROWEST, width))));
    const widest = Math.max(wanted * width * 1.2, 480);
    this.grid.style.cssText = `--columns:${columns};--height:${height}px;max-width:${widest}px`;
    const resized = count !== this.panels.length || before !== this.grid.style.cssText;
    this.panels = Array.from({ length: count }, (_, index) => this.panels[index] ?? new PanelView(this));
    const nodes = this.panels.map((view) => view.node);
    this.completions?.placeAmong(nodes, columns);
    const moved = this.grid.children.length !== nodes.length;
    arrange(this.grid, nodes);
    if (moved) this.resume();
    return resized;
  }
}
