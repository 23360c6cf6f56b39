// The one WebGL canvas, which lies under the 2D canvas of whichever view is shown.

import { element } from "./dom.js";
import { Renderer } from "./gl-renderer.js";

const MOST_PIXEL_RATIO = 2;
const SLOW_MS = 55; // for a sharp picture, as without a graphics card
const SLOW_PICTURES = 3; // in a row, so that one hitch changes nothing
const COARSEST = 0.4; // of the resolution
const REST_MS = 300;
const CRAWLING_MS = 250; // after a picture that took longer, the rest of the page gets as much time

export class GlCanvas {
  #canvas = element("canvas", { id: "gl-canvas", ariaHidden: "true" });
  #gl; // asked for when it is first needed, and then null if there is none
  #renderer = null;
  #drawn = [];
  #drawing = null; // when the last frame's picture was begun, and whether it was coarse
  #restsUntil = 0;
  #slowPictures = 0;
  #sharpMs = 0; // what the last sharp picture took
  #eye = [];
  #movedAt = 0;

  constructor() {
    // Without this the browser never gives the context back.
    this.#canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    this.#canvas.addEventListener("webglcontextrestored", () => {
      [this.#renderer, this.#drawn] = [null, []];
    });
  }

  /** Why nothing can be drawn now, or "". */
  get problem() {
    if (this.#gl === undefined) this.#gl = this.#canvas.getContext("webgl2", { alpha: false });
    if (!this.#gl) return "This browser has no WebGL 2, so here is the map.";
    return this.#gl.isContextLost()
      ? "The browser has stopped 3D. Here is the map until it is back."
      : "";
  }

  /** Call once at the start of each frame. Says whether there is time for a picture. */
  beginFrame() {
    const now = performance.now();
    if (this.#drawing) {
      const took = now - this.#drawing.at;
      if (!this.#drawing.isCoarse) {
        this.#slowPictures = took > SLOW_MS ? this.#slowPictures + 1 : 0;
        this.#sharpMs = took;
      }
      if (took > CRAWLING_MS && this.#slowPictures > 1) this.#restsUntil = now + took;
    }
    this.#drawing = null;
    return now >= this.#restsUntil;
  }

  /** Shows the picture under `overlay`, and does no work if it is there already. */
  show(picture, overlay) {
    const canvas = this.#canvas;
    if (canvas.nextSibling !== overlay) overlay.before(canvas);
    const { camera } = picture;
    const isCoarse = this.#isTooSlow(camera.eye);
    const share = isCoarse ? Math.max(Math.sqrt((0.6 * SLOW_MS) / this.#sharpMs), COARSEST) : 1;
    const ratio = Math.min(devicePixelRatio, MOST_PIXEL_RATIO) * share;
    const contents = [[ratio], ...picture.contents];
    if (contents.every((list, at) => areEqual(list, this.#drawn[at]))) return;
    this.#drawing = { at: performance.now(), isCoarse };
    const [width, height] = [camera.width, camera.height].map((side) => Math.round(side * ratio));
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    this.#renderer ??= new Renderer(this.#gl);
    this.#renderer.draw(picture);
    this.#drawn = contents;
  }

  hide() {
    this.#canvas.remove();
  }

  /** Whether to give up sharpness for speed, which a slow machine does while the camera moves. */
  #isTooSlow(eye) {
    const now = performance.now();
    if (!areEqual(eye, this.#eye)) this.#movedAt = now;
    this.#eye = eye;
    return this.#slowPictures >= SLOW_PICTURES && now - this.#movedAt < REST_MS;
  }
}

function areEqual(list, other) {
  if (list.length !== other?.length) return false;
  for (let at = 0; at < list.length; at++) if (list[at] !== other[at]) return false;
  return true;
}
