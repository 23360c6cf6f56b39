// The navigation's rectangles as triangles. One on a slope is cut into tiles that lie on the floor.

import { clamp } from "./numbers.js";
import { TriangleTree } from "./triangle-tree.js";

const AREA = 6; // numbers in each: x0, y0, x1, y1, the lowest z and the highest
const FLAT = 4; // UU between those two
const LEAST_TILE = 60; // UU
const MOST_TILES = 60000; // beyond one for each rectangle
const PROBE = 50; // UU beyond a rectangle's heights, in which its floor is looked for

const trees = new WeakMap(); // by the areas

export function walkableTree(areas, shown, halfExtent) {
  if (trees.get(areas)?.shown !== shown) {
    const surfaces = shown.isMesh && shown.surfaces(halfExtent);
    const floorAt = (x, y, low, high) =>
      surfaces ? surfaces.heightAt(x, y, low - PROBE, high + PROBE) : shown.groundAt(x, y);
    const corners = tiled(areas, floorAt);
    const tree = new TriangleTree({ corners, colours: new Uint8Array(corners.length / 3) });
    trees.set(areas, { shown, tree });
  }
  return trees.get(areas).tree;
}

function tiled(areas, floorAt) {
  const tile = tileSide(areas);
  const corners = [];
  for (let at = 0; at < areas.length; at += AREA) {
    const [left, top, right, bottom, low, high] = areas.subarray(at, at + AREA);
    const isFlat = high - low <= FLAT;
    const [xs, ys] = [
      [left, right],
      [top, bottom],
    ].map(([from, to]) => {
      const count = isFlat ? 1 : clamp(Math.round((to - from) / tile), 1, 256);
      return Array.from({ length: count + 1 }, (_, step) => from + ((to - from) * step) / count);
    });
    const zAt = (x, y) => (isFlat ? high : clamp(floorAt(x, y, low, high) ?? low, low, high));
    const rows = ys.map((y) => xs.map((x) => [x, y, zAt(x, y)]));
    for (let row = 1; row < ys.length; row++) {
      for (let column = 1; column < xs.length; column++) {
        const [a, b] = [rows[row - 1][column - 1], rows[row - 1][column]];
        const [c, d] = [rows[row][column], rows[row][column - 1]];
        corners.push(...a, ...b, ...c, ...a, ...c, ...d);
      }
    }
  }
  return Float32Array.from(corners);
}

function tileSide(areas) {
  let sloping = 0;
  for (let at = 0; at < areas.length; at += AREA) {
    const [left, top, right, bottom, low, high] = areas.subarray(at, at + AREA);
    if (high - low > FLAT) sloping += (right - left) * (bottom - top);
  }
  return Math.max(Math.sqrt(sloping / MOST_TILES), LEAST_TILE);
}
