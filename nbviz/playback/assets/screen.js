// An episode's frames: a video, text, or a sentence that says why there are none.

class FrameView {
  /** @type {Take} */
  take;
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
    this.node = el("div", "screen", { onclick }, this.video, this.text, this.message);
    for (const event of ["loadeddata", "seeked"]) {
      this.video.addEventListener(event, () => this.catchUp());
    }
    this.video.addEventListener("error", () => {
      this.broken = true;
      this.show(this.step);
    });
  }

  /** @param {Take} take */
  load(take) {
    const clip = take.clip;
    Object.assign(this, { take, step: 0, sought: -1, rolling: false, broken: false });
    this.node.dataset.kind = clip?.texts ? "text" : clip ? "video" : "none";
    delete this.node.dataset.frame;
    this.video.classList.toggle("nbviz-crisp", Boolean(clip?.crisp));
    this.video.setAttribute("aria-label", "What the env rendered");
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
    return Boolean(this.take.clip?.video) && !this.broken && step < this.take.frames - 1;
  }

  /**
   * Let the video play from the step that it shows, and say which step it has reached.
   * @param {number} speed
   */
  roll(speed) {
    const video = this.video;
    if (video.playbackRate !== speed) video.playbackRate = speed;
    if (!this.rolling) {
      if (video.readyState < 2 || video.seeking || this.sought !== this.step) return this.step;
      Object.assign(this, { rolling: true, sought: -1 });
      delete this.node.dataset.frame;
    }
    // A browser pauses a video that is out of sight, and may refuse to start one.
    if (video.paused && !video.ended) video.play().catch(() => {});
    return clamp(Math.floor(video.currentTime * this.take.fps), this.step, this.take.frames - 1);
  }

  halt() {
    this.rolling = false;
    this.video.pause();
  }

  /** @param {number} step */
  show(step) {
    const take = this.take;
    const filmed = step < take.frames && !this.broken;
    this.step = step;
    this.node.classList.toggle("nbviz-blank", !filmed);
    const why = this.broken ? "This browser cannot play the video (H.264)." : take.why;
    write(this.message, filmed ? "" : (why ?? "This step was not filmed."));
    if (filmed && take.clip.texts) {
      const spans = take.clip.texts[take.order[step]].map(([words, color, background]) => {
        const node = span("", words);
        Object.assign(node.style, { color: color ?? "", background: background ?? "" });
        return node;
      });
      this.text.replaceChildren(...spans);
      this.node.dataset.frame = String(step);
    } else if (filmed) this.catchUp();
  }

  /** One seek at a time: a drag then shows frames as it goes, and ends on the right one. */
  catchUp() {
    const video = this.video;
    if (this.rolling || video.seeking || video.readyState < 1) return;
    if (this.sought === this.step) {
      this.node.dataset.frame = String(this.step);
    } else if (this.step < this.take.frames) {
      this.sought = this.step;
      delete this.node.dataset.frame;
      // The middle of the frame. At its very start, rounding often gives the one before.
      video.currentTime = (this.step + 0.5) / this.take.fps;
    }
  }
}
