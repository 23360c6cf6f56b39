// A level as the server describes it for drawing. What each view needs is made when it first asks.

import { Level } from "./client/index.js";
import { Relief } from "./level-relief.js";
import { Surfaces } from "./level-surfaces.js";
import {
  groundTriangles,
  planeTriangles,
  surroundTriangles,
  tinted,
  wallTriangles,
} from "./level-triangles.js";
import { Walls } from "./level-walls.js";

const ROOF_SAMPLES = 100;

export class ShownLevel {
  #parts;
  #flat; // a Level of its walls and heightmap alone
  #surfaces = null;
  #halfExtent = null;
  #relief;
  #walls;
  #doors;
  #roofed;

  /** With no arguments, it is the empty plane. */
  constructor({ spawns = [], regions = [], doors = [], has_art: hasArt = false } = {}, parts = {}) {
    this.#parts = parts;
    this.#flat = parts.packed ? Level.unpack(parts.packed) : null;
    Object.assign(this, { regions, doorNames: doors, hasArt });
    this.hash = this.#flat?.hash ?? "";
    this.isMesh = Boolean(parts.corners);
    this.spawns = spawns.map(([x, y, z]) => [x, y, z ?? this.groundAt(x, y)]);
  }

  groundAt(x, y) {
    return this.#flat?.groundAt(x, y) ?? 0;
  }

  /** For the map. Either may be null. */
  get relief() {
    return (this.#relief ??= this.#flat?.ground ? new Relief(this.#flat.ground) : null);
  }

  get walls() {
    const hasWalls = this.#flat?.segments.length;
    return (this.#walls ??= hasWalls ? new Walls(this.#flat, this.#parts.segment_doors) : null);
  }

  /** `{ number, name, place }` for each door that can be seen. The place is its middle. */
  get doors() {
    return (this.#doors ??= this.doorNames.length ? placesOf(this.doorNames, this.#triangles) : []);
  }

  /** `halfExtent` is the world's, which is where the ground ends. */
  surfaces(halfExtent) {
    const ground = this.#flat?.ground;
    const isEndless = ground || !this.isMesh;
    if (this.#surfaces && (halfExtent === this.#halfExtent || !isEndless)) return this.#surfaces;
    const beyond = () =>
      ground ? surroundTriangles(ground, halfExtent) : planeTriangles(halfExtent);
    this.#halfExtent = halfExtent;
    this.#surfaces = new Surfaces({
      triangles: this.#triangles,
      ground: ground && groundTriangles(ground),
      surround: isEndless ? beyond() : null,
    });
    return this.#surfaces;
  }

  /** If most spawn points are indoors, those; or else none. `summary` is a frame's. */
  roofedSpawns({ half_extent: halfExtent, capsule_height: height }) {
    if (this.#roofed) return this.#roofed;
    const some = this.isMesh ? this.spawns.slice(0, ROOF_SAMPLES) : [];
    const roofed = some.filter(([x, y, z]) =>
      this.surfaces(halfExtent).encloses([x, y, z + height / 2]),
    );
    return (this.#roofed = 2 * roofed.length > some.length ? roofed : []);
  }

  get #triangles() {
    if (this.isMesh) return tinted(this.#parts);
    if (!this.#flat) return tinted({ corners: new Float32Array() });
    return wallTriangles(this.#flat, this.#parts.segment_doors);
  }
}

function placesOf(names, { corners, doors }) {
  const boxes = new Map();
  doors.forEach((door, triangle) => {
    if (!door) return;
    if (!boxes.has(door))
      boxes.set(
        door,
        [0, 1, 2].map(() => [Infinity, -Infinity]),
      );
    for (let at = 9 * triangle; at < 9 * triangle + 9; at++) {
      const span = boxes.get(door)[at % 3];
      [span[0], span[1]] = [Math.min(span[0], corners[at]), Math.max(span[1], corners[at])];
    }
  });
  return Array.from(boxes, ([number, spans]) => {
    return { number, name: names[number - 1], place: spans.map(([low, high]) => (low + high) / 2) };
  });
}
