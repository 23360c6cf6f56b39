// Each part of a level as `{ corners, colours, doors }`.
// These hold nine numbers, three and one for each triangle.

import { shapesOf } from "./level-walls.js";
import { channelsOf, palette } from "./palette.js";
import { areaNormal } from "./triangle-tree.js";

const FULL_WALL = 320; // UU over the ground, at which a wall with no top is drawn to end
const FOOTING = 150; // UU that a wall goes into a heightmap, which may dip between its corners
const PLAIN_FLOOR = [122, 132, 146];
const PLAIN_WALL = [178, 168, 152];
const GRASS = [98, 128, 92];
const ROCK = [128, 122, 114];
const DOOR = channelsOf(palette.door);

class TriangleList {
  #corners = [];
  #colours = [];
  #doors = [];

  addQuad([a, b, c, d], colour, door = 0) {
    this.#corners.push(...a, ...b, ...c, ...a, ...c, ...d);
    this.#colours.push(...colour, ...colour);
    this.#doors.push(door, door);
  }

  get triangles() {
    const [corners, colours] = [Float32Array.from(this.#corners), Uint8Array.from(this.#colours)];
    return { corners, colours, doors: Uint16Array.from(this.#doors) };
  }
}

/** Triangles that came with no colours get one for floors, one for walls and one for doors. */
export function tinted({ corners, colours, doors }) {
  doors ??= new Uint16Array(corners.length / 9);
  if (colours) return { corners, colours, doors };
  colours = coloursBySlope(corners, PLAIN_WALL, PLAIN_FLOOR);
  doors.forEach((door, at) => door && colours.set(DOOR, 3 * at));
  return { corners, colours, doors };
}

/** Those for whose door number `isWanted` is true. */
export function byDoor(triangles, isWanted) {
  const { corners, colours, doors } = triangles;
  if (doors.every(isWanted)) return triangles;
  const rows = Uint32Array.from(doors.keys()).filter((row) => isWanted(doors[row]));
  const pick = (values, width) => {
    const picked = new values.constructor(rows.length * width);
    for (let to = 0; to < rows.length; to++) {
      for (let at = 0; at < width; at++) picked[to * width + at] = values[rows[to] * width + at];
    }
    return picked;
  };
  return { corners: pick(corners, 9), colours: pick(colours, 3), doors: pick(doors, 1) };
}

export function planeTriangles(halfExtent) {
  const list = new TriangleList();
  const [low, high] = [-halfExtent, halfExtent];
  // One quad as wide as the world would lose too much precision near the camera.
  const steps = [high / 64, high / 8, high].flatMap((step) => [-step, step]).sort((a, b) => a - b);
  steps.reduce((top, bottom) => {
    steps.reduce((left, right) => {
      const outline = [
        [left, top],
        [right, top],
        [right, bottom],
        [left, bottom],
      ];
      list.addQuad(
        outline.map(([x, y]) => [x, y, 0]),
        PLAIN_FLOOR,
      );
      return right;
    }, low);
    return bottom;
  }, low);
  return list.triangles;
}

export function groundTriangles(ground) {
  const { columns, rows } = ground;
  const [xs, ys] = placesOf(ground);
  const corners = new Float32Array(18 * (columns - 1) * (rows - 1));
  let at = 0;
  const add = (column, row) => {
    corners[at++] = xs[column];
    corners[at++] = ys[row];
    corners[at++] = heightOf(ground, column, row);
  };
  for (let row = 0; row < rows - 1; row++) {
    for (let column = 0; column < columns - 1; column++) {
      add(column, row);
      add(column + 1, row);
      add(column + 1, row + 1);
      add(column, row);
      add(column + 1, row + 1);
      add(column, row + 1);
    }
  }
  return { corners, colours: coloursBySlope(corners, ROCK, GRASS) };
}

/** The ground from a heightmap's edge to the world's, where the nearest sample holds. */
export function surroundTriangles(ground, halfExtent) {
  const [xs, ys] = placesOf(ground).map((places) => [
    Math.min(places[0], -halfExtent),
    ...places,
    Math.max(places.at(-1), halfExtent),
  ]);
  const sample = (at, count) => Math.min(Math.max(at - 1, 0), count - 1);
  const corner = (i, j) => {
    return [xs[i], ys[j], heightOf(ground, sample(i, ground.columns), sample(j, ground.rows))];
  };
  const list = new TriangleList();
  for (let j = 0; j <= ground.rows; j++) {
    const step = j === 0 || j === ground.rows ? 1 : ground.columns;
    for (let i = 0; i <= ground.columns; i += step) {
      list.addQuad([corner(i, j), corner(i + 1, j), corner(i + 1, j + 1), corner(i, j + 1)], GRASS);
    }
  }
  return list.triangles;
}

export function wallTriangles(level, segmentDoors) {
  const list = new TriangleList();
  const [full, low] = [palette.wall, palette.ledge].map(channelsOf);
  for (const { points, isSolid, top, door } of shapesOf(level, segmentDoors)) {
    const grounds = points.map((point) => level.groundAt(...point));
    const extreme = (pick) => grounds.reduce((a, b) => pick(a, b));
    const bottom = extreme(Math.min) - (level.ground ? FOOTING : 0);
    const z = top === Infinity ? extreme(Math.max) + FULL_WALL : top;
    const colour = door ? DOOR : top === Infinity ? full : low;
    points.reduce((from, to) => {
      list.addQuad(
        [
          [...from, bottom],
          [...to, bottom],
          [...to, z],
          [...from, z],
        ],
        colour,
        door,
      );
      return to;
    });
    if (!isSolid) continue;
    for (const quad of trapezoidsOf(points))
      list.addQuad(
        quad.map((at) => [...at, z]),
        colour,
        door,
      );
  }
  return list.triangles;
}

/** Fills a closed outline, concave or not, with strips between the heights of its corners. */
function* trapezoidsOf(points) {
  const edges = points.slice(1).map((to, at) => [points[at], to].sort((a, b) => a[1] - b[1]));
  edges.sort(([a], [b]) => b[1] - a[1]);
  const ys = [...new Set(points.map(([, y]) => y))].sort((a, b) => a - b);
  const xAt = ([[ax, ay], [bx, by]], y) => ax + ((bx - ax) * (y - ay)) / (by - ay);
  let crossing = [];
  for (let at = 0; at + 1 < ys.length; at++) {
    const [top, bottom] = [ys[at], ys[at + 1]];
    while (edges.at(-1)?.[0][1] <= top) crossing.push(edges.pop());
    crossing = crossing.filter(([, [, y]]) => y > top);
    const sides = crossing.map((edge) => [xAt(edge, top), xAt(edge, bottom)]);
    sides.sort((a, b) => a[0] + a[1] - b[0] - b[1]);
    for (let side = 0; side + 1 < sides.length; side += 2) {
      const [left, right] = [sides[side], sides[side + 1]];
      yield [
        [left[0], top],
        [right[0], top],
        [right[1], bottom],
        [left[1], bottom],
      ];
    }
  }
}

function placesOf({ x, y, spacing, columns, rows }) {
  const from = (start, length) => Array.from({ length }, (_, at) => start + at * spacing);
  return [from(x, columns), from(y, rows)];
}

function heightOf({ z, zStep, heights, columns }, column, row) {
  return z + heights[row * columns + column] * zStep;
}

function coloursBySlope(corners, steep, flat) {
  const colours = new Uint8Array(corners.length / 3);
  for (let each = 0; 9 * each < corners.length; each++) {
    const [x, y, z] = areaNormal(corners, 9 * each);
    const upright = Math.abs(z) / Math.sqrt(x * x + y * y + z * z);
    const share = Math.min(Math.max((upright - 0.6) / 0.3, 0), 1);
    for (let at = 0; at < 3; at++)
      colours[3 * each + at] = steep[at] + (flat[at] - steep[at]) * share;
  }
  return colours;
}
