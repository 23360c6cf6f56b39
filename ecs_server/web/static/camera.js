import { clamp } from "./numbers.js";

const LEAST_SCALE = 0.0002;
const MOST_SCALE = 2;
const LEAST_FITTED_SIDE = 2000; // UU
const CHARACTER_RADIUS = 45; // UU

/** Maps the world to a canvas: x is right, y is down, and `scale` is in pixels to a UU. */
export class Camera {
  x = 0;
  y = 0;
  width = 1;
  height = 1;
  right = [1, 0, 0];

  constructor(scale) {
    this.scale = scale;
  }

  get characterRadius() {
    return CHARACTER_RADIUS * this.scale;
  }

  screenX(x) {
    return (x - this.x) * this.scale + this.width / 2;
  }

  screenY(y) {
    return (y - this.y) * this.scale + this.height / 2;
  }

  toScreen({ x, y }) {
    return [this.screenX(x), this.screenY(y)];
  }

  /** [x, y, radius] of a character in the picture. */
  spot(state) {
    return [...this.toScreen(state), this.characterRadius];
  }

  overHead(state) {
    return [this.screenX(state.x), this.screenY(state.y) - this.characterRadius];
  }

  toWorld(screenX, screenY) {
    return [
      (screenX - this.width / 2) / this.scale + this.x,
      (screenY - this.height / 2) / this.scale + this.y,
    ];
  }

  pan(rightPixels, downPixels) {
    this.x -= rightPixels / this.scale;
    this.y -= downPixels / this.scale;
  }

  /** Whatever is at the given point of the canvas stays there. */
  zoom(factor, screenX = this.width / 2, screenY = this.height / 2) {
    const [x, y] = this.toWorld(screenX, screenY);
    this.scale = clamp(this.scale * factor, LEAST_SCALE, MOST_SCALE);
    this.pan(screenX - this.screenX(x), screenY - this.screenY(y));
  }

  fit([left, top, right, bottom]) {
    this.x = (left + right) / 2;
    this.y = (top + bottom) / 2;
    const across = this.width / Math.max(right - left, LEAST_FITTED_SIDE);
    const down = this.height / Math.max(bottom - top, LEAST_FITTED_SIDE);
    this.scale = clamp(0.86 * Math.min(across, down), LEAST_SCALE, MOST_SCALE);
  }
}
