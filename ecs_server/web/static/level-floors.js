// A mesh level from above, painted pixel by pixel, since a canvas takes seconds over so many paths.
// A pixel shows the highest surface under a height, the cut; or else the lowest over it, dimmed.

import { faded, palette } from "./palette.js";
import { areaNormal } from "./triangle-tree.js";

const LEAST_UPRIGHT = 0.15; // a steeper triangle is a wall, and is drawn where the cut crosses it
const LEDGE = 60; // UU between neighbouring pixels, at which an edge is drawn
const TINT_SLACK = 80; // UU that a tint may lie under the floor that it colours

export class FloorPlan {
  #camera;
  #cut;
  #width;
  #height;
  #image;
  #heights;
  #isCovered;
  #walls = new Path2D();

  /** It has a pixel for each CSS pixel that the camera sees. */
  constructor(camera, cut) {
    [this.#camera, this.#cut] = [camera, cut];
    [this.#width, this.#height] = [camera.width, camera.height].map(Math.ceil);
    this.#image = new ImageData(this.#width, this.#height);
    this.#heights = new Float32Array(this.#width * this.#height).fill(NaN);
    this.#isCovered = new Uint8Array(this.#heights.length);
  }

  /** Paints these trees of triangles, over a range of heights from `low` to `high`. */
  addFloors(trees, low, high) {
    const [heights, cut, { data }] = [this.#heights, this.#cut, this.#image];
    for (const tree of trees) {
      const { corners, colours } = tree;
      this.#forEachTriangle(tree, (triangle, normal, upright) => {
        if (upright < LEAST_UPRIGHT) return this.#addWall(corners, 9 * triangle);
        const towardsLight = -(normal[0] + normal[1]) * (upright / normal[2]);
        const light = 0.72 + 0.3 * towardsLight;
        return this.#fill(corners, 9 * triangle, normal, (pixel, z) => {
          const old = heights[pixel];
          if (z > cut) this.#isCovered[pixel] = 1;
          if (z > cut ? old <= z : old >= z && old <= cut) return;
          heights[pixel] = z;
          for (let at = 0; at < 3; at++) data[4 * pixel + at] = colours[3 * triangle + at] * light;
        });
      });
    }
    this.#shade(low, Math.min(high, cut));
  }

  /** Colours the floors that these triangles lie on, or the ground where there is no floor. */
  addTint({ tree, flatTint, steepTint, leastUpright }) {
    const [heights, { data }] = [this.#heights, this.#image];
    const isTinted = new Uint8Array(heights.length);
    this.#forEachTriangle(tree, (triangle, normal, upright) => {
      const tint = upright >= leastUpright ? flatTint : steepTint;
      this.#fill(tree.corners, 9 * triangle, normal, (pixel, z) => {
        if (isTinted[pixel] || z > this.#cut || z < heights[pixel] - TINT_SLACK) return;
        isTinted[pixel] = 1;
        const isBare = Number.isNaN(heights[pixel]);
        for (let at = 0; at < 3; at++) {
          data[4 * pixel + at] += (255 * tint[at] - data[4 * pixel + at]) * (isBare ? 1 : tint[3]);
        }
        if (isBare) data[4 * pixel + 3] = 255 * tint[3];
      });
    });
  }

  draw(context) {
    const canvas = new OffscreenCanvas(this.#width, this.#height);
    canvas.getContext("2d").putImageData(this.#image, 0, 0);
    context.drawImage(canvas, 0, 0);
    Object.assign(context, { strokeStyle: faded(palette.text, 0.75), lineWidth: 1.5 });
    context.stroke(this.#walls);
  }

  #forEachTriangle(tree, visit) {
    const [left, top] = this.#camera.toWorld(0, 0);
    const [right, bottom] = this.#camera.toWorld(this.#width, this.#height);
    const planes = [
      [1, 0, 0, -left],
      [-1, 0, 0, right],
      [0, 1, 0, -top],
      [0, -1, 0, bottom],
    ];
    tree.forEachRun(planes, 64, (first, end) => {
      for (let triangle = first; triangle < end; triangle++) {
        const normal = areaNormal(tree.corners, 9 * triangle);
        const area = Math.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2);
        if (area) visit(triangle, normal, Math.abs(normal[2]) / area);
      }
    });
  }

  /** Calls `plot(pixel, z)` for each pixel whose middle is in the triangle. */
  #fill(corners, at, normal, plot) {
    const camera = this.#camera;
    const xs = [0, 3, 6].map((corner) => camera.screenX(corners[at + corner]) - 0.5);
    const ys = [1, 4, 7].map((corner) => camera.screenY(corners[at + corner]) - 0.5);
    const perX = -normal[0] / normal[2] / camera.scale;
    const perY = -normal[1] / normal[2] / camera.scale;
    const lastRow = Math.min(Math.max(ys[0], ys[1], ys[2]), this.#height - 1);
    for (let y = Math.max(Math.ceil(Math.min(ys[0], ys[1], ys[2])), 0); y <= lastRow; y++) {
      let [left, right] = [Infinity, -Infinity];
      for (let from = 2, to = 0; to < 3; from = to++) {
        if (ys[from] <= y === ys[to] <= y) continue;
        const x = xs[from] + ((xs[to] - xs[from]) * (y - ys[from])) / (ys[to] - ys[from]);
        left = Math.min(left, x);
        right = Math.max(right, x);
      }
      const [last, z] = [Math.min(right, this.#width - 1), corners[at + 2] + perY * (y - ys[0])];
      for (let x = Math.max(Math.ceil(left), 0); x <= last; x++) {
        plot(y * this.#width + x, z + perX * (x - xs[0]));
      }
    }
  }

  #addWall(corners, at) {
    const ends = [];
    for (let from = at + 6, to = at; to < at + 9; from = to, to += 3) {
      if (corners[from + 2] <= this.#cut === corners[to + 2] <= this.#cut) continue;
      const share = (this.#cut - corners[from + 2]) / (corners[to + 2] - corners[from + 2]);
      const [x, y] = [0, 1].map(
        (a) => corners[from + a] + (corners[to + a] - corners[from + a]) * share,
      );
      ends.push(this.#camera.toScreen({ x, y }));
    }
    if (!ends.length) return;
    this.#walls.moveTo(...ends[0]);
    this.#walls.lineTo(...ends[1]);
  }

  /** Higher floors are paler, the foot of a ledge is dark, and so is what has a roof. */
  #shade(low, high) {
    const [heights, width, { data }] = [this.#heights, this.#width, this.#image];
    const ledge = LEDGE + 1.5 / this.#camera.scale;
    for (let pixel = 0; pixel < heights.length; pixel++) {
      const z = heights[pixel];
      if (Number.isNaN(z)) continue;
      let light = 0.7 + 0.45 * Math.min(Math.max((z - low) / (high - low || 1), 0), 1);
      if (this.#isCovered[pixel]) light *= 0.82;
      const isUnderLedge =
        heights[pixel - 1] > z + ledge ||
        heights[pixel + 1] > z + ledge ||
        heights[pixel - width] > z + ledge ||
        heights[pixel + width] > z + ledge;
      if (isUnderLedge) light *= 0.4;
      for (let at = 4 * pixel; at < 4 * pixel + 3; at++) data[at] *= light;
      data[4 * pixel + 3] = z > this.#cut ? 70 : 255;
    }
  }
}
