// What a monster is doing, and its lunge when it attacks.

import { faded, palette } from "./palette.js";
import { RADIANS, pointOf } from "./vectors.js";

const MODES = ["idle", "wandering", "patrolling", "chasing", "attacking", "returning", "dead"];
const LUNGE_MS = 400;
const LUNGE = 45; // UU
const [SWIPE_RADIUS, SWIPE_HALF] = [150, 35]; // UU, degrees

/** As a word, or null for what is no monster. */
export function modeOf({ columns }) {
  if (!columns?.MonsterState) return null;
  return MODES[columns["MonsterState.mode"]] ?? "scripted";
}

export const isFighting = (other) => ["chasing", "attacking"].includes(modeOf(other));

export class Lunges {
  #seen = new Map(); // by id: the count of its attacks, and when that last changed

  /** Moves each of `others` that is attacking forwards and back, and gives it a `lunge`, 0 to 1. */
  animate(others, now) {
    const before = this.#seen;
    this.#seen = new Map();
    for (const other of others.filter(modeOf)) {
      const attacks = other.columns["MonsterState.attacks"];
      const last = before.get(other.id) ?? { attacks, at: -Infinity };
      const at = last.attacks === attacks ? last.at : now;
      this.#seen.set(other.id, { attacks, at });
      if (now - at >= LUNGE_MS) continue;
      other.lunge = Math.sin((Math.PI * (now - at)) / LUNGE_MS);
      other.x += LUNGE * other.lunge * Math.cos(other.yaw * RADIANS);
      other.y += LUNGE * other.lunge * Math.sin(other.yaw * RADIANS);
    }
  }
}

export function paintSwipes(sketch, others) {
  for (const other of others.filter(({ lunge }) => lunge)) {
    const [from, to] = [other.yaw - SWIPE_HALF, other.yaw + SWIPE_HALF];
    sketch.wedge(pointOf(other), SWIPE_RADIUS, from, to, faded(palette.hostile, 0.6 * other.lunge));
  }
}
