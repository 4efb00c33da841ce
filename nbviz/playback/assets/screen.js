// An episode's frames: a video, text, or a sentence that says why there are none.

/**
 * A terminal's colours, mixed with the page's own so that they can be read in either theme.
 * @param {Footage} footage
 * @param {number} frame
 */
function textSpans({ clip, order }, frame) {
  return (clip.texts[order[frame]] ?? []).map(([words, color, background]) => {
    const node = span("", words);
    const mixed = color && !background ? `color-mix(in srgb, ${color} 72%, currentColor)` : color;
    Object.assign(node.style, { color: mixed ?? "", background: background ?? "" });
    return node;
  });
}

class FrameView {
  /** @type {Footage} */
  footage;
  step = 0;
  sought = -1;
  rolling = false;
  broken = false;

  /** @param {() => void} onclick */
  constructor(onclick) {
    this.video = el("video", "video", { playsinline: "", disablepictureinpicture: "" });
    Object.assign(this.video, { muted: true, preload: "auto" });
    this.text = div("text");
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

  /** @param {Footage} footage */
  load(footage) {
    const clip = footage.clip;
    Object.assign(this, { footage, step: 0, sought: -1, rolling: false, broken: false });
    this.node.style.setProperty("--aspect", String(clip?.width ? clip.width / clip.height : 1.5));
    this.node.dataset.kind = clip?.texts ? "text" : clip ? "video" : "none";
    delete this.node.dataset.frame;
    this.video.classList.toggle("nbviz-crisp", Boolean(clip?.crisp));
    this.video.setAttribute("aria-label", footage.title ?? "What the env rendered");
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
    return Boolean(this.footage.clip?.video) && !this.broken && step < this.footage.lastStep;
  }

  /**
   * Let the video play from the step that it shows, and say which step it has reached.
   * @param {number} speed
   */
  roll(speed) {
    const { video, footage } = this;
    if (video.playbackRate !== speed) video.playbackRate = speed;
    if (!this.rolling) {
      const there = this.sought === footage.frameOf(this.step);
      if (video.readyState < 2 || video.seeking || !there) return this.step;
      Object.assign(this, { rolling: true, sought: -1 });
      delete this.node.dataset.frame;
    }
    // A browser pauses a video that is out of sight, and may refuse to start one.
    if (video.paused && !video.ended) video.play().catch(() => {});
    const step = Math.floor(video.currentTime * footage.clip.fps * footage.stride);
    return clamp(step, this.step, footage.lastStep);
  }

  halt() {
    this.rolling = false;
    this.video.pause();
  }

  /** @param {number} step */
  show(step) {
    const footage = this.footage;
    const frame = footage.frameOf(step);
    const filmed = frame < footage.frames && !this.broken;
    this.step = step;
    this.node.classList.toggle("nbviz-blank", !filmed);
    const why = this.broken ? "This browser cannot play the video (H.264)." : footage.why;
    write(this.message, filmed ? "" : (why ?? "This step was not filmed."));
    const skips = filmed && footage.stride > 1;
    const shown = `step ${number(footage.stepOf(frame))} · 1 frame in ${number(footage.stride)}`;
    write(this.badge, skips ? shown : "");
    if (filmed && footage.clip.texts) {
      this.text.replaceChildren(...textSpans(footage, frame));
      this.node.dataset.frame = String(step);
    } else if (filmed) this.catchUp();
  }

  /** One seek at a time: a drag then shows frames as it goes, and ends on the right one. */
  catchUp() {
    const video = this.video;
    if (this.rolling || video.seeking || video.readyState < 1) return;
    const frame = this.footage.frameOf(this.step);
    if (this.sought === frame) {
      this.node.dataset.frame = String(this.step);
    } else if (frame < this.footage.frames) {
      this.sought = frame;
      delete this.node.dataset.frame;
      // The middle of the frame. At its very start, rounding often gives the one before.
      video.currentTime = (frame + 0.5) / this.footage.clip.fps;
    }
  }
}
