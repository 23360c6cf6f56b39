// Watch from above.

import { Camera } from "./camera.js";
import { drawCircle } from "./canvas.js";
import { LevelLayer } from "./level-layer.js";
import { point } from "./numbers.js";
import { palette } from "./palette.js";
import { drawCrowd, drawLightEntities, drawScale, drawViewRadius } from "./scenery.js";

const CLICK_REACH = 14; // pixels
const VIEW_MARGIN = 40; // pixels beyond the map's edge, so that panning shows no gap

export class WatchMap {
  #camera = new Camera(0.1);
  #layer = new LevelLayer();
  #canvas;
  #world;
  #stage;

  constructor(canvas, world, stage) {
    [this.#canvas, this.#world, this.#stage] = [canvas, world, stage];
  }

  /** [left, top, right, bottom] around what it shows. */
  get area() {
    const camera = this.#camera;
    const far = camera.toWorld(camera.width + VIEW_MARGIN, camera.height + VIEW_MARGIN);
    return [...camera.toWorld(-VIEW_MARGIN, -VIEW_MARGIN), ...far];
  }

  /** `selected` is an entity's place and `isCharacter`, or null. */
  draw({ selected, isFollowing }) {
    const [camera, world, stage] = [this.#camera, this.#world, this.#stage];
    if (isFollowing) [camera.x, camera.y] = [selected.x, selected.y];
    const cut = isFollowing ? stage.cutOver(selected.z) : stage.options.cut;
    const look = { opened: world.main.opened, cut, hasMarks: true };
    const { context, sketch } = stage.beginMap(this.#canvas, camera, this.#layer, look);
    drawLightEntities(context, camera, world);
    drawCrowd(context, camera, world, world.main.shown.isMesh ? cut : Infinity);
    world.paintShots(sketch);
    if (selected) {
      const at = camera.toScreen(selected);
      if (selected.isCharacter) drawViewRadius(context, at, camera.scale, world.summary);
      drawCircle(context, ...at, camera.characterRadius + 9, { stroke: palette.text, width: 1.5 });
    }
    drawScale(context, camera);
  }

  /** `box` is the lowest corner, then the highest. */
  fit([left, top, , right, bottom]) {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    Object.assign(this.#camera, { width, height }).fit([left, top, right, bottom]);
  }

  zoom(...how) {
    this.#camera.zoom(...how);
  }

  /** Returns whether it moved the camera away from what it looked at. */
  drag(right, down) {
    this.#camera.pan(right, down);
    return true;
  }

  /** The ids of the entities at a point of the canvas, the best match first. */
  entitiesAt(x, y) {
    const camera = this.#camera;
    const reach = Math.max(CLICK_REACH, camera.characterRadius) / camera.scale;
    return this.#world.near(...camera.toWorld(x, y), reach);
  }

  describe(x, y) {
    return point(...this.#camera.toWorld(x, y));
  }
}
