// Lines and shapes in the world, which the map and the 3D view each draw in their own way.

import { drawCircle } from "./canvas.js";
import { RADIANS } from "./vectors.js";

const DEGREES_A_SIDE = 7.5;
export const LEAST_BALL_PIXELS = 2; // of its radius, so that none shrinks out of sight

/**
 * A subclass has `line(points, colour, width)`, `fan(points, colour)` and
 * `ball(centre, radius, colour)`. Points are [x, y, z].
 */
export class Sketch {
  /** A level circle. */
  ring(centre, radius, colour, width = 1.5) {
    this.line(arc(centre, radius, 0, 360), colour, width);
  }

  /** A level slice of a disc, between two yaws in degrees. */
  wedge(centre, radius, from, to, colour) {
    this.fan([centre, ...arc(centre, radius, from, to)], colour);
  }
}

export class MapSketch extends Sketch {
  #context;
  #camera;

  constructor(context, camera) {
    super();
    [this.#context, this.#camera] = [context, camera];
  }

  line(points, colour, width) {
    this.#trace(points);
    Object.assign(this.#context, { strokeStyle: colour, lineWidth: width });
    this.#context.stroke();
  }

  fan(points, colour) {
    this.#trace(points);
    this.#context.fillStyle = colour;
    this.#context.fill();
  }

  ball([x, y], radius, fill) {
    const pixels = Math.max(radius * this.#camera.scale, LEAST_BALL_PIXELS);
    drawCircle(this.#context, ...this.#camera.toScreen({ x, y }), pixels, { fill });
  }

  #trace(points) {
    this.#context.beginPath();
    for (const [x, y] of points)
      this.#context.lineTo(this.#camera.screenX(x), this.#camera.screenY(y));
  }
}

export function arc([x, y, z], radius, from, to) {
  const sides = Math.max(Math.ceil((to - from) / DEGREES_A_SIDE), 1);
  return Array.from({ length: sides + 1 }, (_, side) => {
    const turn = (from + ((to - from) * side) / sides) * RADIANS;
    return [x + radius * Math.cos(turn), y + radius * Math.sin(turn), z];
  });
}
