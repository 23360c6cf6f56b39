// A character as a client knows it. States are frozen, since the game is handed the real ones.

import { checkedFigure } from "./wire.js";

const MOTION = ["x", "y", "z", "velocityX", "velocityY", "velocityZ", "yaw"];

export function characterState(id, [x, y, z, velocityX, velocityY, velocityZ, yaw]) {
  return Object.freeze({ id, x, y, z, velocityX, velocityY, velocityZ, yaw });
}

/** The seven exact figures that `characterState` takes. */
export function readMotion(body) {
  return MOTION.map(() => checkedFigure(body.f32()));
}

export function sameMotion(a, b) {
  return MOTION.every((field) => a[field] === b[field]);
}

/** The state `share` of the way from one to another, turning the short way round. */
export function blend(from, to, share) {
  const between = (a, b) => a + (b - a) * share;
  return characterState(from.id, [
    between(from.x, to.x),
    between(from.y, to.y),
    between(from.z, to.z),
    between(from.velocityX, to.velocityX),
    between(from.velocityY, to.velocityY),
    between(from.velocityZ, to.velocityZ),
    wrapYaw(from.yaw + wrapYaw(to.yaw - from.yaw) * share),
  ]);
}

/** Degrees brought into [-180, 180), exactly. */
export function wrapYaw(yaw) {
  const turned = yaw % 360;
  if (turned >= 180) return turned - 360;
  return turned < -180 ? turned + 360 : turned;
}
