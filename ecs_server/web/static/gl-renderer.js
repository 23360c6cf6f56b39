// Draws a Picture. It owns all that lives on the graphics card, and is made again if that is lost.

import { Program, VertexArray } from "./gl.js";
import { LevelBuffers } from "./gl-level.js";
import { BLOT, FIGURE, FILL, LEVEL, LINE, SKY, TINT } from "./gl-shaders.js";
import { SUN, Shadows } from "./gl-shadows.js";
import { VERTEX_NUMBERS, capsule, gem } from "./gl-shapes.js";
import { scaled } from "./vectors.js";

const LEAST_FOG_DISTANCE = 22000; // UU, at which fog hides over half
const MODELS = {
  fine: (body) => capsule(body, 18, 5),
  coarse: (body) => capsule(body, 6, 1),
  faint: (body) => capsule(body, 12, 3),
  gems: gem,
};
const NOTHING = new Float32Array();

export class Renderer {
  #gl;
  #programs;
  #level;
  #shadows;
  #marks;
  #models = {};
  #body = {};

  constructor(gl) {
    this.#gl = gl;
    const sources = Object.entries({ BLOT, FIGURE, FILL, LEVEL, LINE, SKY, TINT });
    this.#programs = Object.fromEntries(
      sources.map(([name, each]) => [name, new Program(gl, each)]),
    );
    [this.#level, this.#shadows] = [new LevelBuffers(gl), new Shadows(gl)];
    this.#marks = {
      blots: withRows(gl, new VertexArray(gl), [4, 2], true),
      lines: withRows(gl, new VertexArray(gl), [3, 3, 1], true),
      fills: withRows(gl, new VertexArray(gl), [3], false),
    };
    gl.enable(gl.DEPTH_TEST);
    gl.blendFuncSeparate(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA, gl.ZERO, gl.ONE);
    gl.frontFace(gl.CW); // the world's axes are left-handed
  }

  draw(picture) {
    const [gl, programs] = [this.#gl, this.#programs];
    const { camera, surfaces } = picture;
    const { planes } = camera;
    gl.depthMask(true);
    gl.depthFunc(gl.LEQUAL);
    gl.disable(gl.BLEND);
    const uniforms = {
      ...uniformsOf(picture),
      ...this.#shadows.update(camera, surfaces, this.#level),
    };
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.viewport(0, 0, gl.drawingBufferWidth, gl.drawingBufferHeight);
    gl.clear(gl.DEPTH_BUFFER_BIT);

    this.#drawFigures(picture, ["fine", "coarse", "gems"], uniforms);
    programs.LEVEL.use(uniforms);
    for (const tree of surfaces.solid) this.#level.draw(tree, planes);
    gl.depthMask(false);
    gl.bindVertexArray(null);
    programs.SKY.use(uniforms);
    gl.drawArrays(gl.TRIANGLES, 0, 3);

    gl.enable(gl.BLEND);
    for (const tint of picture.tints) {
      programs.TINT.use({ ...uniforms, ...tint });
      this.#level.draw(tint.tree, planes);
    }
    this.#drawMarks(picture, uniforms);
    this.#drawFigures(picture, ["faint"], uniforms);
    this.#level.freeUnused();
  }

  #drawFigures({ camera: { body }, figures }, names, uniforms) {
    const gl = this.#gl;
    if (body.radius !== this.#body.radius || body.height !== this.#body.height) this.#model(body);
    this.#programs.FIGURE.use(uniforms);
    gl.enable(gl.CULL_FACE);
    for (const name of names.filter((each) => figures[each].count)) {
      const { load, corners } = this.#models[name];
      load(figures[name]);
      gl.drawArraysInstanced(gl.TRIANGLES, 0, corners, figures[name].count);
    }
    gl.disable(gl.CULL_FACE);
  }

  #drawMarks({ blots, fills, lines, throughWalls }, uniforms) {
    const [gl, programs, marks] = [this.#gl, this.#programs, this.#marks];
    const drawStrips = ({ count }) => gl.drawArraysInstanced(gl.TRIANGLE_STRIP, 0, 4, count);
    programs.BLOT.use(uniforms);
    marks.blots(blots);
    drawStrips(blots);
    programs.FILL.use(uniforms);
    marks.fills(fills);
    gl.drawArrays(gl.TRIANGLES, 0, fills.count);
    programs.LINE.use(uniforms);
    marks.lines(lines);
    drawStrips(lines);
    if (!throughWalls) return;
    programs.LINE.use({ ...uniforms, opacity: throughWalls });
    gl.depthFunc(gl.GREATER);
    drawStrips(lines);
    gl.depthFunc(gl.LEQUAL);
  }

  #model(body) {
    const gl = this.#gl;
    this.#body = body;
    for (const [name, make] of Object.entries(MODELS)) {
      const [array, vertices] = [new VertexArray(gl), make(body)];
      array.add(
        vertices,
        [3, 3, 1].map((count) => [count, gl.FLOAT]),
      );
      const load = withRows(gl, array, [4, 1], true);
      this.#models[name]?.array.delete();
      this.#models[name] = { array, load, corners: vertices.length / VERTEX_NUMBERS };
    }
  }
}

/** Adds a buffer for a picture's rows, and returns a function that loads and binds it. */
function withRows(gl, array, floats, perInstance) {
  const fields = [...floats.map((count) => [count, gl.FLOAT]), [4, gl.UNSIGNED_BYTE]];
  const buffer = array.add(NOTHING, fields, { perInstance });
  return ({ words }) => {
    array.bind();
    array.fill(buffer, words);
  };
}

function uniformsOf({ camera, surfaces, gridStrength }) {
  const { eye, forward, width, height, focalLength } = camera;
  return {
    projection: camera.matrix,
    eye,
    forward,
    across: scaled(camera.right, width / 2 / focalLength),
    upwards: scaled(camera.up, height / 2 / focalLength),
    viewport: [width, height],
    sun: SUN,
    fogDistance: LEAST_FOG_DISTANCE + 7 * camera.distance,
    cut: Math.min(surfaces.cut, 1e30),
    gridStrength,
    opacity: 1,
  };
}
