// Thin wrappers of WebGL 2's programs and vertex arrays.

const UNIFORM_SETTERS = {
  FLOAT: (gl, at, value) => gl.uniform1f(at, value),
  FLOAT_VEC2: (gl, at, value) => gl.uniform2fv(at, value),
  FLOAT_VEC3: (gl, at, value) => gl.uniform3fv(at, value),
  FLOAT_VEC4: (gl, at, value) => gl.uniform4fv(at, value),
  FLOAT_MAT4: (gl, at, value) => gl.uniformMatrix4fv(at, false, value),
};
const PREFACE = "#version 300 es\nprecision highp float;\nprecision highp sampler2DShadow;\n";

export class Program {
  #gl;
  #program;
  #setters = [];

  constructor(gl, { vertex, fragment }) {
    const program = gl.createProgram();
    [this.#gl, this.#program] = [gl, program];
    const stages = [
      [gl.VERTEX_SHADER, vertex],
      [gl.FRAGMENT_SHADER, fragment],
    ];
    const shaders = stages.map(([stage, source]) => {
      const shader = gl.createShader(stage);
      gl.shaderSource(shader, PREFACE + source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
      return shader;
    });
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS) && !gl.isContextLost()) {
      const logs = shaders.map((shader) => gl.getShaderInfoLog(shader));
      throw new Error(`a shader did not compile: ${logs.join("")}${gl.getProgramInfoLog(program)}`);
    }
    for (let at = 0; at < gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS); at++) {
      const { name, type } = gl.getActiveUniform(program, at);
      const set = UNIFORM_SETTERS[Object.keys(UNIFORM_SETTERS).find((each) => gl[each] === type)];
      if (set) this.#setters.push([name, gl.getUniformLocation(program, name), set]);
    }
  }

  /** `uniforms` has a value for each one that the program reads, by name. */
  use(uniforms) {
    this.#gl.useProgram(this.#program);
    for (const [name, at, set] of this.#setters) set(this.#gl, at, uniforms[name]);
  }
}

/** Buffers, and how a program's inputs come from them, in the order of their locations. */
export class VertexArray {
  #gl;
  #array;
  #buffers = [];
  #location = 0;

  constructor(gl) {
    [this.#gl, this.#array] = [gl, gl.createVertexArray()];
  }

  /** Each field is [count, type]. Bytes are read as fractions. Returns the buffer's number. */
  add(data, fields, { perInstance = false } = {}) {
    const gl = this.#gl;
    const bytesOf = ([count, type]) => count * (type === gl.FLOAT ? 4 : 1);
    const stride = fields.reduce((sum, field) => sum + bytesOf(field), 0);
    const number = this.#buffers.push(gl.createBuffer()) - 1;
    this.bind();
    this.fill(number, data, gl.STATIC_DRAW);
    fields.reduce((offset, field) => {
      gl.enableVertexAttribArray(this.#location);
      gl.vertexAttribPointer(this.#location, ...field, true, stride, offset);
      gl.vertexAttribDivisor(this.#location++, Number(perInstance));
      return offset + bytesOf(field);
    }, 0);
    return number;
  }

  fill(number, data, usage = this.#gl.DYNAMIC_DRAW) {
    this.#gl.bindBuffer(this.#gl.ARRAY_BUFFER, this.#buffers[number]);
    this.#gl.bufferData(this.#gl.ARRAY_BUFFER, data, usage);
  }

  bind() {
    this.#gl.bindVertexArray(this.#array);
  }

  delete() {
    for (const buffer of this.#buffers) this.#gl.deleteBuffer(buffer);
    this.#gl.deleteVertexArray(this.#array);
  }
}
