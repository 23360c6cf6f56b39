// A level's walls. Full ones are grey, doors orange, and the rest tan, paler the higher they stand.

import { drawLabel } from "./canvas.js";
import { clamp, whole } from "./numbers.js";
import { blended, palette } from "./palette.js";

const SEGMENT = 5; // numbers in each: ax, ay, bx, by, top
const PALEST_HEIGHT = 250; // UU
const OPEN_OPACITY = 0.25;
const LEAST_OUTLINED = 8; // pixels; a smaller shape is only filled
const LEAST_LABELLED = 26; // pixels

export class Walls {
  #shapes;

  constructor(level, segmentDoors) {
    const shapes = shapesOf(level, segmentDoors);
    this.#shapes = shapes.sort((a, b) => (a.top > b.top) - (a.top < b.top));
  }

  draw(context, camera, opened) {
    const [left, top] = camera.toWorld(-2, -2);
    const [right, bottom] = camera.toWorld(camera.width + 2, camera.height + 2);
    context.lineCap = context.lineJoin = "round";
    for (const shape of this.#shapes) {
      const [x0, y0, x1, y1] = shape.bounds;
      if (x1 < left || x0 > right || y1 < top || y0 > bottom) continue;
      context.globalAlpha = opened.has(shape.door) ? OPEN_OPACITY : 1;
      drawShape(context, camera, shape);
    }
    context.globalAlpha = 1;
  }
}

/** `segmentDoors` has each segment's door number, and is missing if the level has no doors. */
export function shapesOf(level, segmentDoors = []) {
  const doorOf = (segment) => segmentDoors[segment] ?? 0;
  return Array.from(runsOf(level, doorOf), (run) => shapeOf(level, run, doorOf(run.first)));
}

/** The solids, and between them each chain of joined segments. */
function* runsOf({ segments, solids }, doorOf) {
  const solidFrom = new Map(solids.map((solid) => [solid.first, solid.count]));
  const continues = (segment) => {
    const at = SEGMENT * segment;
    const isJoined = segments[at] === segments[at - 3] && segments[at + 1] === segments[at - 2];
    const isAlike =
      segments[at + 4] === segments[at - 1] && doorOf(segment) === doorOf(segment - 1);
    return isJoined && isAlike && !solidFrom.has(segment);
  };
  for (let first = 0; SEGMENT * first < segments.length;) {
    const isSolid = solidFrom.get(first) > 0;
    let count = isSolid ? solidFrom.get(first) : 1;
    while (!isSolid && SEGMENT * (first + count) < segments.length && continues(first + count)) {
      count += 1;
    }
    yield { first, count, isSolid };
    first += count;
  }
}

function shapeOf(level, { first, count, isSolid }, door) {
  const ends = level.segments.subarray(SEGMENT * first, SEGMENT * (first + count));
  const points = [[ends[0], ends[1]]];
  for (let at = 0; at < ends.length; at += SEGMENT) points.push([ends[at + 2], ends[at + 3]]);
  const extreme = (pick, axis) => points.reduce((a, b) => pick(a, b[axis]), points[0][axis]);
  const bounds = [Math.min, Math.max].flatMap((pick) => [extreme(pick, 0), extreme(pick, 1)]);
  const top = ends[4];
  const height = top - points.reduce((z, at) => Math.max(z, level.groundAt(...at)), -Infinity);
  return { points, bounds, isSolid, top, height, door, ...coloursAt(height, door) };
}

function coloursAt(height, door) {
  const tint = (colour, share) => blended(palette.ground, colour, share);
  if (door) return { fill: tint(palette.door, 0.55), edge: palette.door };
  if (height === Infinity) return { fill: tint(palette.wall, 0.5), edge: palette.wall };
  const share = clamp(height / PALEST_HEIGHT, 0, 1);
  const [fill, edge] = [0.18, 0.6].map((least) => tint(palette.ledge, least + 0.4 * share));
  return { fill, edge };
}

function drawShape(context, camera, { points, bounds, isSolid, height, fill, edge }) {
  const [x, y] = [camera.screenX(bounds[0]), camera.screenY(bounds[1])];
  const [across, down] = [camera.screenX(bounds[2]) - x, camera.screenY(bounds[3]) - y];
  if (Math.max(across, down) < LEAST_OUTLINED / 2) {
    context.fillStyle = edge;
    context.fillRect(x, y, Math.max(across, 1), Math.max(down, 1));
    return;
  }
  context.beginPath();
  for (const point of points) context.lineTo(camera.screenX(point[0]), camera.screenY(point[1]));
  const isOutlined = !isSolid || Math.max(across, down) >= LEAST_OUTLINED;
  context.fillStyle = isOutlined ? fill : edge;
  if (isSolid) context.fill("evenodd");
  if (!isOutlined) return;
  context.strokeStyle = edge;
  context.lineWidth = isSolid ? 1 : clamp(12 * camera.scale, 1, 3);
  context.stroke();

  const [middleX, middleY] = [x + across / 2, y + down / 2];
  if (isSolid && height < Infinity && Math.min(across, down) >= LEAST_LABELLED) {
    // Near the top edge, since what stands on a platform tends to cover its middle.
    const labelY = [y + 11, middleY].find((each) => isOnPath(context, middleX, each));
    if (labelY === undefined) return;
    drawLabel(context, whole(height), middleX, labelY + 4, palette.ledge);
  }
}

function isOnPath(context, x, y) {
  const inPixels = context.getTransform().transformPoint({ x, y });
  return context.isPointInPath(inPixels.x, inPixels.y, "evenodd");
}
