// Carries a capsule through a level for one step: systems/physics/travel.py, operation for operation.

import { BARELY_FALLING, MAX_STRIDES, SKIN, STRIDE, TERMINAL_SPEED, withinWorld } from "./body.js";
import { travelOnMesh } from "./mesh-travel.js";
import { awayFrom, firstHit, groundAt, highestTop, max, min, nearestWall } from "./probes.js";

const { abs, ceil, fround, sqrt } = Math;

const MAX_SLIDES = 4;
const NO_HEADWAY = 1e-6; // (UU/s)^2; a slide's velocity along the one that it began with

/** `motion` is [x, y, z] and their velocities, and so is the result. */
export function travel(level, settings, motion, dt) {
  if (level.triangles.length) return travelOnMesh(level, settings, motion, dt);
  let strides = 1;
  if (level.segments.length || level.ground) {
    const longest = level.ground ? min(STRIDE, level.ground.spacing / 2) : STRIDE;
    const speed = sqrt(motion[3] * motion[3] + motion[4] * motion[4]);
    strides = max(ceil((speed * dt) / longest), 1);
  }
  for (let count = 0; count < min(strides, MAX_STRIDES); count++) {
    motion = stride(level, settings, motion, dt / strides);
  }
  return motion;
}

function stride(level, settings, [fromX, fromY, z, fromVx, fromVy, vz], dt) {
  const falling = vz !== 0;
  const above = falling ? z : z + settings.maxStepHeight; // walls up to here can be stood on
  const steep = settings.walkableSlope * settings.walkableSlope;

  let [x, y, vx, vy] = slide(level, settings, [fromX, fromY, fromVx, fromVy], dt, above);
  let [ground, riseX, riseY] = groundAt(level, x, y);
  let inDitch = false;
  if (ground > z && riseX * riseX + riseY * riseY > steep) {
    // Too steep to climb: try along the contour instead.
    const uphill = (fromVx * riseX + fromVy * riseY) / (riseX * riseX + riseY * riseY);
    const along = [fromX, fromY, fromVx - riseX * uphill, fromVy - riseY * uphill];
    const [fromGround, fromRiseX, fromRiseY] = groundAt(level, fromX, fromY);
    inDitch = fromRiseX * riseX + fromRiseY * riseY < 0;
    [x, y, vx, vy] = slide(level, settings, along, dt, above);
    [ground, riseX, riseY] = groundAt(level, x, y);
    if (ground > z && riseX * riseX + riseY * riseY > steep) {
      [x, y, vx, vy] = [fromX, fromY, 0, 0];
      [ground, riseX, riseY] = [fromGround, fromRiseX, fromRiseY];
    }
  }

  const top = highestTop(level, x, y, settings.capsuleRadius, above);
  const [floor, riseSquared] = [max(top, ground), riseX * riseX + riseY * riseY];
  const slippery = ground > top && riseSquared > steep && !inDitch;
  if (!falling) {
    if (floor >= z - settings.maxStepHeight && !slippery) return [x, y, fround(floor), vx, vy, 0];
    return [x, y, fround(max(z, floor)), vx, vy, BARELY_FALLING];
  }

  const newVz = max(vz + settings.gravityZ * dt, -TERMINAL_SPEED);
  [z, vz] = [z + (vz + newVz) * 0.5 * dt, newVz];
  if (z <= floor) {
    z = floor;
    if (!slippery) return [x, y, fround(z), vx, vy, 0];
    const into = min(vz - vx * riseX - vy * riseY, 0) / (1 + riseSquared);
    [vx, vy, vz] = [vx + riseX * into, vy + riseY * into, vz - into];
  }
  return [x, y, fround(z), vx, vy, fround(vz) !== 0 ? vz : BARELY_FALLING];
}

/** Move along the ground plane, sliding on whatever is met. `start` is [x, y, vx, vy]. */
function slide(level, settings, start, dt, above) {
  const { capsuleRadius: radius, halfExtent } = settings;
  let [x, y, vx, vy] = start;
  for (let slides = 0; ; slides++) {
    if (slides === MAX_SLIDES || (slides > 0 && vx * start[2] + vy * start[3] <= NO_HEADWAY)) {
      vx = vy = 0; // wedged, or turned back: a corner
      break;
    }
    const [segment, share] = firstHit(level, x, y, vx * dt, vy * dt, radius + SKIN, above);
    [x, y, dt] = [x + vx * dt * share, y + vy * dt * share, dt * (1 - share)];
    if (segment < 0) break;
    const [nx, ny] = awayFrom(level, segment, x, y);
    const into = (vx * nx + vy * ny) / (nx * nx + ny * ny);
    [vx, vy] = [vx - nx * into, vy - ny * into];
  }

  const atEdge = abs(x) > halfExtent || abs(y) > halfExtent;
  [x, y, vx, vy] = withinWorld(settings, x, y, vx, vy);
  [x, y] = [fround(x), fround(y)];

  // The edge may have pressed it into a wall, or through one.
  const [x0, y0] = start;
  if (atEdge && firstHit(level, x0, y0, x - x0, y - y0, radius, above)[0] >= 0) {
    return [x0, y0, 0, 0];
  }

  // Rounding can creep into the skin, step by step. Push back out, and never go deeper than it.
  const [segment, squared] = nearestWall(level, x, y, above, radius + SKIN / 2);
  if (segment >= 0 && squared > 0) {
    const [nx, ny] = awayFrom(level, segment, x, y);
    const push = (radius + SKIN) / sqrt(squared) - 1;
    [x, y] = [fround(x + nx * push), fround(y + ny * push)];
  }
  if (segment >= 0 && nearestWall(level, x, y, above, radius)[0] >= 0) {
    return [start[0], start[1], 0, 0];
  }
  return [x, y, vx, vy];
}
