// A level's picture, painted with a margin around the view, so that most frames only copy it.

import { Camera } from "./camera.js";
import { FONT } from "./palette.js";

const MARGIN = 200; // pixels
const ZOOM_REST_MS = 120; // during a zoom the old picture is stretched

export class LevelLayer {
  #canvas = document.createElement("canvas");
  #inputs = [];
  #painted = null; // the camera that the canvas shows
  #scale = 0;
  #zoomedAt = 0;

  /** `paint(context, camera)` makes the picture, which depends on nothing but the `inputs`. */
  draw(context, camera, inputs, paint) {
    const isSame =
      inputs.length === this.#inputs.length &&
      inputs.every((each, at) => each === this.#inputs[at]);
    if (!isSame) [this.#inputs, this.#painted] = [inputs, null];
    const now = performance.now();
    if (camera.scale !== this.#scale) [this.#scale, this.#zoomedAt] = [camera.scale, now];
    const isBlurred = this.#painted?.scale !== camera.scale && now > this.#zoomedAt + ZOOM_REST_MS;
    if (isBlurred || !this.#covers(camera)) this.#paint(camera, paint);

    const [x, y, width, height] = this.#placeIn(camera);
    // A copy to whole pixels is sharp, and several times cheaper.
    const snap = (at) => Math.round(at * devicePixelRatio) / devicePixelRatio;
    context.drawImage(this.#canvas, snap(x), snap(y), width, height);
  }

  #placeIn(camera) {
    const { width, height, scale } = this.#painted;
    const [x, y] = this.#painted.toWorld(0, 0);
    const stretch = camera.scale / scale;
    return [camera.screenX(x), camera.screenY(y), width * stretch, height * stretch];
  }

  #covers(camera) {
    if (!this.#painted) return false;
    const [x, y, width, height] = this.#placeIn(camera);
    return x <= 0 && y <= 0 && x + width >= camera.width && y + height >= camera.height;
  }

  #paint({ x, y, scale, width, height }, paint) {
    const inPixels = (side) => Math.ceil((side + 2 * MARGIN) * devicePixelRatio);
    const [across, down] = [inPixels(width), inPixels(height)];
    const size = { width: across / devicePixelRatio, height: down / devicePixelRatio };
    this.#painted = Object.assign(new Camera(scale), { x, y }, size);
    Object.assign(this.#canvas, { width: across, height: down }); // which clears it
    const context = this.#canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = FONT;
    paint(context, this.#painted);
  }
}
