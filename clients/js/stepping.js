// One whole step of movement for one character, as systems/physics/stepping.py makes it.

import { characterState } from "./state.js";
import { travel } from "./travel.js";
import { newVelocity } from "./walking.js";
import { JUMP, SPRINT } from "./wire.js";

/** The state after a timed input. */
export function step(state, input, speedScale, settings, level) {
  const dt = Math.min(input.durationUs / 1e6, settings.maxDeltaSeconds);
  const from = [state.x, state.y, state.z, state.velocityX, state.velocityY, state.velocityZ];
  const motion = travel(level, settings, accelerate(from, input, speedScale, settings, dt), dt);
  return characterState(state.id, [...motion.map(Math.fround), input.yaw]);
}

/** The part of a step that is the same on every level: jumping, steering and braking. */
export function accelerate([x, y, z, velocityX, velocityY, vz], input, speedScale, settings, dt) {
  const pace = speedScale * (input.buttons & SPRINT ? settings.sprintMultiplier : 1);
  if (input.buttons & JUMP && vz === 0 && pace > 0) vz = settings.jumpZVelocity;
  const [vx, vy] = newVelocity({ velocityX, velocityY }, input, dt, settings, pace, vz !== 0);
  return [x, y, z, vx, vy, vz];
}
