// What Play and Watch both draw: the ground, the crowd, a view radius and the scale.

import { beginDrawing, drawCircle, drawDart, drawLabel } from "./canvas.js";
import { clamp, roundUp, whole } from "./numbers.js";
import { faded, palette } from "./palette.js";

const MOST_DARTS = 1500; // more become squares, which cost several times less

/** Starts a picture, and sizes the camera to the canvas. */
export function beginScene(canvas, camera) {
  const { context, width, height } = beginDrawing(canvas);
  Object.assign(camera, { width, height });
  context.fillStyle = palette.ground;
  context.fillRect(0, 0, width, height);
  return context;
}

export function drawGround(context, camera, halfExtent) {
  const [left, top] = camera.toScreen({ x: -halfExtent, y: -halfExtent });
  const side = 2 * halfExtent * camera.scale;
  context.save();
  context.beginPath();
  context.rect(left, top, side, side);
  context.strokeStyle = faded(palette.grid, 0.6);
  context.stroke();
  context.clip();
  // Finer lines fade in as they spread, so that zooming never makes the grid jump.
  const step = 10 ** Math.ceil(Math.log10(10 / camera.scale));
  drawGrid(context, camera, step, clamp((step * camera.scale - 8) / 150, 0, 0.08));
  drawGrid(context, camera, 10 * step, 0.13);
  context.restore();
}

function drawGrid(context, camera, step, opacity) {
  const [left, top] = camera.toWorld(0, 0).map((edge) => Math.ceil(edge / step) * step);
  const gap = step * camera.scale;
  context.fillStyle = faded(palette.grid, opacity);
  for (let x = camera.screenX(left); x < camera.width; x += gap) {
    context.fillRect(x - 0.5, 0, 1, camera.height);
  }
  for (let y = camera.screenY(top); y < camera.height; y += gap) {
    context.fillRect(0, y - 0.5, camera.width, 1);
  }
}

/** Those who stand above the `cut` are faint. */
export function drawCrowd(context, camera, world, cut = Infinity) {
  const [left, top] = camera.toWorld(-100, -100);
  const [right, bottom] = camera.toWorld(camera.width + 100, camera.height + 100);
  const [walkers, players, above] = [[], [], []];
  for (let row = 0; row < world.characterCount; row++) {
    const x = world.x[row];
    const y = world.y[row];
    if (x < left || x > right || y < top || y > bottom) continue;
    (world.z[row] > cut ? above : world.isPlayer[row] ? players : walkers).push(row);
  }
  drawRows(context, camera, world, above, faded(palette.crowd, 0.3), 4.5);
  drawRows(context, camera, world, walkers, palette.crowd, 4.5);
  drawRows(context, camera, world, players, palette.own, 6.5);
}

/** As diamonds, or as squares when they are many. */
export function drawLightEntities(context, camera, world) {
  const areMany = world.count - world.characterCount > MOST_DARTS;
  const radius = Math.max(0.6 * camera.characterRadius, areMany ? 1 : 3.5);
  context.fillStyle = faded(palette.edited, areMany ? 0.6 : 0.9);
  for (let row = world.characterCount; row < world.count; row++) {
    const x = camera.screenX(world.x[row]);
    const y = camera.screenY(world.y[row]);
    if (areMany) {
      context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
      continue;
    }
    context.beginPath();
    context.moveTo(x, y - radius);
    context.lineTo(x + radius, y);
    context.lineTo(x, y + radius);
    context.lineTo(x - radius, y);
    context.fill();
  }
}

function drawRows(context, camera, world, rows, colour, leastRadius) {
  const radius = Math.max(camera.characterRadius, leastRadius);
  const side = Math.max(camera.characterRadius, 2.5);
  context.fillStyle = colour;
  for (const row of rows) {
    const x = camera.screenX(world.x[row]);
    const y = camera.screenY(world.y[row]);
    if (rows.length > MOST_DARTS) context.fillRect(x - side / 2, y - side / 2, side, side);
    else drawDart(context, x, y, radius, world.yaw[row]);
  }
}

/** Others come into view at the solid ring, and drop out at the dashed one. */
export function drawViewRadius(context, [x, y], scale, summary) {
  drawCircle(context, x, y, summary.enter_radius * scale, {
    fill: faded(palette.own, 0.035),
    stroke: faded(palette.own, 0.55),
  });
  drawCircle(context, x, y, summary.leave_radius * scale, {
    stroke: faded(palette.own, 0.3),
    dash: [3, 5],
  });
}

export function drawScale(context, camera) {
  const length = roundUp(60 / camera.scale);
  const y = camera.height - 16;
  context.fillStyle = palette.muted;
  context.fillRect(16, y, length * camera.scale, 2);
  drawLabel(context, `${whole(length)} UU`, 16, y - 6, palette.muted, "left");
}
