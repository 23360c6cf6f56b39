// What Play and Watch both do in 3D.

import { palette } from "./palette.js";
import { pointOf } from "./vectors.js";

export function addCrowd(picture, { count, characterCount, x, y, z, yaw, isPlayer }) {
  for (let row = 0; row < characterCount; row++) {
    picture.character(
      x[row],
      y[row],
      z[row],
      yaw[row],
      isPlayer[row] ? palette.own : palette.crowd,
    );
  }
  for (let row = characterCount; row < count; row++) {
    picture.gem(x[row], y[row], z[row], yaw[row], palette.edited);
  }
}

/** Whether the head or the legs of a figure of this height show. */
export function canSee(camera, surfaces, state, height) {
  if (state.z > surfaces.cut) return false;
  const parts = [0.9, 0.3].map((share) => pointOf(state, share * height));
  return parts.some((part) => surfaces.isClear(camera.sightStart(part), part));
}
