// A panel's picture: a still, pictures under a slider, or the clips of the evaluations.

import { arrange, html, say, styledSpans } from "./dom.js";
import { exact } from "./numbers.js";
/** @import {Asset, Mark} from "./types.js" */
/** @import {View} from "./view.js" */

export class MediaView {
  /** @param {View} owner */
  constructor(owner) {
    this.owner = owner;
    this.image = html("img", "still", { alt: "", onload: () => this.sharpen() });
    const onclick = () => (this.video.paused ? this.resume() : this.video.pause());
    this.video = html("video", "still", { loop: "", autoplay: "", playsinline: "", onclick });
    this.video.muted = true;
    this.text = html("pre", "text");
    this.screen = html("div", "screen");
    this.caption = html("span", "caption");
    const oninput = () => owner.change(() => this.slide());
    this.slider = html("input", "slider", { type: "range", "aria-label": "Step", oninput });
    const follow = () => owner.change(() => (owner.settings.chosen = null));
    this.latest = html("button", "button", { type: "button", onclick: follow }, "Latest");
    this.foot = html("div", "foot");
    this.node = html("div", "media", {}, this.screen, this.foot);
    /** The step that the slider was left at; null follows the newest. @type {number | null} */
    this.step = null;
    /** @type {number[]} */
    this.steps = [];
    /** @type {Asset | null} */
    this.clip = null;
  }

  /** @param {Mark} mark */
  load(mark) {
    this.node.classList.toggle("nbc-drawing", Boolean(mark.density));
    if (mark.kind === "images") this.showImages(mark);
    else if (mark.plays) this.showClip(mark);
    else {
      this.showStill(mark.source);
      arrange(this.foot, []);
    }
  }

  /** @param {string | undefined} source */
  showStill(source) {
    this.stop();
    if (source && this.image.getAttribute("src") !== source) this.image.src = source;
    arrange(this.screen, source ? [this.image] : []);
  }

  /** A small picture keeps its pixels crisp. */
  sharpen() {
    const { naturalWidth, naturalHeight, clientWidth, clientHeight } = this.image;
    const scale = Math.min(clientWidth / naturalWidth, clientHeight / naturalHeight);
    this.image.style.imageRendering = scale >= 2 ? "pixelated" : "auto";
  }

  slide() {
    const index = this.slider.valueAsNumber;
    this.step = index === this.steps.length - 1 ? null : this.steps[index];
  }

  /** @param {Mark} mark */
  showImages({ steps, assets }) {
    this.steps = steps;
    const index = Math.max(steps.findLastIndex((step) => step <= (this.step ?? Infinity)), 0);
    this.slider.max = String(steps.length - 1);
    this.slider.value = String(index);
    const source = this.owner.assets.get(assets[index])?.source;
    this.showStill(source);
    say(this.caption, `step ${exact(steps[index])}${source ? "" : " is not here"}`);
    arrange(this.foot, steps.length > 1 ? [this.slider, this.caption] : [this.caption]);
  }

  /** @param {Mark} mark */
  showClip(mark) {
    const { owner } = this;
    const { chosen } = owner.settings;
    const clip = owner.assets.get(`clip ${owner.playing}`);
    arrange(this.foot, chosen ? [this.caption, this.latest] : [this.caption]);
    if (!clip) {
      // The still is of the last evaluation, and must not pass for the one that was clicked.
      this.showStill(chosen ? undefined : mark.source);
      const note = owner.state.clip_note;
      say(this.caption, chosen ? `No clip of the ${chosen.noun} at ${chosen.step}. ${note}` : note);
      return;
    }
    const { clips_coming, clip_note } = owner.state;
    const lags = !chosen && (clips_coming || owner.newestRow() > clip.row);
    say(this.caption, lags && clip_note ? `${clip.caption}. ${clip_note}` : clip.caption);
    if (clip.row === this.clip?.row && clip.time === this.clip.time) return;
    this.stop();
    this.clip = clip;
    arrange(this.screen, [clip.texts ? this.text : this.video]);
    if (clip.texts) this.showText(clip, 0);
    else this.video.src = clip.source;
  }

  /** @param {Asset} clip @param {number} frame */
  showText(clip, frame) {
    this.text.replaceChildren(...styledSpans(clip.texts[clip.order[frame]]));
    const next = () => this.text.isConnected && this.showText(clip, (frame + 1) % clip.order.length);
    this.timer = setTimeout(next, 1000 / Math.min(clip.fps, 60));
  }

  /** A browser pauses a video that is moved in the page. */
  resume() {
    clearTimeout(this.timer);
    if (this.clip?.texts) this.showText(this.clip, 0);
    else if (this.clip) this.video.play().catch(() => false);
  }

  stop() {
    clearTimeout(this.timer);
    if (this.clip?.source) this.video.pause();
    this.clip = null;
  }
}
