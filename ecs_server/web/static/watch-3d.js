// Watch in 3D, with a camera that flies, or follows an entity.

import { addMarks } from "./level-marks.js";
import { clamp, point, whole } from "./numbers.js";
import { OrbitCamera } from "./orbit-camera.js";
import { faded, palette } from "./palette.js";
import { addCrowd, canSee } from "./scenery-3d.js";
import { along, pointOf } from "./vectors.js";

const CLICK_REACH = 8; // pixels
const FOLLOW_DISTANCE = 900; // UU, at most, as following begins
const [LEAST_SPEED, MOST_SPEED] = [900, 40000]; // UU/s; it is faster when it looks from afar
const LEAST_AREA = 8000; // UU around the target, in which light entities are asked for
const LIGHT_HEIGHT = 2; // capsule radii
const THROUGH_WALLS = 0.22;

export class Watch3d {
  #camera = new OrbitCamera(48, 4000);
  #isFollowing = false;
  #surfaces = null;
  #canvas;
  #world;
  #stage;

  constructor(canvas, world, stage) {
    [this.#canvas, this.#world, this.#stage] = [canvas, world, stage];
  }

  /** [left, top, right, bottom] around what it looks at. */
  get area() {
    const {
      target: [x, y],
      distance,
    } = this.#camera;
    const half = Math.max(1.5 * distance, LEAST_AREA);
    return [x - half, y - half, x + half, y + half];
  }

  /** `selected` is an entity's place and `isCharacter`, or null. */
  draw({ selected, isFollowing, now }) {
    const [camera, world, stage] = [this.#camera, this.#world, this.#stage];
    const { opened, shown } = world.main;
    const context = stage.begin3d(this.#canvas, camera);
    const surfaces = stage.surfaces(opened, isFollowing ? Infinity : stage.options.cut);
    this.#surfaces = surfaces;
    if (isFollowing && !this.#isFollowing)
      camera.distance = Math.min(camera.distance, FOLLOW_DISTANCE);
    if (!isFollowing && this.#isFollowing) camera.focusAt(camera.arm);
    this.#isFollowing = isFollowing;
    if (isFollowing) camera.follow(selected, surfaces, now);
    else camera.release();

    const picture = stage.picture(camera, surfaces, opened);
    picture.throughWalls = THROUGH_WALLS;
    addCrowd(picture, world);
    world.paintShots(picture);
    addMarks(picture, context, shown, opened);
    if (selected) this.#mark(picture, selected);
    stage.show(picture, this.#canvas);
  }

  fit(box) {
    this.#isFollowing = false;
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    Object.assign(this.#camera, { width, height }).fit(box);
  }

  /** Towards the surface at a point of the canvas, unless it follows someone. */
  zoom(factor, x = this.#camera.width / 2, y = this.#camera.height / 2) {
    this.#camera.zoom(factor, (!this.#isFollowing && this.#pointAt(x, y)) || undefined);
  }

  /** Returns whether it moved the camera away from what it looked at. */
  drag(right, down, { isFirst, isAlternate }) {
    const camera = this.#camera;
    if (isFirst && !this.#isFollowing) {
      camera.release();
      camera.focusAt(this.#surfaces?.cast(camera.eye, camera.forward)?.distance ?? camera.arm);
    }
    const perPixel = camera.arm / camera.focalLength;
    if (isAlternate) camera.fly(-right * perPixel, down * perPixel, 0);
    else camera.turn(right, down);
    return isAlternate;
  }

  /** Moves as the keys or the gamepad say. Returns whether it left what it looked at. */
  fly({ x, y, rise, turn, isSprinting }, seconds) {
    const camera = this.#camera;
    const step = clamp(0.6 * camera.arm, LEAST_SPEED, MOST_SPEED) * seconds * (isSprinting ? 3 : 1);
    camera.turn(...turn.map((pixels) => pixels * seconds));
    camera.fly(x * step, 0, -y * step, rise * step);
    return Boolean(x || y || rise);
  }

  /** The ids of the entities that show at a point of the canvas, the best match first. */
  entitiesAt(x, y) {
    const [camera, world] = [this.#camera, this.#world];
    const found = [];
    for (let row = 0; this.#surfaces && row < world.count; row++) {
      const place = world.placeOf(row);
      const height = place.isCharacter ? camera.body.height : LIGHT_HEIGHT * camera.body.radius;
      const miss = camera.miss(place, height, x, y);
      if (miss > CLICK_REACH || !canSee(camera, this.#surfaces, place, height)) continue;
      found.push({ id: world.ids[row], miss: Math.max(miss, 0), size: camera.spot(place)?.[2] });
    }
    return found.sort((a, b) => a.miss - b.miss || b.size - a.size).map(({ id }) => id);
  }

  describe(x, y) {
    const place = this.#pointAt(x, y);
    return place ? `${point(...place)} · z ${whole(place[2])}` : "";
  }

  #pointAt(x, y) {
    const { eye } = this.#camera;
    const ray = this.#camera.rayThrough(x, y);
    const hit = this.#surfaces?.cast(eye, ray);
    return hit ? along(eye, ray, hit.distance) : null;
  }

  #mark(picture, selected) {
    const [camera, { summary }, feet] = [this.#camera, this.#world, pointOf(selected, 2)];
    const pixel = 1 / (camera.project(feet)?.[2] ?? 1);
    picture.ring(feet, 1.3 * camera.body.radius + 6 * pixel, "#ffffff", 2.5);
    if (!selected.isCharacter) return;
    picture.ring(feet, summary.enter_radius, palette.own, 1.5);
    picture.ring(feet, summary.leave_radius, faded(palette.own, 0.4), 1);
  }
}
