// Starts a picture of the level and its overlays, as a map or in 3D.
// Play and Watch add their own to it.

import { beginDrawing } from "./canvas.js";
import { GlCanvas } from "./gl-canvas.js";
import { FloorPlan } from "./level-floors.js";
import { drawMapMarks } from "./level-marks.js";
import { openDoorTints, overlayTints, sketchPaths } from "./overlays.js";
import { Picture } from "./picture.js";
import { beginScene, drawGround } from "./scenery.js";
import { MapSketch } from "./sketch.js";
import { ViewOptions } from "./view-options.js";

const GRID_ON_ART = 0.07;
const GRID_ON_PLAIN = 0.24;
const LAMP_OUTDOORS = 0.3;
const CUT_STEP = 40; // UU; the map is painted again for each

export class Stage {
  options = new ViewOptions();
  is3d = false;
  #gl = new GlCanvas();
  #world;

  constructor(world) {
    this.#world = world;
  }

  /** Call once at the start of each frame. Says whether to draw in it. */
  beginFrame() {
    this.is3d = this.options.decide(this.#world.main.shown.isMesh, () => this.#gl.problem);
    if (!this.is3d) this.#gl.hide();
    this.options.explain(this.#world);
    return this.#gl.beginFrame() || !this.is3d;
  }

  /** The level's Surfaces, with these doors open and nothing above `cut`. */
  surfaces(opened, cut = Infinity) {
    const { main, summary } = this.#world;
    return main.shown.surfaces(summary.half_extent).arrange(opened, cut);
  }

  /** The cut at which a map shows the floor of someone who stands at this z. */
  cutOver(z) {
    return CUT_STEP * Math.floor((z + this.#world.summary.capsule_height) / CUT_STEP);
  }

  /** `layer` is the view's LevelLayer. Returns the context, and a Sketch that draws in it. */
  beginMap(canvas, camera, layer, { opened, cut, hasMarks = false }) {
    const { summary, main } = this.#world;
    const { shown } = main;
    const context = beginScene(canvas, camera);
    drawGround(context, camera, summary.half_extent);
    const tints = overlayTints(this.#world, this.options.overlays, opened);
    const floorCut = shown.isMesh ? cut : Infinity;
    const inputs = [
      shown,
      opened,
      floorCut,
      ...tints.flatMap((each) => [each.tree, each.leastUpright]),
    ];
    const paint = (target, from) => {
      if (!shown.isMesh) shown.relief?.draw(target, from);
      shown.walls?.draw(target, from, opened);
      if (shown.isMesh || tints.length) this.#floorPlan(from, opened, floorCut, tints).draw(target);
      if (hasMarks) drawMapMarks(target, from, shown, opened);
    };
    if (shown.hash || tints.length) layer.draw(context, camera, inputs, paint);
    const sketch = new MapSketch(context, camera);
    sketchPaths(sketch, summary, floorCut);
    return { context, sketch };
  }

  /** Sizes an OrbitCamera, which the caller then places. Returns the 2D context, for text. */
  begin3d(canvas, camera) {
    const { capsule_radius: radius, capsule_height: height } = this.#world.summary;
    const { context, ...size } = beginDrawing(canvas);
    Object.assign(camera, size, { body: { radius, height } });
    return context;
  }

  /** A Picture of the level and its overlays, for `show`. */
  picture(camera, surfaces, opened) {
    const { summary, main } = this.#world;
    const picture = new Picture(camera, surfaces, {
      gridStrength: main.shown.hasArt ? GRID_ON_ART : GRID_ON_PLAIN,
      lampStrength: main.shown.roofedSpawns(summary).length ? 1 : LAMP_OUTDOORS,
    });
    const tints = overlayTints(this.#world, this.options.overlays, opened);
    picture.tints = [...tints, ...openDoorTints(surfaces)];
    sketchPaths(picture, summary, surfaces.cut);
    return picture;
  }

  show(picture, canvas) {
    this.#gl.show(picture, canvas);
  }

  #floorPlan(camera, opened, cut, tints) {
    const plan = new FloorPlan(camera, cut);
    if (this.#world.main.shown.isMesh) {
      const { solid, box } = this.surfaces(opened, cut);
      plan.addFloors(solid, box[2], box[5]);
    }
    for (const tint of tints) plan.addTint(tint);
    return plan;
  }
}
