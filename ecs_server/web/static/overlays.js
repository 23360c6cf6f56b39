// What the View panel can lay over a level, on the map and in 3D.

import { walkableTree } from "./level-walkable.js";
import { channelsOf, faded, palette } from "./palette.js";

const PATH_LIFT = 12; // UU

const tintOf = (colour, opacity) => [...channelsOf(colour).map((each) => each / 255), opacity];
const evenly = (tint) => ({ flatTint: tint, steepTint: tint, leastUpright: 0 });

const OPEN_DOOR = { ...evenly(tintOf(palette.door, 0.1)), edgeStrength: 0, lift: 0 };
const WALKABLE = { ...evenly(tintOf(palette.walkable, 0.45)), edgeStrength: 0, lift: 6 };
const COLLISION = {
  flatTint: tintOf(palette.collision, 0.3),
  steepTint: tintOf(palette.steep, 0.3),
  edgeStrength: 0.65,
  lift: 1,
};

export function openDoorTints({ open }) {
  return open.map((tree) => ({ tree, ...OPEN_DOOR }));
}

/** Each is a tree of triangles, and how to colour them. */
export function overlayTints({ main, summary }, overlays, opened) {
  const tints = [];
  if (overlays.has("collision") && main.collision) {
    const surfaces = main.collision.surfaces(summary.half_extent);
    const leastUpright = 1 / Math.hypot(1, summary.walkable_slope);
    const { own } = surfaces.arrange(opened, surfaces.cut);
    tints.push(...own.map((tree) => ({ tree, ...COLLISION, leastUpright })));
  }
  if (overlays.has("walkable") && main.walkable?.length && !main.isLoading) {
    tints.push({ tree: walkableTree(main.walkable, main.shown, summary.half_extent), ...WALKABLE });
  }
  return tints;
}

/** What is left of each NPC's route, and a ring at its end. */
export function sketchPaths(sketch, { paths = [] }, cut = Infinity) {
  for (const path of paths) {
    if (path[0][2] > cut) continue;
    const points = path.map(([x, y, z]) => [x, y, z + PATH_LIFT]);
    sketch.line(points, faded(palette.path, 0.9), 2);
    sketch.ring(points.at(-1), 20, palette.path, 2);
  }
}
