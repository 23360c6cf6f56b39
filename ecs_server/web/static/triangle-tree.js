// Triangles in a tree of boxes, for casting rays at them and finding those in view.

import { isBoxInside, unit } from "./vectors.js";

const LEAF = 8; // triangles
const CELLS = 1023; // along each axis of the curve that orders them
const INDEX_SPAN = 2 ** 23; // a sort key is a 30-bit place on that curve, then an index
const EDGE_SLACK = 1e-6; // so that no ray slips between two neighbours
const [FIRST, END, SECOND_CHILD] = [0, 1, 2];

export class TriangleTree {
  /** Nine numbers for each triangle, and three of sRGB. Neighbours are stored together. */
  corners;
  colours;
  count;
  #nodes = []; // three numbers each. The first child follows its parent, and a leaf's second is 0.
  #boxes; // six numbers for each node: the lowest corner, then the highest

  constructor({ corners, colours }) {
    this.count = corners.length / 9;
    const keys = sortedKeys(corners);
    const places = new Uint32Array(this.count);
    [this.corners, this.colours] = [corners.slice(), colours.slice()];
    for (let to = 0; to < this.count; to++) {
      places[to] = keys[to] / INDEX_SPAN;
      const from = keys[to] - places[to] * INDEX_SPAN;
      for (let at = 0; at < 9; at++) this.corners[9 * to + at] = corners[9 * from + at];
      for (let at = 0; at < 3; at++) this.colours[3 * to + at] = colours[3 * from + at];
    }
    this.#split(places, 0, this.count);
    this.#nodes = Uint32Array.from(this.#nodes);
    this.#boxes = this.#measure();
  }

  /** The lowest corner, then the highest. */
  get box() {
    return this.#boxes.subarray(0, 6);
  }

  /** Calls `visit(first, end)` for runs that hold all triangles inside the planes, and more. */
  forEachRun(planes, leastRun, visit) {
    const [nodes, waiting] = [this.#nodes, [0]];
    let [first, end] = [0, 0];
    while (waiting.length) {
      const node = waiting.pop();
      if (!isBoxInside(planes, this.#boxes, 6 * node)) continue;
      const [from, to, second] = [nodes[3 * node], nodes[3 * node + 1], nodes[3 * node + 2]];
      if (second && to - from > leastRun) {
        waiting.push(second, node + 1);
        continue;
      }
      if (from > end) {
        if (end > first) visit(first, end);
        first = from;
      }
      end = to;
    }
    if (end > first) visit(first, end);
  }

  /** The nearest hit within `reach`, as `{ distance, normal }`, or null. */
  cast(origin, direction, reach) {
    const [nodes, waiting] = [this.#nodes, this.count ? [0] : []];
    const inverse = direction.map((part) => 1 / (part || 1e-30));
    let nearest = -1;
    while (waiting.length) {
      const node = waiting.pop();
      if (!crossesBox(origin, inverse, reach, this.#boxes, 6 * node)) continue;
      if (nodes[3 * node + SECOND_CHILD]) {
        waiting.push(nodes[3 * node + SECOND_CHILD], node + 1);
        continue;
      }
      for (let each = nodes[3 * node + FIRST]; each < nodes[3 * node + END]; each++) {
        const distance = distanceTo(origin, direction, this.corners, 9 * each);
        if (distance >= 0 && distance < reach) [reach, nearest] = [distance, each];
      }
    }
    if (nearest < 0) return null;
    return { distance: reach, normal: unit(areaNormal(this.corners, 9 * nearest)) };
  }

  #split(places, first, end) {
    const at = this.#nodes.length;
    this.#nodes.push(first, end, 0);
    if (end - first <= LEAF) return;
    const middle = splitPoint(places, first, end);
    this.#split(places, first, middle);
    this.#nodes[at + SECOND_CHILD] = this.#nodes.length / 3;
    this.#split(places, middle, end);
  }

  #measure() {
    const [nodes, corners] = [this.#nodes, this.corners];
    const boxes = new Float32Array(2 * nodes.length);
    for (let node = nodes.length / 3 - 1; node >= 0; node--) {
      const second = nodes[3 * node + SECOND_CHILD];
      for (let axis = 0; axis < 3; axis++) {
        let low = Infinity;
        let high = -Infinity;
        if (second) {
          low = Math.min(boxes[6 * node + 6 + axis], boxes[6 * second + axis]);
          high = Math.max(boxes[6 * node + 9 + axis], boxes[6 * second + 3 + axis]);
        } else {
          for (let at = 9 * nodes[3 * node] + axis; at < 9 * nodes[3 * node + END]; at += 3) {
            low = Math.min(low, corners[at]);
            high = Math.max(high, corners[at]);
          }
        }
        boxes[6 * node + axis] = low;
        boxes[6 * node + 3 + axis] = high;
      }
    }
    return boxes;
  }
}

/** Square to the triangle at `at`, and twice as long as its area. */
export function areaNormal(corners, at) {
  const ux = corners[at + 3] - corners[at];
  const uy = corners[at + 4] - corners[at + 1];
  const uz = corners[at + 5] - corners[at + 2];
  const vx = corners[at + 6] - corners[at];
  const vy = corners[at + 7] - corners[at + 1];
  const vz = corners[at + 8] - corners[at + 2];
  return [uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx];
}

/** In the order of a Morton curve through the triangles' middles. */
function sortedKeys(corners) {
  const low = [Infinity, Infinity, Infinity];
  let side = 1;
  for (let at = 0; at < corners.length; at++) low[at % 3] = Math.min(low[at % 3], corners[at]);
  for (let at = 0; at < corners.length; at++) side = Math.max(side, corners[at] - low[at % 3]);
  const keys = new Float64Array(corners.length / 9);
  for (let each = 0; each < keys.length; each++) {
    let place = 0;
    for (let axis = 0, at = 9 * each; axis < 3; axis++, at++) {
      const middle = (corners[at] + corners[at + 3] + corners[at + 6]) / 3;
      place |= spread(((middle - low[axis]) / side) * CELLS) << axis;
    }
    keys[each] = place * INDEX_SPAN + each;
  }
  return keys.sort();
}

/** Puts two zeros between each of ten bits. */
function spread(bits) {
  bits = (bits | (bits << 16)) & 0x030000ff;
  bits = (bits | (bits << 8)) & 0x0300f00f;
  bits = (bits | (bits << 4)) & 0x030c30c3;
  return (bits | (bits << 2)) & 0x09249249;
}

/** Where the highest bit that differs among these places changes, or else their middle. */
function splitPoint(places, first, end) {
  const differing = places[first] ^ places[end - 1];
  if (!differing) return (first + end) >> 1;
  const bit = 1 << (31 - Math.clz32(differing));
  while (end - first > 1) {
    const middle = (first + end) >> 1;
    if (places[middle] & bit) end = middle;
    else first = middle;
  }
  return end;
}

function crossesBox(origin, inverse, reach, boxes, at) {
  let entry = 0;
  for (let axis = 0; axis < 3; axis++) {
    const low = (boxes[at + axis] - 0.01 - origin[axis]) * inverse[axis];
    const high = (boxes[at + 3 + axis] + 0.01 - origin[axis]) * inverse[axis];
    entry = Math.max(entry, Math.min(low, high));
    reach = Math.min(reach, Math.max(low, high));
  }
  return entry <= reach;
}

/** How far along the ray the triangle is, from either side. Negative or NaN for a miss. */
function distanceTo(origin, direction, corners, at) {
  const normal = areaNormal(corners, at);
  const x = corners[at] - origin[0];
  const y = corners[at + 1] - origin[1];
  const z = corners[at + 2] - origin[2];
  const facing = normal[0] * direction[0] + normal[1] * direction[1] + normal[2] * direction[2];
  const sideX = (y * direction[2] - z * direction[1]) / facing;
  const sideY = (z * direction[0] - x * direction[2]) / facing;
  const sideZ = (x * direction[1] - y * direction[0]) / facing;
  const weigh = (corner) =>
    sideX * (corners[at + corner] - corners[at]) +
    sideY * (corners[at + corner + 1] - corners[at + 1]) +
    sideZ * (corners[at + corner + 2] - corners[at + 2]);
  const [u, v] = [weigh(6), -weigh(3)];
  const isInside = u >= -EDGE_SLACK && v >= -EDGE_SLACK && u + v <= 1 + EDGE_SLACK;
  return isInside ? (normal[0] * x + normal[1] * y + normal[2] * z) / facing : -1;
}
