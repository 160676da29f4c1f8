// A canvas to zoom and pan. Whatever is drawn on it is in the image's pixels, with whole numbers on their edges.

import { h, number } from "../dom.js";

const MOST_ZOOM = 48;
const CLICK_SLOP = 4;

export class Stage {
  x = 0; // The image's point at the middle of the canvas.
  y = 0;
  zoom = 1;
  fitted = true;

  constructor(sizes, pixelUm, { ondraw, onpick, onhover, signal }) {
    this.sizes = sizes;
    this.pixelUm = pixelUm;
    this.ondraw = ondraw;
    this.canvas = h("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": "Image. The keys are listed below it.",
    });
    const resizes = new ResizeObserver(() => (this.fitted ? this.fit() : this.draw()));
    resizes.observe(this.canvas);
    signal.addEventListener("abort", () => resizes.disconnect());
    this.canvas.addEventListener("wheel", (event) => {
      if (document.activeElement !== this.canvas && !event.ctrlKey) return; // Or the page could not be scrolled past it.
      event.preventDefault();
      this.zoomBy(
        Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 100, 1) * 0.25),
        this.#pointAt(event),
      );
    });
    this.#listenToPointer(onpick, onhover);
  }

  #listenToPointer(onpick, onhover) {
    let press = null;
    this.canvas.addEventListener("pointerdown", (event) => {
      press = { grip: this.#pointAt(event), left: event.offsetX, top: event.offsetY, dragged: false };
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener("pointermove", (event) => {
      const [x, y] = this.#pointAt(event);
      if (!press) return onhover(x, y);
      press.dragged ||= Math.hypot(event.offsetX - press.left, event.offsetY - press.top) > CLICK_SLOP;
      if (press.dragged) this.look(this.x + press.grip[0] - x, this.y + press.grip[1] - y);
    });
    this.canvas.addEventListener("pointerup", () => {
      if (press && !press.dragged) onpick(...press.grip);

      press = null;
    });
    this.canvas.addEventListener("pointercancel", () => (press = null));
  }

  #pointAt({ offsetX, offsetY }) {
    const { clientWidth, clientHeight } = this.canvas;
    return [this.x + (offsetX - clientWidth / 2) / this.zoom, this.y + (offsetY - clientHeight / 2) / this.zoom];
  }

  get #fittingZoom() {
    return Math.min(this.canvas.clientWidth / this.sizes.X, this.canvas.clientHeight / this.sizes.Y) || 1;
  }

  fit() {
    this.look(this.sizes.X / 2, this.sizes.Y / 2, this.#fittingZoom);
    this.fitted = true;
  }

  look(x, y, zoom = this.zoom) {
    const within = (value, most) => Math.min(Math.max(value, 0), most);
    Object.assign(this, { x: within(x, this.sizes.X), y: within(y, this.sizes.Y), zoom, fitted: false });
    this.draw();
  }

  /** Show about `span` pixels around a point. */
  closeUp(x, y, span) {
    this.look(x, y, Math.max(Math.min(this.canvas.clientWidth, this.canvas.clientHeight) / span, this.#fittingZoom));
  }

  zoomBy(factor, [x, y] = [this.x, this.y]) {
    const zoom = Math.max(Math.min(this.zoom * factor, MOST_ZOOM), this.#fittingZoom);
    const kept = this.zoom / zoom;
    if (zoom === this.#fittingZoom) this.fit();
    else this.look(x + (this.x - x) * kept, y + (this.y - y) * kept, zoom);
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const context = this.canvas.getContext("2d");
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    context.scale(devicePixelRatio, devicePixelRatio);
    context.save();
    context.transform(this.zoom, 0, 0, this.zoom, width / 2 - this.x * this.zoom, height / 2 - this.y * this.zoom);
    Object.assign(context, { imageSmoothingEnabled: this.zoom < 1, lineJoin: "round" });
    context.fillRect(0, 0, this.sizes.X, this.sizes.Y);
    this.ondraw(context, 1 / this.zoom);
    context.restore();
    this.#drawScale(context, height);
  }

  #drawScale(context, height) {
    const perUnit = this.zoom / (this.pixelUm ?? 1);
    const power = 10 ** Math.floor(Math.log10(120 / perUnit));
    const length = [5, 2, 1].map((lead) => lead * power).find((each) => each * perUnit <= 120);
    Object.assign(context, {
      fillStyle: "white",
      shadowColor: "black",
      shadowBlur: 3,
      font: "13px system-ui, sans-serif",
    });
    context.fillRect(14, height - 17, length * perUnit, 3);
    context.fillText(`${number(length)} ${this.pixelUm ? "µm" : "px"}`, 14, height - 24);
  }
}
