// An episode's frames: a video, text, or a sentence that says why there are none.

import { say, styledSpans } from "../../charts/assets/dom.js";
import { div, el } from "./elements.js";
import { clamp, number } from "./numbers.js";
/** @import {Frames} from "./episode.js" */

const MONOSPACE = 'ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace';

/** @param {Frames} frames @param {number} frame */
export function textSpans({ clip, order }, frame) {
  return styledSpans(clip.texts[order[frame]] ?? []);
}

/** In ems. @param {string} line */
function widthOf(line) {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = `100px ${MONOSPACE}`;
  return pen.measureText(line).width / 100;
}

export class FrameView {
  /** @type {Frames} */
  frames;
  step = 0;
  sought = -1;
  rolling = false;
  broken = false;

  /** @param {() => void} onclick */
  constructor(onclick) {
    this.video = el("video", "video", { playsinline: "", disablepictureinpicture: "" });
    Object.assign(this.video, { muted: true, preload: "auto" });
    this.text = div("text");
    this.text.style.fontFamily = MONOSPACE;
    this.message = div("message");
    this.badge = div("badge");
    this.node = el("div", "screen", { onclick }, this.video, this.text, this.message, this.badge);
    for (const event of ["loadeddata", "seeked"]) {
      this.video.addEventListener(event, () => this.catchUp());
    }
    this.video.addEventListener("error", () => {
      this.broken = true;
      this.show(this.step);
    });
  }

  /** @param {Frames} frames */
  load(frames) {
    const clip = frames.clip;
    Object.assign(this, { frames, step: 0, sought: -1, rolling: false, broken: false });
    this.node.style.setProperty("--aspect", String(clip?.width ? clip.width / clip.height : 1.5));
    this.node.dataset.kind = clip?.texts ? "text" : clip ? "video" : "none";
    if (clip?.texts) {
      // Fonts are hinted, so small letters are a little wider than large ones would suggest.
      this.text.style.setProperty("--ems", String(1.03 * widthOf(clip.mapLine) + 1));
      this.text.style.setProperty("--rows", String(clip.mapRows + 1));
    }
    delete this.node.dataset.frame;
    this.video.classList.toggle("nbviz-crisp", Boolean(clip?.crisp));
    this.video.setAttribute("aria-label", frames.title ?? "What the env rendered");
    if (clip?.video) this.video.src = `data:video/mp4;base64,${clip.video}`;
    else this.unload();
  }

  unload() {
    this.video.removeAttribute("src");
    this.video.load();
  }

  /**
   * Whether the video can play on from this step, and so keep the time.
   * @param {number} step
   */
  canRoll(step) {
    return Boolean(this.frames.clip?.video) && !this.broken && step < this.frames.lastStep;
  }

  /**
   * Let the video play from the step that it shows, and say which step it has reached.
   * @param {number} speed
   */
  roll(speed) {
    const { video, frames } = this;
    if (video.playbackRate !== speed) video.playbackRate = speed;
    if (!this.rolling) {
      const there = this.sought === frames.frameOf(this.step);
      if (video.readyState < 2 || video.seeking || !there) return this.step;
      Object.assign(this, { rolling: true, sought: -1 });
      delete this.node.dataset.frame;
    }
    // A browser pauses a video that is out of sight, and may refuse to start one.
    if (video.paused && !video.ended) video.play().catch(() => {});
    const step = Math.floor(video.currentTime * frames.clip.fps * frames.stride);
    return clamp(step, this.step, frames.lastStep);
  }

  halt() {
    this.rolling = false;
    this.video.pause();
  }

  /** @param {number} step */
  show(step) {
    const frames = this.frames;
    const frame = frames.frameOf(step);
    const filmed = frame < frames.count && !this.broken;
    this.step = step;
    this.node.classList.toggle("nbviz-blank", !filmed);
    const why = this.broken ? "This browser cannot play the video (H.264)." : frames.why;
    say(this.message, filmed ? "" : (why ?? "This step was not filmed."));
    const skips = filmed && frames.stride > 1;
    const shown = `step ${number(frames.stepOf(frame))} · 1 frame in ${number(frames.stride)}`;
    say(this.badge, skips ? shown : "");
    if (filmed && frames.clip.texts) {
      this.text.replaceChildren(...textSpans(frames, frame));
      this.node.dataset.frame = String(step);
    } else if (filmed) this.catchUp();
  }

  /** One seek at a time: a drag then shows frames as it goes, and ends on the right one. */
  catchUp() {
    const video = this.video;
    if (this.rolling || video.seeking || video.readyState < 1) return;
    const frame = this.frames.frameOf(this.step);
    if (this.sought === frame) {
      this.node.dataset.frame = String(this.step);
    } else if (frame < this.frames.count) {
      this.sought = frame;
      delete this.node.dataset.frame;
      // The middle of the frame. At its very start, rounding often gives the one before.
      video.currentTime = (frame + 0.5) / this.frames.clip.fps;
    }
  }
}
