// Play from above.

import { Camera } from "./camera.js";
import { LevelLayer } from "./level-layer.js";
import { drawOthers, drawOwn } from "./play-characters.js";
import { drawCrowd, drawScale, drawViewRadius } from "./scenery.js";

const CAMERA_LAG_MS = 180; // a camera that trails a little makes acceleration visible

export class PlayMap {
  camera = new Camera(0.26);
  #layer = new LevelLayer();
  #drawnAt = -Infinity;
  #cut = Infinity;
  #canvas;
  #world;
  #stage;

  constructor(canvas, world, stage) {
    [this.#canvas, this.#world, this.#stage] = [canvas, world, stage];
  }

  /** The camera goes straight to the character next time. */
  jump() {
    this.#drawnAt = -Infinity;
  }

  /** Behind the dialog, until a player joins. */
  drawWorld() {
    drawCrowd(this.#begin(this.#world.main.opened, Infinity).context, this.camera, this.#world);
  }

  draw({ client, others, opened, underlay, effects, now }) {
    const [{ camera }, { shown: me }] = [this, client];
    const share = 1 - Math.exp((this.#drawnAt - now) / CAMERA_LAG_MS);
    camera.x += (me.x - camera.x) * share;
    camera.y += (me.y - camera.y) * share;
    this.#drawnAt = now;
    if (me.velocityZ === 0) this.#cut = this.#stage.cutOver(me.z);

    const { context, sketch } = this.#begin(opened, this.#cut);
    const surfaces = this.#world.main.shown.isMesh ? this.#stage.surfaces(opened) : null;
    drawViewRadius(context, camera.toScreen(client.confirmed), camera.scale, this.#world.summary);
    underlay(sketch);
    drawOthers(context, camera, client, others, surfaces);
    drawOwn(context, camera, client, surfaces);
    effects(sketch);
    drawScale(context, camera);
    return context;
  }

  /** A map has no depth, so the caller gives the z. */
  pointAt(x, y, z) {
    return [...this.camera.toWorld(x, y), z];
  }

  /** By how many pixels a click misses a character, and that character's radius in pixels. */
  missOf(other, x, y) {
    const [middleX, middleY, radius] = this.camera.spot(other);
    return { miss: Math.hypot(x - middleX, y - middleY) - radius, radius };
  }

  #begin(opened, cut) {
    return this.#stage.beginMap(this.#canvas, this.camera, this.#layer, { opened, cut });
  }
}
