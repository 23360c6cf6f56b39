// The level's shadows in the sun, around what the camera looks at.
// They are drawn again only when that moves far, or the level changes.

import { Program } from "./gl.js";
import { SHADOW_CASTER } from "./gl-shaders.js";
import { axesOf, dot, scaled } from "./vectors.js";

const SIZE = 2048; // texels across
const LEAST_RADIUS = 4096; // UU
const DEPTH = 8; // radii, towards the sun and away from it
const AXES = axesOf(-38, 48);

/** Towards the sun. */
export const SUN = scaled(AXES.forward, -1);

export class Shadows {
  #gl;
  #program;
  #framebuffer;
  #drawn = {};
  #uniforms;

  constructor(gl) {
    [this.#gl, this.#program] = [gl, new Program(gl, SHADOW_CASTER)];
    const texture = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texStorage2D(gl.TEXTURE_2D, 1, gl.DEPTH_COMPONENT24, SIZE, SIZE);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_COMPARE_MODE, gl.COMPARE_REF_TO_TEXTURE);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    this.#framebuffer = gl.createFramebuffer();
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.#framebuffer);
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.DEPTH_ATTACHMENT, gl.TEXTURE_2D, texture, 0);
  }

  /** Brings the map up to date, and returns the uniforms for reading it. */
  update(camera, { solid, cut }, buffers) {
    const radius = 2 ** Math.ceil(Math.log2(Math.max(1.3 * camera.distance, LEAST_RADIUS)));
    const axes = [AXES.right, AXES.up, AXES.forward];
    const wanted = axes.map((axis) => dot(axis, camera.target));
    const old = this.#drawn;
    const isSame = old.solid === solid && old.cut === cut && old.radius === radius;
    if (isSame && wanted.every((at, axis) => Math.abs(at - old.middle[axis]) < radius / 4)) {
      return this.#uniforms;
    }

    // On whole texels, so that the shadows' edges stay where they were.
    const texel = (2 * radius) / SIZE;
    const middle = wanted.map((at) => Math.round(at / texel) * texel);
    const halves = [radius, radius, DEPTH * radius];
    const rows = axes.map((axis, at) => [...axis, -middle[at]].map((part) => part / halves[at]));
    const column = (at) => [...rows.map((row) => row[at]), Number(at === 3)];
    const shadowProjection = [0, 1, 2, 3].flatMap(column);
    const planes = rows.flatMap(([x, y, z, w]) => [
      [x, y, z, 1 + w],
      [-x, -y, -z, 1 - w],
    ]);

    const gl = this.#gl;
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.#framebuffer);
    gl.viewport(0, 0, SIZE, SIZE);
    gl.clear(gl.DEPTH_BUFFER_BIT);
    this.#program.use({ shadowProjection, cut: Math.min(cut, 1e30) });
    for (const tree of solid) buffers.draw(tree, planes);
    this.#drawn = { solid, cut, radius, middle };
    return (this.#uniforms = { shadowProjection, shadowTexel: texel, shadowStep: 1 / SIZE });
  }
}
