// An upright capsule against one triangle: systems/physics/triangles.py, operation for operation.
// Corners are measured from the capsule's axis: x and y are 0 on it, and z is the world's.

import { max, min } from "./probes.js";

const { sqrt } = Math;

export const TRIANGLE = 9; // numbers in each
export const [BOX, LOW_Z, HIGH_Z] = [6, 4, 5]; // a box is the least and most of x, y and z

export const point = (x, y, z) => ({ x, y, z });
export const minus = (a, b) => point(a.x - b.x, a.y - b.y, a.z - b.z);
export const dot = (a, b) => a.x * b.x + a.y * b.y + a.z * b.z;
const cross = (a, b) => point(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
const clamp = (value, low, high) => min(max(value, low), high);

/** The corner whose x is `triangles[at]`, measured from an axis at (x, y). */
export function corner(triangles, at, x, y) {
  return point(triangles[at] - x, triangles[at + 1] - y, triangles[at + 2]);
}

/** Each triangle's box, which spares most of them a closer look. */
export function boxesOf(triangles) {
  const boxes = new Float32Array((triangles.length / TRIANGLE) * BOX);
  for (let at = 0, box = 0; at < triangles.length; at += TRIANGLE, box += BOX) {
    for (let axis = 0; axis < 3; axis++) {
      const [a, b, c] = [triangles[at + axis], triangles[at + 3 + axis], triangles[at + 6 + axis]];
      boxes[box + 2 * axis] = min(min(a, b), c);
      boxes[box + 2 * axis + 1] = max(max(a, b), c);
    }
  }
  return boxes;
}

/** Whether the box that starts at `boxes[box]` is further than `reach` from (x, y) in x or y. */
export function isBeside(boxes, box, x, y, reach) {
  if (boxes[box] - x > reach || x - boxes[box + 1] > reach) return true;
  return boxes[box + 2] - y > reach || y - boxes[box + 3] > reach;
}

/** Of length 1, with the corners anticlockwise about it. All 0 if the triangle has no area. */
export function normalOf(a, b, c) {
  const { x, y, z } = cross(minus(b, a), minus(c, a));
  const length = sqrt(x * x + y * y + z * z);
  const scale = length > 1e-12 ? 1 / length : 0;
  return point(x * scale, y * scale, z * scale);
}

/** Whether the axis's point at `z`, moved along the normal, meets the triangle's inside. */
export function isOver(a, b, c, normal, z) {
  a = point(a.x, a.y, a.z - z);
  b = point(b.x, b.y, b.z - z);
  c = point(c.x, c.y, c.z - z);
  return min(min(dot(cross(a, b), normal), dot(cross(b, c), normal)), dot(cross(c, a), normal)) > 0;
}

export const NO_REST = { feet: -Infinity, contact: 0 };

/** Lower a ball along the axis onto an edge: the z of its bottom, and of a contact within reach. */
export function restOnEdge(a, b, radius, reach) {
  const edge = minus(b, a);
  const run = edge.x * edge.x + edge.y * edge.y;
  const aside = a.x * edge.y - a.y * edge.x;
  if (aside * aside >= reach * reach * run) return NO_REST;
  const uphill = edge.z * sqrt((radius * radius * run - aside * aside) / (run + edge.z * edge.z));
  const share = clamp((uphill - (a.x * edge.x + a.y * edge.y)) / run, 0, 1);
  const { x, y, z } = along(a, edge, share);
  const squared = x * x + y * y;
  if (squared >= reach * reach) return NO_REST;
  return { feet: z - (radius - sqrt(radius * radius - squared)), contact: z };
}

/** The shortest vector from an edge to the part of the axis between z = `low` and `high`. */
export function awayFromEdge(a, b, low, high) {
  const edge = minus(b, a);
  const run = edge.x * edge.x + edge.y * edge.y;
  const toward = -(a.x * edge.x + a.y * edge.y);
  const nearest = clamp(a.z + edge.z * (run > 0 ? clamp(toward / run, 0, 1) : 0), low, high);
  const length = run + edge.z * edge.z;
  const share = length > 0 ? clamp((toward + (nearest - a.z) * edge.z) / length, 0, 1) : 0;
  const { x, y, z } = along(a, edge, share);
  return point(-x, -y, clamp(z, low, high) - z);
}

export function along(start, way, times) {
  return point(start.x + way.x * times, start.y + way.y * times, start.z + way.z * times);
}
