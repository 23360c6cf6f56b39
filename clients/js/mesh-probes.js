// A capsule's floor and overlaps: systems/physics/mesh_probes.py, operation for operation.

import { SKIN, heightOf } from "./body.js";
import { groundAt, isOpenDoor, max, min } from "./probes.js";
import { BOX, HIGH_Z, LOW_Z, NO_REST, TRIANGLE, awayFromEdge, corner, dot } from "./triangles.js";
import { isBeside, isOver, normalOf, point, restOnEdge } from "./triangles.js";

const { abs, floor, sqrt } = Math;

export const TOLERANCE = 0.125; // UU; how far the skin may be pressed in

/** The least z of the normal of a floor that can be walked on. */
export function walkableUp({ walkableSlope }) {
  return 1 / sqrt(1 + walkableSlope * walkableSlope);
}

/** The grid cells within `reach` of a point: first and last column, first and last row. */
function cellsNear(grid, x, y, reach) {
  const scale = 1 / grid.cell;
  return {
    left: cellAt((x - grid.x - reach) * scale, grid.width),
    right: cellAt((x - grid.x + reach) * scale, grid.width),
    first: cellAt((y - grid.y - reach) * scale, grid.height),
    last: cellAt((y - grid.y + reach) * scale, grid.height),
  };
}

const cellAt = (offset, count) => (offset > 0 ? floor(min(offset, count - 1)) : 0);

/** Lower the capsule at (x, y) onto the ground and the triangles that the search accepts. */
export function findFloor(level, body, x, y, { lowest, highest, leastUp, stepTop }) {
  const { triangles, boxes, meshGrid: grid } = level;
  const radius = body.capsuleRadius + SKIN;
  const leastWalkable = walkableUp(body);
  const reach = radius - TOLERANCE;
  const top = max(highest, stepTop);
  const found = { z: -Infinity, walkableZ: -Infinity, contactZ: -Infinity, clearBelow: Infinity };
  const [ground, riseX, riseY] = groundAt(level, x, y);
  if (ground >= lowest) {
    const gentle = riseX * riseX + riseY * riseY <= body.walkableSlope * body.walkableSlope;
    if (gentle && ground <= top) found.z = found.walkableZ = found.contactZ = ground;
    else found.clearBelow = -Infinity;
  }

  const { left, right, first, last } = cellsNear(grid, x, y, radius);
  for (let line = first; line <= last; line++) {
    const end = grid.cells[line * grid.width + right + 1];
    for (let item = grid.cells[line * grid.width + left]; item < end; item++) {
      const number = grid.items[item];
      const box = BOX * number;
      const high = boxes[box + HIGH_Z];
      if (high < lowest || high <= found.walkableZ || isBeside(boxes, box, x, y, reach)) continue;
      if (isOpenDoor(level, level.doors.ofTriangles, number)) continue;
      const low = boxes[box + LOW_Z];
      if (low > top + radius) {
        found.clearBelow = min(found.clearBelow, low);
        continue;
      }
      const a = corner(triangles, TRIANGLE * number, x, y);
      const b = corner(triangles, TRIANGLE * number + 3, x, y);
      const c = corner(triangles, TRIANGLE * number + 6, x, y);
      const normal = normalOf(a, b, c);
      const walkable = abs(normal.z) >= leastWalkable;
      if (!walkable && high > stepTop) {
        found.clearBelow = min(found.clearBelow, low);
        continue;
      }
      const { feet, contact } = restOn(a, b, c, normal, radius, max(found.walkableZ, lowest));
      if (feet < lowest || feet <= found.walkableZ) continue;
      const gentle = feet <= highest && contact - feet <= radius * (1 - leastUp);
      if (gentle || contact <= stepTop) {
        found.z = max(found.z, feet);
        if (walkable) [found.walkableZ, found.contactZ] = [feet, contact];
      } else {
        found.clearBelow = min(found.clearBelow, low);
      }
    }
  }
  return found;
}

/** The z of the feet on a triangle, and of the contact. It may give up under `lowest`. */
function restOn(a, b, c, normal, radius, lowest) {
  const up = abs(normal.z);
  if (up > 1e-6) {
    const feet = a.z + (normal.x * a.x + normal.y * a.y) / normal.z + (radius / up - radius);
    if (feet < lowest) return NO_REST;
    if (up > 0.125 && isOver(a, b, c, normal, feet + radius)) {
      return { feet, contact: feet + (radius - radius * up) };
    }
  }
  const reach = radius - TOLERANCE;
  let best = higher(NO_REST, restOnEdge(a, b, radius, reach));
  best = higher(best, restOnEdge(b, c, radius, reach));
  return higher(best, restOnEdge(c, a, radius, reach));
}

const higher = (best, other) => (other.feet > best.feet ? other : best);

/** The shortest vector to the axis from whatever is deepest in the capsule, or null. */
export function findOverlap(level, body, x, y, z, tolerance) {
  const { triangles, boxes, meshGrid: grid } = level;
  const radius = body.capsuleRadius + SKIN;
  const reach = radius - tolerance;
  const top = z + heightOf(body);
  const [low, high] = [z + radius, top - radius]; // the ends of the axis
  let [least, away] = [reach * reach, null];
  const [ground, riseX, riseY] = groundAt(level, x, y);
  if (ground > z) {
    const up = 1 / sqrt(1 + riseX * riseX + riseY * riseY);
    const distance = max(radius - (ground - z) * up, TOLERANCE);
    if (distance < reach) {
      const rise = up * distance;
      [least, away] = [distance * distance, point(-riseX * rise, -riseY * rise, rise)];
    }
  }

  const { left, right, first, last } = cellsNear(grid, x, y, radius);
  for (let line = first; line <= last; line++) {
    const end = grid.cells[line * grid.width + right + 1];
    for (let item = grid.cells[line * grid.width + left]; item < end; item++) {
      const number = grid.items[item];
      const box = BOX * number;
      if (boxes[box + HIGH_Z] <= z || boxes[box + LOW_Z] >= top) continue;
      if (isBeside(boxes, box, x, y, reach)) continue;
      if (isOpenDoor(level, level.doors.ofTriangles, number)) continue;
      const a = corner(triangles, TRIANGLE * number, x, y);
      const b = corner(triangles, TRIANGLE * number + 3, x, y);
      const c = corner(triangles, TRIANGLE * number + 6, x, y);
      const normal = normalOf(a, b, c);
      const aside = normal.x * a.x + normal.y * a.y;
      const nearest = min(max(normal.z !== 0 ? a.z + aside / normal.z : a.z, low), high);
      const distance = normal.z * (nearest - a.z) - aside;
      if (distance * distance >= least) continue;
      if (isOver(a, b, c, normal, nearest)) {
        least = distance * distance;
        away = point(normal.x * distance, normal.y * distance, normal.z * distance);
        continue;
      }
      const corners = [a, b, c, a];
      for (let edge = 0; edge < 3; edge++) {
        const fromEdge = awayFromEdge(corners[edge], corners[edge + 1], low, high);
        if (dot(fromEdge, fromEdge) < least) [least, away] = [dot(fromEdge, fromEdge), fromEdge];
      }
    }
  }
  return least < reach * reach ? away : null;
}
