// Questions about a level at one place: systems/physics/probes.py, operation for operation.

const { abs, floor, sqrt } = Math;

export const SEGMENT = 5; // numbers in each
export const [AX, AY, BX, BY, TOP] = [0, 1, 2, 3, 4];
const [SEGMENTS, SOLIDS] = [0, 1]; // a cell's two lists
const APPROACH = -1e-7; // UU; a move must go at least this far into a wall to hit it

// As in Python: unlike Math's, these keep the first of two zeros, whatever its sign.
export const min = (a, b) => (b < a ? b : a);
export const max = (a, b) => (b > a ? b : a);

/** The height, bilinear between samples, and its rise for each UU of x and of y. */
export function groundAt({ ground, flatZ }, x, y) {
  if (!ground) return [flatZ, 0, 0];
  const { columns, rows, heights, spacing } = ground;
  const [freeU, freeV] = [(x - ground.x) / spacing, (y - ground.y) / spacing];
  const [u, v] = [min(max(freeU, 0), columns - 1), min(max(freeV, 0), rows - 1)];
  const [i, j] = [min(floor(u), columns - 2), min(floor(v), rows - 2)];
  const at = j * columns + i;
  const [a, b] = [heights[at], heights[at + 1]];
  const [c, d] = [heights[at + columns], heights[at + columns + 1]];
  const [near, far] = [a + (b - a) * (u - i), c + (d - c) * (u - i)];
  const scale = ground.zStep / spacing;
  const riseX = u === freeU ? (b - a + (d - c - (b - a)) * (v - j)) * scale : 0;
  const riseY = v === freeV ? (far - near) * scale : 0;
  return [ground.z + (near + (far - near) * (v - j)) * ground.zStep, riseX, riseY];
}

/** Whether a segment, solid or triangle belongs to a door that is open. */
export function isOpenDoor({ doors }, doorsOfParts, part) {
  return doorsOfParts.length > 0 && doors.open[doorsOfParts[part]] !== 0;
}

/** Visits what one of the lists holds within `reach`, but for open doors. There may be repeats. */
function forEachNear(level, list, x, y, reach, visit) {
  const { grid, doors } = level;
  const doorsOfParts = list === SOLIDS ? doors.ofSolids : doors.ofSegments;
  const { width, height, cells, items } = grid;
  const cellAt = (offset, count) => floor(min(max(offset / grid.cell, 0), count - 1));
  const [left, right] = [cellAt(x - grid.x - reach, width), cellAt(x - grid.x + reach, width)];
  const [first, last] = [cellAt(y - grid.y - reach, height), cellAt(y - grid.y + reach, height)];
  for (let line = first; line <= last; line++) {
    for (let cell = line * width + left; cell <= line * width + right; cell++) {
      const end = cells[2 * cell + list + 1];
      for (let item = cells[2 * cell + list]; item < end; item++) {
        if (!isOpenDoor(level, doorsOfParts, items[item])) visit(items[item]);
      }
    }
  }
}

const topOf = ({ segments }, segment) => segments[SEGMENT * segment + TOP];

/** The vector from a segment's nearest point to (x, y). */
export function awayFrom({ segments: ends }, segment, x, y) {
  const at = SEGMENT * segment;
  const [ex, ey] = [ends[at + BX] - ends[at + AX], ends[at + BY] - ends[at + AY]];
  const [px, py] = [x - ends[at + AX], y - ends[at + AY]];
  const lengthSquared = ex * ex + ey * ey;
  const along = lengthSquared > 0 ? min(max((px * ex + py * ey) / lengthSquared, 0), 1) : 0;
  return [px - ex * along, py - ey * along];
}

/** The nearest segment within `reach` whose top is over `above`, or -1; and its distance^2. */
export function nearestWall(level, x, y, above, reach) {
  let [nearest, least] = [-1, reach * reach];
  forEachNear(level, SEGMENTS, x, y, reach, (segment) => {
    if (!(topOf(level, segment) > above)) return;
    const [dx, dy] = awayFrom(level, segment, x, y);
    const squared = dx * dx + dy * dy;
    if (squared < least || (squared === least && segment < nearest)) {
      [nearest, least] = [segment, squared];
    }
  });
  return [nearest, least];
}

/** The segment that a circle moving by (mx, my) meets first, or -1; and the share moved. */
export function firstHit(level, x, y, mx, my, radius, above) {
  let [hit, share] = [-1, 1];
  forEachNear(level, SEGMENTS, x, y, radius + max(abs(mx), abs(my)), (segment) => {
    if (!(topOf(level, segment) > above)) return;
    const when = meetSegment(level, segment, x, y, mx, my, radius);
    if (when < share || (when === share && segment < hit)) [hit, share] = [segment, when];
  });
  return [hit, share];
}

/** The share of the move at which the circle touches; 1 or more if it does not. */
function meetSegment(level, segment, x, y, mx, my, radius) {
  const [dx, dy] = awayFrom(level, segment, x, y);
  const distance = sqrt(dx * dx + dy * dy);
  // A segment is convex, so whatever is not nearing it now never will.
  if (mx * dx + my * dy >= APPROACH * distance) return 2;
  if (distance <= radius) return 0;
  if (distance - radius > abs(mx) + abs(my)) return 2;

  const [ends, at] = [level.segments, SEGMENT * segment];
  const [px, py] = [x - ends[at + AX], y - ends[at + AY]];
  const [ex, ey] = [ends[at + BX] - ends[at + AX], ends[at + BY] - ends[at + AY]];
  const when = min(meetPoint(px, py, mx, my, radius), meetPoint(px - ex, py - ey, mx, my, radius));
  const length = sqrt(ex * ex + ey * ey);
  const [side, closing] = [px * ey - py * ex, mx * ey - my * ex]; // both times the length
  if (side * closing < 0 && abs(side) >= radius * length) {
    const onLine = (abs(side) - radius * length) / abs(closing);
    const along = (px + mx * onLine) * ex + (py + my * onLine) * ey;
    if (along >= 0 && along <= ex * ex + ey * ey) return min(when, onLine);
  }
  return when;
}

function meetPoint(px, py, mx, my, radius) {
  const [a, b, c] = [mx * mx + my * my, px * mx + py * my, px * px + py * py - radius * radius];
  if (b >= 0 || b * b - a * c < 0) return 2;
  return max((-b - sqrt(b * b - a * c)) / a, 0);
}

/** The highest top, at or under `upTo`, that a circle overlaps; minus infinity if none. */
export function highestTop(level, x, y, radius, upTo) {
  let highest = -Infinity;
  forEachNear(level, SEGMENTS, x, y, radius, (segment) => {
    const top = topOf(level, segment);
    if (!(highest < top && top <= upTo)) return;
    const [dx, dy] = awayFrom(level, segment, x, y);
    if (dx * dx + dy * dy < radius * radius) highest = top;
  });
  forEachNear(level, SOLIDS, x, y, radius, (number) => {
    const solid = level.solids[number];
    if (highest < solid.top && solid.top <= upTo && isInside(level, solid, x, y)) {
      highest = solid.top;
    }
  });
  return highest;
}

/** By the even-odd rule. */
function isInside({ segments: ends }, { first, count }, x, y) {
  let inside = false;
  for (let at = SEGMENT * first; at < SEGMENT * (first + count); at += SEGMENT) {
    const [ax, ay, bx, by] = [ends[at + AX], ends[at + AY], ends[at + BX], ends[at + BY]];
    if (ay > y !== by > y && x < ax + ((bx - ax) * (y - ay)) / (by - ay)) inside = !inside;
  }
  return inside;
}
