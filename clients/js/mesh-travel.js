// Carries a capsule through a mesh level: systems/physics/mesh_travel.py, operation for operation.

import { BARELY_FALLING, MAX_STRIDES, SKIN, STRIDE, TERMINAL_SPEED } from "./body.js";
import { heightOf, withinWorld } from "./body.js";
import { TOLERANCE, findFloor, findOverlap, walkableUp } from "./mesh-probes.js";
import { groundAt, max, min } from "./probes.js";
import { along, dot, minus, point } from "./triangles.js";

const { abs, ceil, fround, sqrt } = Math;

const MAX_PUSHES = 8;
const HOVER = 1; // UU; a floor this near under the feet still holds a walker
const LANDING_UP = 0.25; // the least z of the normal at a ledge's edge that catches a fall
const TIGHT = 0.0078125; // UU; the tolerance in a fall's later pushes, so that a crease is noticed
const LEAST_OFFSET = 1e-3; // UU; a shorter vector from an obstacle gives no direction
const OPPOSITE = -0.995; // the cosine between two normals past which no crease lies between
const NOWHERE = point(0, 0, 0);

/** `motion` is [x, y, z] and their velocities, and so is the result. `body` is the settings. */
export function travelOnMesh(level, body, motion, left) {
  let longest = min(STRIDE, body.capsuleRadius / 2);
  if (level.ground) longest = min(longest, level.ground.spacing / 2);
  for (let count = 0; count < MAX_STRIDES; count++) {
    const [, , , vx, vy, vz] = motion;
    const gained = min(-(vz + body.gravityZ * left), TERMINAL_SPEED);
    const vertical = vz !== 0 ? max(abs(vz), gained) : 0;
    const strides = ceil((sqrt(vx * vx + vy * vy + vertical * vertical) * left) / longest);
    const dt = left / max(strides, 1);
    motion = stride(level, body, motion, dt);
    if (!((left -= dt) > 0)) break;
  }
  return motion;
}

function stride(level, body, [x, y, z, vx, vy, vz], dt) {
  // A game may have put it outside the world, or under the ground.
  [x, y, vx, vy] = withinWorld(body, x, y, vx, vy);
  const [ground, riseX, riseY] = groundAt(level, x, y);
  if (ground > z && ground - z > HOVER * sqrt(1 + riseX * riseX + riseY * riseY)) z = ground;
  [x, y, z, vx, vy, vz] = (vz === 0 ? walk : fall)(level, body, [x, y, z, vx, vy, vz], dt);
  return [fround(x), fround(y), fround(z), vx, vy, vz];
}

const searchOf = (lowest, highest, leastUp, stepTop = -Infinity) => {
  return { lowest, highest, leastUp, stepTop };
};

/** A capsule that rose or sank by more in one stride could pass a floor without touching it. */
const mostRise = (body) => heightOf(body) - body.capsuleRadius;

/** The most that a walkable slope rises over a stride of this length. */
const slopeRise = (body, length) => min(length * body.walkableSlope + SKIN, mostRise(body));

function walk(level, body, from, dt) {
  const [fromX, fromY, z, fromVx, fromVy] = from;
  const length = sqrt(fromVx * fromVx + fromVy * fromVy) * dt;
  const rise = slopeRise(body, length);
  const lowest = z - max(rise, min(body.maxStepHeight, mostRise(body)));

  // Most strides are over gentle ground, and touch nothing else.
  const [aheadX, aheadY] = [fromX + fromVx * dt, fromY + fromVy * dt];
  const [x, y, vx, vy] = withinWorld(body, aheadX, aheadY, fromVx, fromVy);
  const search = searchOf(lowest, z + rise, walkableUp(body));
  const floor = findFloor(level, body, x, y, search);
  if (floor.z > -Infinity) {
    const isClear = floor.z + heightOf(body) <= floor.clearBelow;
    if (isClear || !findOverlap(level, body, x, y, floor.z, TOLERANCE)) {
      return [x, y, floor.z, vx, vy, 0];
    }
  }
  return walkAmongObstacles(level, body, from, dt, length, search);
}

/** First follow the floor, steps included. If there is no room for that, stay at this height. */
function walkAmongObstacles(level, body, from, dt, length, gentle) {
  const [fromX, fromY, fromZ, fromVx, fromVy] = from;
  // A step is measured from what it stands on, which at a ledge's edge is above its feet.
  const under = searchOf(gentle.lowest, fromZ + HOVER, 0);
  const base = findFloor(level, body, fromX, fromY, under).contactZ;
  const stepFrom = base > -Infinity ? base : fromZ;
  const stepTop = min(stepFrom + body.maxStepHeight, fromZ + mostRise(body));
  const search = searchOf(gentle.lowest, gentle.highest, gentle.leastUp, stepTop);
  const radius = body.capsuleRadius + SKIN;

  for (const follows of [true, false]) {
    const furthest = follows ? min(2 * length + HOVER, body.capsuleRadius) : body.capsuleRadius;
    let [x, y, vx, vy] = [fromX + fromVx * dt, fromY + fromVy * dt, fromVx, fromVy];
    let previous = NOWHERE;
    for (let pushes = 0; pushes < MAX_PUSHES; pushes++) {
      [x, y, vx, vy] = withinWorld(body, x, y, vx, vy);
      if ((x - fromX) * (x - fromX) + (y - fromY) * (y - fromY) > furthest * furthest) break;
      const floor = findFloor(level, body, x, y, search);
      const stands = follows
        ? floor.walkableZ > -Infinity && floor.z - floor.walkableZ <= body.maxStepHeight
        : floor.walkableZ >= fromZ - HOVER;
      const z = stands && follows ? floor.z : fromZ;
      const away = findOverlap(level, body, x, y, z, TOLERANCE);
      if (!away) {
        if (vx * fromVx + vy * fromVy <= 0) vx = vy = 0; // turned back: a corner
        return stands ? [x, y, z, vx, vy, 0] : leave(level, body, x, y, z, vx, vy);
      }
      const exit = sideways(away, radius);
      if (isPastGap(exit.normal, previous, point(fromVx, fromVy, 0))) break;
      // It may have dropped through a gap; a fall would find that out.
      if (dot(exit.normal, previous) < 0 && z < fromZ - length - HOVER) break;
      const pushed = push(point(x, y, z), point(vx, vy, 0), exit, previous);
      if (!pushed) break;
      [{ x, y }, { x: vx, y: vy }] = pushed;
      previous = exit.normal;
    }
  }
  return [fromX, fromY, fromZ, 0, 0, 0];
}

/** With no floor it starts to fall, unless it is wedged between steep slopes. */
function leave(level, body, x, y, z, vx, vy) {
  const lower = fall(level, body, [x, y, z, 0, 0, -TERMINAL_SPEED], HOVER / TERMINAL_SPEED);
  if (lower[5] === 0) return [lower[0], lower[1], lower[2], vx, vy, 0];
  return [x, y, z, vx, vy, BARELY_FALLING];
}

/** First move as it is heading. If there is no room for that, move only up or down. */
function fall(level, body, [fromX, fromY, fromZ, fromVx, fromVy, fromVz], dt) {
  const newVz = max(fromVz + body.gravityZ * dt, -TERMINAL_SPEED);
  const [toZ, radius] = [fromZ + (fromVz + newVz) * 0.5 * dt, body.capsuleRadius + SKIN];
  const length = sqrt(fromVx * fromVx + fromVy * fromVy) * dt;
  const highest = max(fromZ, toZ) + slopeRise(body, length);

  for (let attempt = 0; attempt < 2; attempt++) {
    const target = point(fromX + fromVx * dt, fromY + fromVy * dt, toZ);
    let [{ x, y, z }, vx, vy, vz] = [target, fromVx, fromVy, newVz];
    let previous = NOWHERE;
    for (let pushes = 0; pushes < MAX_PUSHES; pushes++) {
      [x, y, vx, vy] = withinWorld(body, x, y, vx, vy);
      const floor = findFloor(level, body, x, y, searchOf(z, highest, LANDING_UP));
      z = max(z, floor.z);
      const [movedX, movedY] = [x - fromX, y - fromY];
      if (movedX * movedX + movedY * movedY > body.capsuleRadius * body.capsuleRadius) break;
      if (abs(z - fromZ) > mostRise(body)) break;
      const mayTouch = z + heightOf(body) > floor.clearBelow;
      const away = mayTouch && findOverlap(level, body, x, y, z, pushes ? TIGHT : TOLERANCE);
      if (!away) {
        // Steep slopes that together push it straight up hold it as a floor does.
        const lift = minus(point(x, y, z), target);
        const wedged = pushes > 1 && lift.z > walkableUp(body) * sqrt(dot(lift, lift));
        if (newVz <= 0 && (floor.z > -Infinity || wedged)) return [x, y, z, vx, vy, 0];
        return [x, y, z, vx, vy, fround(vz) !== 0 ? vz : BARELY_FALLING];
      }

      const distance = sqrt(dot(away, away));
      if (distance < LEAST_OFFSET) break;
      const normal = point(away.x / distance, away.y / distance, away.z / distance);
      const into = dot(point(vx, vy, vz), normal);
      const isSteep = 0 < normal.z && normal.z < walkableUp(body);
      const climbs = isSteep && vz - normal.z * into > max(vz, 0); // speed is no way up it
      const exit = climbs ? sideways(away, radius) : { normal, depth: radius - distance };
      if (isPastGap(exit.normal, previous, point(fromVx, fromVy, newVz))) break;
      const pushed = push(point(x, y, z), point(vx, vy, vz), exit, previous);
      if (!pushed) break;
      [{ x, y, z }, { x: vx, y: vy, z: vz }] = pushed;
      previous = exit.normal;
    }
    fromVx = fromVy = 0;
  }
  return [fromX, fromY, fromZ, 0, 0, newVz <= 0 ? 0 : BARELY_FALLING];
}

/** The level direction that leads out of an overlap, and how far. All 0 if there is none. */
function sideways(away, radius) {
  const flat = sqrt(away.x * away.x + away.y * away.y);
  if (flat < LEAST_OFFSET) return { normal: NOWHERE, depth: 0 };
  const depth = sqrt(radius * radius - away.z * away.z) - flat;
  return { normal: point(away.x / flat, away.y / flat, 0), depth };
}

/** Whether two surfaces would squeeze it onward, out of a gap too narrow for it. */
function isPastGap(normal, previous, heading) {
  return dot(normal, previous) < 0 && dot(normal, heading) + dot(previous, heading) > 0;
}

/** The place and velocity after a push out, along any crease with `previous`; null if no way. */
function push(place, velocity, { normal, depth }, previous) {
  const cosine = min(dot(normal, previous), 0);
  if (!(depth > 0) || cosine < OPPOSITE) return null;
  const [way, gain] = [along(normal, previous, -cosine), 1 - cosine * cosine];
  const against = max(-dot(velocity, normal), 0);
  return [along(place, way, depth / gain), along(velocity, way, against / gain)];
}
