// A level's regions, spawn points and doors' names, which only Watch shows.

import { drawCircle, drawBadge } from "./canvas.js";
import { clamp } from "./numbers.js";
import { faded, palette } from "./palette.js";
import { along, apart, minus } from "./vectors.js";

const LEAST_NAMED = 40; // pixels across
const LEAST_SCALE_FOR_POINTS = 0.05; // below this, spawn points and doors have no label
const LEAST_SCALE_IN_3D = 0.025; // the same, for any label there
const [LABEL_WIDTH, LABEL_HEIGHT] = [80, 16]; // pixels, roughly
const MOST_STACKED = 3;
const MOST_MARKS = 300; // of each kind in 3D: the nearest
const MOST_NAMES = 30;
const DRAPE_STEP = 200; // UU between the points at which an outline meets the floor
const MOST_DRAPE_STEPS = 32; // on one side

export function drawMapMarks(context, camera, { regions, spawns, doors }, opened) {
  const toScreen = ([x, y]) => camera.toScreen({ x, y });
  const label = stackingLabels(context);
  for (const { name, points } of regions)
    drawRegion(context, camera, name, points.map(toScreen), label);
  const radius = clamp(1.4 * camera.characterRadius, 4, 14);
  for (const [x, y] of spawns.map(toScreen)) {
    drawCircle(context, x, y, radius, { stroke: palette.edited, width: 1.5 });
    drawCircle(context, x, y, 1.5, { fill: palette.edited });
  }
  for (const door of camera.scale >= LEAST_SCALE_FOR_POINTS ? doors : []) {
    const [x, y] = toScreen(door.place);
    label(doorLabel(door, opened), x, y - 8, palette.door);
  }
}

export function addMarks(picture, context, shown, opened) {
  const { camera, surfaces } = picture;
  const nearest = (marks, placeOf) =>
    marks
      .map((mark) => ({ mark, range: apart(placeOf(mark), camera.target) }))
      .filter(({ mark }) => placeOf(mark)[2] <= surfaces.cut)
      .sort((a, b) => a.range - b.range)
      .slice(0, MOST_MARKS)
      .map(({ mark }) => mark);
  const stack = stackingLabels(context);
  const label = (text, place, colour) => {
    const at = camera.project(place);
    if (at?.[2] >= LEAST_SCALE_IN_3D) stack(text, at[0], at[1], colour);
  };

  for (const spawn of nearest(shown.spawns, (each) => each)) {
    picture.ring(spawn, 1.6 * camera.body.radius, palette.edited, 2);
  }
  nearest(outlinesOf(shown, surfaces), ({ middle }) => middle).forEach((region, rank) => {
    for (const line of region.lines) picture.line(line, palette.player, 1.5);
    if (rank < MOST_NAMES) label(region.name, region.middle, palette.player);
  });
  for (const door of nearest(shown.doors, ({ place }) => place).slice(0, MOST_NAMES)) {
    label(doorLabel(door, opened), door.place, palette.door);
  }
}

/** Gives a function that draws a label above any that it would cover, as floors above floors do. */
function stackingLabels(context) {
  const taken = new Set();
  return (text, x, y, colour) => {
    const [column, row] = [Math.round(x / LABEL_WIDTH), Math.round(y / LABEL_HEIGHT)];
    for (let lift = 0; lift < MOST_STACKED; lift++) {
      if (taken.has(`${column} ${row - lift}`)) continue;
      taken.add(`${column} ${row - lift}`);
      drawBadge(context, text, x, y - lift * LABEL_HEIGHT, colour);
      return;
    }
  };
}

function doorLabel({ name, number }, opened) {
  return `${name} · ${opened.has(number) ? "open" : "closed"}`;
}

const outlines = new WeakMap(); // by ShownLevel

/** A region with a bottom and a top is a cage. Any other is an outline on the floor. */
function outlinesOf(shown, surfaces) {
  if (outlines.has(shown)) return outlines.get(shown);
  const made = shown.regions.map(({ name, points, low, high }) => {
    const closed = [...points, points[0]];
    const at = (z) => closed.map(([x, y]) => [x, y, z]);
    const floorAt = (x, y) => {
      if (!shown.isMesh) return shown.groundAt(x, y);
      const top = Math.min(high ?? surfaces.box[5] + 1, surfaces.cut);
      return surfaces.heightAt(x, y, surfaces.box[2] - 1, top) ?? surfaces.box[2];
    };
    const isCage = low !== null && high !== null;
    const posts = () =>
      points.map(([x, y]) => [
        [x, y, low],
        [x, y, high],
      ]);
    const lines = isCage ? [at(high), at(low), ...posts()] : [draped(at(0), floorAt)];
    const mean = (axis) => lines[0].slice(1).reduce((sum, point) => sum + point[axis], 0);
    return { name, lines, middle: [0, 1, 2].map((axis) => mean(axis) / (lines[0].length - 1)) };
  });
  outlines.set(shown, made);
  return made;
}

/** The line through these points, with more between them, each at the z that `floorAt` gives. */
function draped(points, floorAt) {
  const many = points.slice(1).flatMap((to, at) => {
    const from = points[at];
    const length = clamp(Math.ceil(apart(from, to) / DRAPE_STEP), 1, MOST_DRAPE_STEPS);
    return Array.from({ length }, (_, step) => along(from, minus(to, from), step / length));
  });
  return [...many, points.at(-1)].map(([x, y]) => [x, y, floorAt(x, y)]);
}

function drawRegion(context, camera, name, points, label) {
  const extreme = (pick, axis) => points.reduce((a, b) => pick(a, b[axis]), points[0][axis]);
  const [left, right] = [extreme(Math.min, 0), extreme(Math.max, 0)];
  const [top, bottom] = [extreme(Math.min, 1), extreme(Math.max, 1)];
  if (right < 0 || left > camera.width || bottom < 0 || top > camera.height) return;
  const isPoint = points.length === 1;
  context.beginPath();
  if (isPoint) context.rect(left - 2, top - 2, 4, 4);
  else for (const point of points) context.lineTo(...point);
  context.closePath();
  context.fillStyle = faded(palette.player, 0.07);
  context.fill("evenodd");
  context.strokeStyle = faded(palette.player, 0.6);
  context.lineWidth = 1;
  context.stroke();
  if (isPoint ? camera.scale >= LEAST_SCALE_FOR_POINTS : right - left >= LEAST_NAMED) {
    label(name, (left + right) / 2, top - 6, palette.player);
  }
}
