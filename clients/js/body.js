// What both kinds of level share about the capsule: systems/physics/body.py.

import { max } from "./probes.js";

const { abs, sign } = Math;

export const SKIN = 0.25; // UU kept from walls, so that rounding to 32 bits never lands inside one
export const STRIDE = 32; // UU; a longer move is made in pieces, so that it cannot skip a ledge
export const MAX_STRIDES = 1024;
export const TERMINAL_SPEED = 4000; // UU/s
export const BARELY_FALLING = -0.0009765625; // UU/s; stands in for a vertical zero in the air

/** The capsule's height, which is at least its width. */
export function heightOf({ capsuleHeight, capsuleRadius }) {
  return max(capsuleHeight, 2 * (capsuleRadius + SKIN));
}

/** Stop at the world's edge. Returns [x, y, vx, vy]. */
export function withinWorld({ halfExtent }, x, y, vx, vy) {
  if (abs(x) > halfExtent) [x, vx] = [sign(x) * halfExtent, 0];
  if (abs(y) > halfExtent) [y, vy] = [sign(y) * halfExtent, 0];
  return [x, y, vx, vy];
}
