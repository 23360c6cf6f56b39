// A level's walls, ground, triangles and doors, from the packed form in level-format.md.

import { findFloor } from "./mesh-probes.js";
import { SEGMENT, TOP, groundAt, highestTop } from "./probes.js";
import { TRIANGLE, boxesOf } from "./triangles.js";
import { ProtocolError, Reader, decodeText } from "./wire.js";

export const HASH_BYTES = 16;
export const PREFIX_BYTES = 8 + HASH_BYTES; // the hash covers all that follows it
const MAGIC = 0x4c534345; // "ECSL"
const [VERSION, MESH_VERSION] = [1, 2];
export const MAX_DOORS = 4096;
const SOLID_BYTES = 12;
const MAX_MAGNITUDE = 1e9; // of any figure, so that walking on it stays finite

const isModest = (figure) => Math.abs(figure) <= MAX_MAGNITUDE;
const isTop = (z) => z === Infinity || isModest(z);

export function hex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** index.d.ts describes each member. */
export class Level {
  constructor(parts) {
    Object.freeze(Object.assign(this, parts));
  }

  static unpack(packed) {
    const parts = readParts(new Reader(packed));
    if (!isSound(parts)) throw new ProtocolError("the packed level contradicts itself");
    return new Level(parts);
  }

  groundAt(x, y) {
    return groundAt(this, x, y)[0];
  }

  floorAt(x, y, radius, upTo) {
    const ground = this.groundAt(x, y);
    if (!this.triangles.length) return Math.max(ground, highestTop(this, x, y, radius, upTo));
    const ball = { capsuleRadius: radius, walkableSlope: MAX_MAGNITUDE };
    const search = { lowest: ground, highest: upTo, leastUp: 0, stepTop: -Infinity };
    return Math.max(ground, findFloor(this, ball, x, y, search).z);
  }
}

const NO_MESH = { triangles: new Float32Array(), boxes: null, meshGrid: null };
const NO_PARTS = new Uint16Array();
const NO_DOORS = Object.freeze({
  names: Object.freeze([]),
  open: new Uint8Array(1),
  ofSegments: NO_PARTS,
  ofSolids: NO_PARTS,
  ofTriangles: NO_PARTS,
});

export const PLANE = new Level({
  hash: "",
  segments: new Float32Array(),
  solids: [],
  grid: { x: 0, y: 0, cell: 1, width: 1, height: 1, cells: new Uint32Array(3), items: [] },
  ground: null,
  flatZ: 0,
  ...NO_MESH,
  doors: NO_DOORS,
});

const several = (length, read) => Array.from({ length }, read);

/** Copied, since a typed array must be aligned. Every JavaScript platform is little-endian. */
function take(body, Type, count) {
  return new Type(new Uint8Array(body.take(count * Type.BYTES_PER_ELEMENT)).buffer);
}

function readParts(body) {
  const [magic, version] = [body.u32(), body.u32()];
  if (magic !== MAGIC || (version !== VERSION && version !== MESH_VERSION)) {
    throw new ProtocolError(`not a packed level of version ${VERSION} or ${MESH_VERSION}`);
  }
  const hash = hex(body.take(HASH_BYTES));
  const counts = several(8, () => body.u32());
  const [lines, shapes, width, height, listed, columns, rows, doorCount] = counts;
  const places = several(8, () => body.f64());
  const [gridX, gridY, cell, x, y, spacing, z, zStep] = places;
  if (!places.every(isModest) || Math.min(width, height, cell, spacing) < 1) {
    throw new ProtocolError("the packed level's grid or ground is out of range");
  }

  const segments = take(body, Float32Array, SEGMENT * lines);
  const table = new Reader(body.take(SOLID_BYTES * shapes));
  const readSolid = () => ({ first: table.u32(), count: table.u32(), top: table.f32() });
  const solids = several(shapes, readSolid);
  const cells = take(body, Uint32Array, 2 * width * height + 1);
  const items = take(body, Uint32Array, listed);
  const heights = take(body, Uint16Array, rows * columns);
  const grid = { x: gridX, y: gridY, cell, width, height, cells, items };
  const ground = rows || columns ? { x, y, spacing, z, zStep, columns, rows, heights } : null;
  const mesh = version === MESH_VERSION ? readMesh(body) : NO_MESH;
  const parts = [lines, shapes, mesh.triangles.length / TRIANGLE];
  const doors = doorCount ? readDoors(body, doorCount, parts) : NO_DOORS;
  return { hash, segments, solids, grid, ground, flatZ: z, ...mesh, doors };
}

function readMesh(body) {
  const [vertices, count, width, height, listed] = several(5, () => body.u32());
  const [x, y, cell] = several(3, () => body.f64());
  const points = take(body, Float32Array, 3 * vertices);
  const corners = take(body, Uint32Array, 3 * count);
  const cells = take(body, Uint32Array, width * height + 1);
  const items = take(body, Uint32Array, listed);
  const isConsistent =
    Math.min(count, width, height, cell) >= 1 &&
    [x, y, cell].every(isModest) &&
    points.every(isModest) &&
    corners.every((vertex) => vertex < vertices) &&
    items.every((triangle) => triangle < count) &&
    cells[0] === 0 &&
    cells.every((start, at) => start <= (cells[at + 1] ?? start)) &&
    cells.at(-1) === listed;
  if (!isConsistent) throw new ProtocolError("the packed level's mesh contradicts itself");
  const triangles = new Float32Array(TRIANGLE * count);
  corners.forEach((vertex, at) => {
    for (let axis = 0; axis < 3; axis++) triangles[3 * at + axis] = points[3 * vertex + axis];
  });
  const meshGrid = { x, y, cell, width, height, cells, items };
  return { triangles, boxes: boxesOf(triangles), meshGrid };
}

/** `parts` counts the level's segments, solids and triangles. */
function readDoors(body, count, parts) {
  const numbers = parts.map((length) => take(body, Uint16Array, length));
  const startsOpen = body.take(count);
  const names = decodeText(body.take(body.u32())).split("\0", MAX_DOORS + 2);
  const isConsistent =
    names.pop() === "" &&
    names.length === count &&
    count <= MAX_DOORS &&
    numbers.every((doors) => doors.every((door) => door <= count));
  if (!isConsistent) throw new ProtocolError("the packed level's doors contradict themselves");
  const open = Uint8Array.from([0, ...startsOpen], Boolean);
  const [ofSegments, ofSolids, ofTriangles] = numbers;
  return Object.freeze({ names: Object.freeze(names), open, ofSegments, ofSolids, ofTriangles });
}

/** Whether every index is in range. */
function isSound({ segments, solids, grid: { cells, items }, ground, triangles }) {
  const limits = [segments.length / SEGMENT, solids.length];
  if (triangles.length && (segments.length || solids.length)) return false;
  if (cells[0] !== 0 || cells.at(-1) !== items.length) return false;
  for (let list = 0; list < cells.length - 1; list++) {
    if (cells[list] > cells[list + 1] || cells[list + 1] > items.length) return false;
    for (let item = cells[list]; item < cells[list + 1]; item++) {
      if (items[item] >= limits[list % 2]) return false;
    }
  }
  return (
    solids.every(({ first, count, top }) => first + count <= limits[0] && isTop(top)) &&
    segments.every((value, at) => (at % SEGMENT === TOP ? isTop(value) : isModest(value))) &&
    (!ground || Math.min(ground.columns, ground.rows) >= 2)
  );
}
