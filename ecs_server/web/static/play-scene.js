// Play's picture: only what this client has been sent, around its own character.

import { drawCircle } from "./canvas.js";
import { byId } from "./dom.js";
import { onDragOrClick, onZoom } from "./gestures.js";
import { sameOrNew } from "./main-level.js";
import { faded, palette } from "./palette.js";
import { Play3d } from "./play-3d.js";
import { colourOf } from "./play-characters.js";
import { PlayMap } from "./play-map.js";
import { Lunges, paintSwipes } from "./play-monsters.js";
import { nearby } from "./play-nearby.js";
import { Speech } from "./play-speech.js";
import { drawViewRadius } from "./scenery.js";
import { apart, pointOf } from "./vectors.js";

const TRAIL_MS = 3000;
const RADAR_RADIUS = 70;
const PICK_SLOP = 14; // pixels by which a click may miss
const TELEPORT = 400; // UU; a longer move in one frame counts as a teleport

/** Fires "pick", with the character as its detail, when one is clicked. */
export class PlayScene extends EventTarget {
  /** Each is called as `paint(sketch, others, now)`, and lies under the characters. */
  underlays = [(sketch, _, now) => this.#sketchTrail(sketch, now), paintSwipes];
  /** The same, but over the characters on the map. */
  effects = [];
  /** Each is called as `paint(context, camera, others, now)`, and lies over everything. */
  overlays = [];
  #canvas = byId("play-canvas");
  #trail = [];
  #lunges = new Lunges();
  #pointer = null; // [x, y], while a mouse is over the picture
  #opened = new Set();
  #session;
  #world;
  #stage;
  #map;
  #inDepth;

  constructor(session, world, stage) {
    super();
    [this.#session, this.#world, this.#stage] = [session, world, stage];
    this.#map = new PlayMap(this.#canvas, world, stage);
    this.#inDepth = new Play3d(this.#canvas, world, stage);
    const speech = new Speech(session);
    this.overlays.push((...picture) => speech.draw(...picture));
    onZoom(this.#canvas, (factor) => this.#view.camera.zoom(factor));
    onDragOrClick(this.#canvas, {
      drag: (right, down) => this.turn(right, down),
      click: (x, y) => this.#pick(x, y),
    });
    this.#canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
      this.#pointer = [offsetX, offsetY];
    });
    this.#canvas.addEventListener("pointerleave", () => (this.#pointer = null));
    session.addEventListener("change", () => this.#restart());
  }

  get bodyHeight() {
    return this.#world.summary?.capsule_height ?? 0;
  }

  /**
   * The [x, y, z] under the pointer, or null: a living character's middle, or else the level.
   * `height` is that of the shot over the player's feet, which the map aims level with.
   */
  pointedAt(height) {
    const { client } = this.#session;
    if (!this.#pointer) return null;
    const living = nearby(client).filter(({ id }) => client.combat?.health(id)?.points);
    const [best] = this.#under(living, ...this.#pointer).sort((a, b) => a.miss - b.miss);
    if (best) return pointOf(best.other, this.bodyHeight / 2);
    return this.#view.pointAt(...this.#pointer, client.me.z + height);
  }

  /** Turns the 3D camera, as a drag of so many pixels does. */
  turn(right, down) {
    if (this.#stage.is3d) this.#inDepth.camera.turn(right, down);
  }

  /** A stick's x and y on the screen, in world axes. */
  toWorldAxes(x, y) {
    return this.#stage.is3d ? this.#inDepth.camera.toWorldAxes(x, y) : [x, y];
  }

  draw(now) {
    const { client } = this.#session;
    const { summary, main } = this.#world;
    if (!summary) return;
    if (!client) {
      this.#view.drawWorld();
      return;
    }
    this.#extendTrail(client.shown, now);
    this.#opened = sameOrNew(this.#opened, openDoorsOf(client, main));
    const others = nearby(client);
    this.#lunges.animate(others, now);
    const [underlay, effects] = [this.underlays, this.effects].map((painters) => (sketch) => {
      for (const paint of painters) paint(sketch, others, now);
    });
    const { camera } = this.#view;
    const opened = this.#opened;
    const context = this.#view.draw({ client, others, opened, underlay, effects, now });
    for (const paint of this.overlays) paint(context, camera, others, now);
    drawRadar(context, camera, client.confirmed, others, summary);
  }

  get #view() {
    return this.#stage.is3d ? this.#inDepth : this.#map;
  }

  #restart() {
    this.#trail = [];
    this.#map.jump();
  }

  #pick(x, y) {
    const { client } = this.#session;
    if (!client) return;
    // Where they overlap, a click picks a pile first, then a living character, then any other.
    const { inventory, combat } = client;
    const rank = ({ id }) => (inventory?.loot(id) ? 0 : combat?.health(id)?.points ? 1 : 2);
    const cost = ({ other, miss, radius }) => miss + rank(other) * radius;
    const [best] = this.#under(nearby(client), x, y).sort((a, b) => cost(a) - cost(b));
    if (best) this.dispatchEvent(new CustomEvent("pick", { detail: best.other }));
  }

  #under(others, x, y) {
    return others
      .map((other) => ({ other, ...this.#view.missOf(other, x, y, PICK_SLOP) }))
      .filter(({ miss }) => miss <= PICK_SLOP);
  }

  #extendTrail(me, now) {
    const [place, last] = [pointOf(me), this.#trail.at(-1)];
    const step = last ? apart(last.place, place) : TELEPORT;
    if (step > TELEPORT) this.#restart();
    if (step > 0) this.#trail.push({ place, at: now });
    while (this.#trail.length > 1 && this.#trail[0].at < now - TRAIL_MS) this.#trail.shift();
  }

  #sketchTrail(sketch, now) {
    this.#trail.reduce((from, to) => {
      const colour = faded(palette.own, 0.7 * Math.max(1 - (now - to.at) / TRAIL_MS, 0));
      sketch.line([from.place, to.place], colour, 2.5);
      return to;
    });
  }
}

/** As the client predicts against them, unless it is on another level than the one drawn. */
function openDoorsOf({ level }, { shown, opened }) {
  if (level.hash !== shown.hash) return [...opened];
  const { open } = level.doors;
  return [...open.keys()].filter((door) => open[door]);
}

/** The whole view radius, which is wider than the screen. It turns with the camera. */
function drawRadar(context, camera, centre, others, summary) {
  const radius = Math.min(RADAR_RADIUS, camera.width / 10, camera.height / 5);
  const scale = radius / summary.leave_radius;
  const [rightX, rightY] = camera.right;
  context.save();
  const [bar, x] = [byId("abilities"), camera.width - radius - 22];
  const left = context.canvas.getBoundingClientRect().left + x - radius - 6;
  const isCovered = !bar.hidden && bar.getBoundingClientRect().right > left;
  context.translate(x, (isCovered ? bar.offsetTop + 8 : camera.height) - radius - 22);
  drawCircle(context, 0, 0, radius + 6, { fill: palette.ground, stroke: palette.line });
  context.clip();
  context.rotate(-Math.atan2(rightY, rightX));
  drawViewRadius(context, [0, 0], scale, summary);
  for (const other of others) {
    context.fillStyle = colourOf(other);
    context.fillRect((other.x - centre.x) * scale - 1, (other.y - centre.y) * scale - 1, 2, 2);
  }
  drawCircle(context, 0, 0, 3, { fill: palette.own });
  context.restore();
}
