// A camera in perspective that circles a point. It follows a character, or flies.

import { clamp } from "./numbers.js";
import { RADIANS, along, axesOf, dot, minus, pointOf, scaled, unit } from "./vectors.js";

const HALF_FIELD = Math.tan(28 * RADIANS); // of the canvas's shorter side
const DEGREES_A_PIXEL = 0.3;
const [LEAST_DISTANCE, MOST_DISTANCE] = [120, 2e6]; // UU
const [LEAST_PITCH, MOST_PITCH] = [-60, 89];
const LEAST_FITTED_DISTANCE = 2000; // UU
const LOOK_AT = 0.85; // of a followed character's height
const CLEARANCE = 22; // UU between the eye and a wall
const MOST_RISE_LAG = 25; // UU; enough to smooth a stair, and not to leave the capsule
const EASE_MS = 160;
const DUCKS = [1, 0.7, 0.45, 0.2, 0]; // shares of the pitch to try under a ceiling
const LEAST_ARM = 420; // UU; rather than come closer, it looks through what is in the way
const KEPT = 20; // UU behind the target, and over its feet, that are never looked through

export class OrbitCamera {
  width = 1;
  height = 1;
  target = [0, 0, 0];
  /** In degrees. It starts as the map is drawn, with x to the right. */
  yaw = -90;
  pitch;
  /** How far from the target it wants to be, and how far walls let it. */
  distance;
  arm;
  /** A character's size, in UU. */
  body = { radius: 34, height: 176 };
  /** While it looks through walls, the z above which they are left out; else Infinity. */
  hidesAbove = Infinity;
  #duck = 0; // degrees of pitch given up to a ceiling
  #followedAt = -Infinity;

  constructor(pitch, distance) {
    [this.pitch, this.distance] = [pitch, distance];
    this.release();
  }

  /** Pixels to a UU, at a depth of one. */
  get focalLength() {
    return Math.min(this.width, this.height) / 2 / HALF_FIELD;
  }

  get near() {
    return clamp(this.arm / 50, 3, 2000);
  }

  turn(rightPixels, downPixels) {
    this.yaw += rightPixels * DEGREES_A_PIXEL;
    this.pitch = clamp(this.pitch + downPixels * DEGREES_A_PIXEL, LEAST_PITCH, MOST_PITCH);
  }

  /** The point `towards` stays where it is in the picture. */
  zoom(factor, towards = this.target) {
    const distance = clamp(this.distance / factor, LEAST_DISTANCE, MOST_DISTANCE);
    this.target = along(towards, minus(this.target, towards), distance / this.distance);
    this.distance = distance;
  }

  /** Moves the target by UU along the view's own axes, and straight up. */
  fly(right, up, forward, rise = 0) {
    const [x, y, z] = along(along(this.target, this.right, right), this.up, up);
    this.target = along([x, y, z + rise], this.forward, forward);
  }

  /** Circles a point at this depth from now on. The picture stays as it is. */
  focusAt(depth) {
    this.pitch -= this.#duck;
    this.#duck = 0;
    this.arm = this.distance = clamp(depth, LEAST_DISTANCE, MOST_DISTANCE);
    this.target = along(this.eye, this.forward, this.distance);
  }

  /** `box` is the lowest corner, then the highest. */
  fit(box) {
    const [low, high] = [box.slice(0, 3), box.slice(3)];
    const { right, up, forward } = axesOf(this.yaw, this.pitch);
    this.target = along(low, minus(high, low), 0.5);
    const needs = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => {
      const corner = minus(
        [0, 1, 2].map((axis) => ((bits >> axis) & 1 ? high : low)[axis]),
        this.target,
      );
      const share = Math.max(
        Math.abs(dot(corner, right)) / this.width,
        Math.abs(dot(corner, up)) / this.height,
      );
      return 2 * share * this.focalLength - dot(corner, forward);
    });
    this.distance = clamp(Math.max(...needs), LEAST_FITTED_DISTANCE, MOST_DISTANCE);
  }

  /** Places the eye with no regard for walls. Call this or `follow` for each picture. */
  release() {
    [this.arm, this.#duck, this.#followedAt] = [this.distance, 0, -Infinity];
    this.hidesAbove = Infinity;
    this.#place();
  }

  /** Looks at a character from as near to `distance` as it can, with nothing seen in between. */
  follow(state, surfaces, now) {
    const ease = 1 - Math.exp((this.#followedAt - now) / EASE_MS);
    // It ends on the exact value, so that a picture at rest stops changing.
    const eased = (from, to) => (Math.abs(to - from) < 0.2 ? to : from + (to - from) * ease);
    const [x, y, z] = pointOf(state, LOOK_AT * this.body.height);
    const lag = Math.min(MOST_RISE_LAG, (1 - LOOK_AT) * this.body.height - 1);
    this.target = [x, y, clamp(eased(this.target[2], z), z - lag, z + lag)];
    this.#followedAt = now;

    let [pitch, best] = [this.pitch, 0];
    for (const share of this.pitch > 0 ? DUCKS : []) {
      const room = this.#room(surfaces, share * this.pitch);
      if (room > 1.3 * best) [pitch, best] = [share * this.pitch, room];
      if (best > 0.75 * this.distance) break;
    }
    // From below, the floor would be in the way, and that is never left out.
    const least = this.pitch > 0 ? Math.min(LEAST_ARM, this.distance) : 0;
    this.#duck = eased(this.#duck, best < least ? 0 : this.pitch - pitch);
    const room = this.#room(surfaces, this.pitch - this.#duck);
    const arm = Math.max(room, least);
    this.arm = clamp(eased(this.arm, arm), least, arm);
    this.hidesAbove = room < least - 1 ? state.z + KEPT : Infinity;
    this.#place();
  }

  /** Two planes, from the eye. What is behind either, and over `hidesAbove`, is left out. */
  get hidingPlanes() {
    const [rightX, rightY] = this.right;
    return [this.forward, [rightY, -rightX, 0]].map((normal) => [
      ...normal,
      KEPT + dot(normal, minus(this.eye, this.target)),
    ]);
  }

  /** Where a line of sight to this point leaves what the camera looks through. */
  sightStart(point) {
    if (this.hidesAbove === Infinity) return this.eye;
    const offset = minus(point, this.eye);
    const shares = this.hidingPlanes.map((plane) => -plane[3] / Math.max(dot(plane, offset), 1e-9));
    return along(this.eye, offset, clamp(Math.max(...shares), 0, 1));
  }

  /** [x, y, pixels to a UU there], or null behind the camera. */
  project(point) {
    const offset = minus(point, this.eye);
    const depth = dot(offset, this.forward);
    if (depth < this.near) return null;
    const scale = this.focalLength / depth;
    const [right, up] = [dot(offset, this.right) * scale, dot(offset, this.up) * scale];
    return [this.width / 2 + right, this.height / 2 - up, scale];
  }

  /** [x, y, radius] of a character's middle in the picture, or null. */
  spot(state) {
    const place = this.project(pointOf(state, this.body.height / 2));
    return place && [place[0], place[1], this.body.radius * place[2]];
  }

  /** Whether someone who stands here would hide the character that it follows. */
  isInTheWay(x, y, z) {
    if (this.#followedAt === -Infinity) return false;
    const { radius, height } = this.body;
    const offset = minus([x, y, z + height / 2], this.target);
    const [ahead, aside, above] = [this.forward, this.right, this.up].map((axis) =>
      dot(offset, axis),
    );
    const isBetween =
      (x - this.target[0]) * this.forward[0] + (y - this.target[1]) * this.forward[1] < 0;
    return (
      isBetween &&
      ahead > -this.arm &&
      Math.abs(aside) < 1.6 * radius &&
      Math.abs(above) < 0.8 * height
    );
  }

  overHead(state) {
    return this.project(pointOf(state, 1.1 * this.body.height));
  }

  /** By how many pixels a point of the canvas misses a figure. Zero or less is a hit. */
  miss(state, height, x, y) {
    const radius = Math.min(this.body.radius, height / 2);
    const [low, high] = [radius, height - radius].map((lift) => this.project(pointOf(state, lift)));
    if (!low || !high) return Infinity;
    const [axis, offset] = [minus(high, low), [x - low[0], y - low[1], 0]];
    const share = clamp(dot(offset, axis) / (axis[0] ** 2 + axis[1] ** 2 || 1), 0, 1);
    return Math.hypot(offset[0] - axis[0] * share, offset[1] - axis[1] * share) - radius * low[2];
  }

  /** The direction from the eye through a point of the canvas. */
  rayThrough(x, y) {
    const ahead = scaled(this.forward, this.focalLength);
    return unit(along(along(ahead, this.right, x - this.width / 2), this.up, this.height / 2 - y));
  }

  /** A stick that is pushed away from the viewer (y < 0) and to the right, in world axes. */
  toWorldAxes(x, y) {
    const [rightX, rightY] = axesOf(this.yaw, 0).right; // a slow picture may lag behind a turn
    return [x * rightX - y * rightY, x * rightY + y * rightX];
  }

  /** The four sides of what it sees, facing inwards. */
  get planes() {
    const sides = [
      [this.right, this.width],
      [this.up, this.height],
    ];
    return sides.flatMap(([axis, pixels]) =>
      [1, -1].map((sign) => {
        const normal = unit(along(scaled(this.forward, pixels / 2), axis, sign * this.focalLength));
        return [...normal, -dot(normal, this.eye)];
      }),
    );
  }

  /** From an offset from the eye to clip space, by columns. There is no far plane. */
  get matrix() {
    const across = scaled(this.right, (2 * this.focalLength) / this.width);
    const upwards = scaled(this.up, (2 * this.focalLength) / this.height);
    const column = (at) => [across[at], upwards[at], this.forward[at], this.forward[at]];
    return [...column(0), ...column(1), ...column(2), 0, 0, -2 * this.near, 0];
  }

  #place() {
    Object.assign(this, axesOf(this.yaw, this.pitch - this.#duck));
    this.eye = along(this.target, this.forward, -this.arm);
  }

  /** How long the arm can be at this pitch. Four rays around the eye keep it off walls. */
  #room(surfaces, pitch) {
    const { right, up, forward } = axesOf(this.yaw, pitch);
    const back = scaled(forward, -1);
    const reach = this.distance + CLEARANCE;
    let room = (surfaces.cast(this.target, back, reach)?.distance ?? reach) - CLEARANCE;
    const end = scaled(back, Math.max(room, CLEARANCE));
    for (const [axis, sign] of [
      [right, 1],
      [right, -1],
      [up, 1],
      [up, -1],
    ]) {
      const hit = surfaces.cast(this.target, unit(along(end, axis, sign * CLEARANCE)), room);
      if (hit) room = hit.distance;
    }
    return Math.max(room, 1);
  }
}
