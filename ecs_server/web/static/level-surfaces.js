// All that can be seen of a level, as trees of triangles, with its doors as they now stand.

import { byDoor } from "./level-triangles.js";
import { TriangleTree } from "./triangle-tree.js";
import { DOWN, UP, along, apart, axesOf, minus, scaled, unit } from "./vectors.js";

const FLOOR_PROBE = 40; // UU over the feet, since art may lie a little above what is walked on
const OUTWARDS = [UP, ...[0, 90, 180, 270].map((yaw) => axesOf(yaw, -10).forward)];
const DEEPEST_DROP = 5000; // UU

export class Surfaces {
  /** The trees that block the view, those without the endless ground, and those of open doors. */
  solid;
  own;
  open = [];
  /** Around the level itself, without its endless ground: the lowest corner, then the highest. */
  box = null;
  /** Nothing above this z is seen or hit. */
  cut = Infinity;
  #fixed;
  #surround;
  #doors;
  #opened = null;

  /** `triangles` may belong to doors. `ground` and `surround` are more, which may be missing. */
  constructor({ triangles, ground, surround }) {
    const treesOf = (...parts) => parts.filter((part) => part?.corners.length).map(treeOf);
    const own = treesOf(
      byDoor(triangles, (door) => !door),
      ground,
    );
    [this.#fixed, this.#surround] = [own, treesOf(surround)];
    this.#doors = byDoor(triangles, Boolean);
    const all = [...own, ...treesOf(this.#doors)];
    if (!all.length) return;
    const extreme = (at) => (at < 3 ? Math.min : Math.max)(...all.map(({ box }) => box[at]));
    this.box = [0, 1, 2, 3, 4, 5].map(extreme);
  }

  /** `opened` is a Set of door numbers, and is replaced when they change. */
  arrange(opened, cut = Infinity) {
    this.cut = cut;
    if (opened === this.#opened) return this;
    this.#opened = opened;
    const [open, closed] = [true, false].map((state) => {
      const part = byDoor(this.#doors, (door) => opened.has(door) === state);
      return part.corners.length ? [treeOf(part)] : [];
    });
    [this.open, this.own] = [open, [...this.#fixed, ...closed]];
    this.solid = [...this.own, ...this.#surround];
    return this;
  }

  /** The nearest hit within `reach`, as `{ distance, normal }`, or null. */
  cast(origin, direction, reach = Infinity) {
    const toCut = (this.cut - origin[2]) / direction[2];
    const isAbove = origin[2] > this.cut;
    if (isAbove && !(direction[2] < 0)) return null;
    if (direction[2] > 0) reach = Math.min(reach, toCut);
    const skipped = isAbove ? toCut : 0;
    const start = along(origin, direction, skipped);
    let hit = null;
    for (const tree of this.solid) {
      hit = tree.cast(start, direction, hit?.distance ?? reach - skipped) ?? hit;
    }
    return hit && { distance: skipped + hit.distance, normal: hit.normal };
  }

  /** The z of the highest fixed surface from `high` down to `low`, whatever the cut; or null. */
  heightAt(x, y, low, high) {
    let reach = high - low;
    for (const tree of this.#fixed) reach = tree.cast([x, y, high], DOWN, reach)?.distance ?? reach;
    return reach < high - low ? high - reach : null;
  }

  /** Whether fixed surfaces are over this point and all around it, whatever the cut. */
  encloses(point) {
    return OUTWARDS.every((way) => this.#fixed.some((tree) => tree.cast(point, way, Infinity)));
  }

  isClear(from, to) {
    return !this.cast(from, unit(minus(to, from)), apart(from, to));
  }

  /** The floor under someone's feet, as `{ z, normal }` with the normal upwards, or null. */
  floorUnder(x, y, z) {
    const hit = this.cast([x, y, z + FLOOR_PROBE], DOWN, DEEPEST_DROP);
    if (!hit) return null;
    const normal = scaled(hit.normal, Math.sign(hit.normal[2]));
    return { z: z + FLOOR_PROBE - hit.distance, normal };
  }
}

function treeOf(triangles) {
  return new TriangleTree(triangles);
}
