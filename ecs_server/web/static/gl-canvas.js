// The one WebGL canvas, which lies under the 2D canvas of whichever view is shown.

import { element } from "./dom.js";
import { Renderer } from "./gl-renderer.js";

const MOST_PIXEL_RATIO = 2;
const SLOW_MS = 55; // for a sharp picture, as without a graphics card
const SLOW_PICTURES = 5; // in a row, so that one hitch changes nothing
const COARSE = 0.6; // of the resolution
const REST_MS = 300;

export class GlCanvas {
  #canvas = element("canvas", { id: "gl-canvas", ariaHidden: "true" });
  #gl; // asked for when it is first needed, and then null if there is none
  #renderer = null;
  #drawn = [];
  #sharpAt = null; // when the last frame began, if it drew a sharp picture
  #slowPictures = 0;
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

  /** Shows the picture under `overlay`, and does no work if it is there already. */
  show(picture, overlay) {
    const canvas = this.#canvas;
    if (canvas.nextSibling !== overlay) overlay.before(canvas);
    const { camera } = picture;
    const isCoarse = this.#isTooSlow(camera.eye);
    const ratio = Math.min(devicePixelRatio, MOST_PIXEL_RATIO) * (isCoarse ? COARSE : 1);
    const contents = [[ratio], ...picture.contents];
    if (contents.every((list, at) => areEqual(list, this.#drawn[at]))) return;
    if (!isCoarse) this.#sharpAt = performance.now();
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
    if (this.#sharpAt)
      this.#slowPictures = now - this.#sharpAt > SLOW_MS ? this.#slowPictures + 1 : 0;
    if (!areEqual(eye, this.#eye)) this.#movedAt = now;
    [this.#sharpAt, this.#eye] = [null, eye];
    return this.#slowPictures >= SLOW_PICTURES && now - this.#movedAt < REST_MS;
  }
}

function areEqual(list, other) {
  if (list.length !== other?.length) return false;
  for (let at = 0; at < list.length; at++) if (list[at] !== other[at]) return false;
  return true;
}
