// One space of the world, from the server's frames, moved smoothly from one frame to the next.

import { MainLevel } from "./main-level.js";
import { WatchShots } from "./watch-shots.js";

const DOT_BYTES = 28; // f64 id, f32 x, y and yaw, u16 is_player and is_light, f32 z
const GLIDE_MS = 120; // a little over the time between frames, so that a late one does not stall
const JUMP_SECONDS = 1;

/** Columns with a row for each entity, characters first. Fires "frame" when they and `summary` are new. */
export class World extends EventTarget {
  space = 0; // the space to request; `summary.space` is the one last received
  summary = null;
  main = new MainLevel();
  count = 0;
  characterCount = 0; // the rows from here on are light entities
  ids = new Float64Array();
  x = new Float32Array();
  y = new Float32Array();
  z = new Float32Array();
  yaw = new Float32Array();
  isPlayer = new Uint8Array();
  #shots = new WatchShots();
  #tick = 0; // as shown, between frames
  #targets = [[], [], []]; // x, y and z
  #movedAt = 0;
  #arrivesAt = 0;

  take(buffer) {
    const view = new DataView(buffer);
    const size = view.getUint32(0, true);
    const summary = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, size)));
    const count = (buffer.byteLength - 4 - size) / DOT_BYTES;
    const ids = new Float64Array(count);
    const isPlayer = new Uint8Array(count);
    const [x, y, z, yaw] = Array.from({ length: 4 }, () => new Float32Array(count));
    let characterCount = count;
    for (let row = 0, at = 4 + size; row < count; row++, at += DOT_BYTES) {
      ids[row] = view.getFloat64(at, true);
      x[row] = view.getFloat32(at + 8, true);
      y[row] = view.getFloat32(at + 12, true);
      yaw[row] = view.getFloat32(at + 16, true);
      isPlayer[row] = view.getUint16(at + 20, true);
      characterCount -= view.getUint16(at + 22, true);
      z[row] = view.getFloat32(at + 24, true);
    }

    this.#targets = [x.slice(), y.slice(), z.slice()];
    const elapsed = summary.time - this.summary?.time;
    const isNext = elapsed >= 0 && elapsed < JUMP_SECONDS && summary.space === this.summary.space;
    if (isNext) this.#startWhereShown(ids, x, y, z);
    else this.#tick = summary.tick;
    this.#shots.take(summary, isNext);
    Object.assign(this, { summary, count, characterCount, ids, x, y, z, yaw, isPlayer });
    this.#arrivesAt = performance.now() + GLIDE_MS;
    this.dispatchEvent(new Event("frame"));
  }

  /** Move everyone towards the latest frame. */
  advance(now) {
    const left = this.#arrivesAt - this.#movedAt;
    const share = left > 0 ? Math.min((now - this.#movedAt) / left, 1) : 1;
    [this.x, this.y, this.z].forEach((shown, axis) => {
      const target = this.#targets[axis];
      for (let row = 0; row < this.count; row++) shown[row] += (target[row] - shown[row]) * share;
    });
    if (this.summary) this.#tick += (this.summary.tick - this.#tick) * share;
    this.#movedAt = now;
  }

  /** Projectiles and areas, which only Watch's frames have. */
  paintShots(sketch) {
    this.#shots.paint(sketch, this.#tick);
  }

  placeOf(row) {
    return {
      x: this.x[row],
      y: this.y[row],
      z: this.z[row],
      isCharacter: row < this.characterCount,
    };
  }

  /** The ids of those within `reach` of a point, nearest first. */
  near(x, y, reach) {
    const found = [];
    for (let row = 0; row < this.count; row++) {
      const distance = Math.hypot(this.x[row] - x, this.y[row] - y);
      if (distance <= reach) found.push({ id: this.ids[row], distance });
    }
    return found.sort((a, b) => a.distance - b.distance).map(({ id }) => id);
  }

  /** The lowest and the highest corner around the characters, or else around the spawn square. */
  bounds() {
    const half = this.summary.spawn_half_extent;
    if (!this.characterCount) return [-half, -half, 0, half, half, 0];
    const columns = [this.x, this.y, this.z].map((each) => each.subarray(0, this.characterCount));
    const corner = (pick) => columns.map((column) => column.reduce((a, b) => pick(a, b)));
    return [...corner(Math.min), ...corner(Math.max)];
  }

  #startWhereShown(ids, x, y, z) {
    let rows; // needed only when somebody has come or gone
    ids.forEach((id, row) => {
      let old = row;
      if (this.ids[row] !== id) {
        rows ??= new Map(Array.from(this.ids, (each, at) => [each, at]));
        old = rows.get(id);
      }
      if (old === undefined) return;
      x[row] = this.x[old];
      y[row] = this.y[old];
      z[row] = this.z[old];
    });
  }
}
