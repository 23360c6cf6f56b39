// Where a shot goes: to what is under the pointer, else to the target, else straight ahead.

import { faded, palette } from "./palette.js";
import { bearing } from "./play-nearby.js";
import { RADIANS, pointOf } from "./vectors.js";

const MARK_RADIUS = 22; // UU
const LONGEST_PITCH = 45; // degrees, for what is out of reach

export class Aim {
  #session;
  #scene;
  #target;

  constructor(session, scene, target) {
    [this.#session, this.#scene, this.#target] = [session, scene, target];
    scene.underlays.push((sketch) => this.#paintMark(sketch));
  }

  /** The `{ yaw, pitch }` at which the projectile of this name gets there. */
  of(name) {
    const { me, projectiles } = this.#session.client;
    const kind = projectiles?.kinds.get(name);
    if (!kind) return {};
    const place = this.#scene.pointedAt(kind.height) ?? this.#middleOf(this.#target.state);
    if (!place) return {};
    const [x, y, z] = place;
    const [away, rise] = [Math.hypot(x - me.x, y - me.y), z - me.z - kind.height];
    return { yaw: bearing(me, { x, y }), pitch: pitchFor(kind, away, rise) };
  }

  #middleOf(state) {
    return state && pointOf(state, this.#scene.bodyHeight / 2);
  }

  #paintMark(sketch) {
    const { abilities, projectiles } = this.#session.client;
    const first = abilities.list.find((each) => each.projectile && each.granted && each.button);
    const kind = first && projectiles?.kinds.get(first.projectile);
    const place = kind && this.#scene.pointedAt(kind.height);
    if (place) sketch.ring(place, MARK_RADIUS, faded(palette.text, 0.9), 2);
  }
}

/** In degrees: the flatter of the two arcs that pass a point so far away and so much higher. */
export function pitchFor({ speed, gravity, hitscanRange }, away, rise) {
  if (!gravity || hitscanRange || !speed || !away) return Math.atan2(rise, away) / RADIANS;
  const room = speed ** 4 - gravity * (gravity * away ** 2 + 2 * rise * speed ** 2);
  if (room < 0) return Math.sign(gravity) * LONGEST_PITCH;
  return Math.atan((speed ** 2 - Math.sqrt(room)) / (gravity * away)) / RADIANS;
}
