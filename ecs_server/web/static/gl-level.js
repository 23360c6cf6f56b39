// Trees of triangles on the graphics card. Those that a picture did not use are freed.

import { VertexArray } from "./gl.js";
import { areaNormal } from "./triangle-tree.js";

const LEAST_RUN = 1024; // triangles; culling finer than this costs more calls than it saves

export class LevelBuffers {
  #gl;
  #arrays = new Map(); // by tree
  #used = new Set();

  constructor(gl) {
    this.#gl = gl;
  }

  /** Draws what is inside the planes, with the program in use. */
  draw(tree, planes) {
    const gl = this.#gl;
    if (!this.#arrays.has(tree)) this.#arrays.set(tree, upload(gl, tree));
    this.#used.add(tree);
    this.#arrays.get(tree).bind();
    tree.forEachRun(planes, LEAST_RUN, (first, end) => {
      gl.drawArrays(gl.TRIANGLES, 3 * first, 3 * (end - first));
    });
  }

  freeUnused() {
    for (const [tree, array] of this.#arrays) {
      if (this.#used.has(tree)) continue;
      array.delete();
      this.#arrays.delete(tree);
    }
    this.#used.clear();
  }
}

function upload(gl, { corners, colours, count }) {
  const looks = new Int8Array(24 * count); // a normal and a colour for each corner
  for (let each = 0; each < count; each++) {
    const normal = areaNormal(corners, 9 * each);
    // As long as a byte allows, since the shader only needs its direction.
    const gain = 127 / Math.max(Math.abs(normal[0]), Math.abs(normal[1]), Math.abs(normal[2]));
    for (let at = 24 * each; at < 24 * (each + 1); at += 8) {
      for (let part = 0; part < 3; part++) {
        looks[at + part] = Math.round(normal[part] * gain);
        looks[at + 4 + part] = colours[3 * each + part];
      }
    }
  }
  const array = new VertexArray(gl);
  array.add(corners, [[3, gl.FLOAT]]);
  array.add(looks, [
    [4, gl.BYTE],
    [4, gl.UNSIGNED_BYTE],
  ]);
  return array;
}
