import { Controls } from "./controls.js";
import { byId, setText } from "./dom.js";
import { onDragOrClick, onZoom } from "./gestures.js";
import { whole } from "./numbers.js";
import { Watch3d } from "./watch-3d.js";
import { ComponentList } from "./watch-components.js";
import { showDoors } from "./watch-doors.js";
import { Inspector } from "./watch-inspector.js";
import { WatchMap } from "./watch-map.js";
import { showSearch } from "./watch-search.js";
import { showStatistics } from "./watch-statistics.js";

/** The Watch tab: the entities in one space, on a map or in 3D. */
export class Watch {
  #canvas = byId("watch-canvas");
  #controls = new Controls();
  #unfitted; // the views that have yet to be aimed at this space
  #cutFor = null; // the space for which a cut was last chosen
  #pointer = null;
  #world;
  #stage;
  #map;
  #inDepth;
  #inspector;
  #components;

  constructor(api, world, stage) {
    [this.#world, this.#stage] = [world, stage];
    this.#map = new WatchMap(this.#canvas, world, stage);
    this.#inDepth = new Watch3d(this.#canvas, world, stage);
    this.#unfitted = new Set([this.#map, this.#inDepth]);
    this.#inspector = new Inspector(api, (space) => this.#showSpace(space));
    showStatistics(world);
    showDoors(world);
    this.#bindPointer();
    this.#bindTools();
    this.#bindSpaces();
    const choose = ({ id, space }) => {
      this.#showSpace(space);
      this.#follow(id);
    };
    showSearch(api, choose);
    this.#components = new ComponentList(api, choose);
  }

  /** What is on show, for the server to choose the entities of a frame by. */
  view() {
    const [left, top, right, bottom] = this.#view.area;
    const [component, selected] = [this.#components.chosen, this.#inspector.id];
    return { left, top, right, bottom, component, selected };
  }

  /** Call on every frame, with the time since the last. */
  steer(isShown, seconds) {
    const isFlying = isShown && this.#stage.is3d;
    const held = this.#controls.read(isFlying);
    if (isFlying && this.#inDepth.fly(held, seconds)) this.#takeOver();
  }

  draw(now) {
    const [world, view] = [this.#world, this.#view];
    if (world.summary?.space !== world.space) return;
    this.#offerCut();
    const row = world.ids.indexOf(this.#inspector.id);
    const selected = row < 0 ? null : world.placeOf(row);
    const isFollowing = Boolean(selected) && this.#inspector.isFollowing;
    if (this.#unfitted.has(view) && !world.main.isLoading) {
      view.fit(this.#levelBox ?? world.bounds());
      if (world.characterCount || isFollowing || this.#levelBox) this.#unfitted.delete(view);
    }
    byId("cut").disabled = isFollowing;
    view.draw({ selected, isFollowing, now });

    const [drawn, inView] = [world.count - world.characterCount, world.summary.lights_in_view];
    const note = `Showing ${whole(drawn)} of ${whole(inView)} light entities here; zoom in for all`;
    setText(byId("thinned"), drawn < inView ? note : "");
    setText(byId("pointer"), this.#pointer ? view.describe(...this.#pointer) : "");
  }

  get #view() {
    return this.#stage.is3d ? this.#inDepth : this.#map;
  }

  /** Around a mesh level; null for any other. */
  get #levelBox() {
    const { main, summary } = this.#world;
    return main.shown.isMesh ? main.shown.surfaces(summary.half_extent).box : null;
  }

  /** A level that is mostly indoors starts with its roof cut away. */
  #offerCut() {
    const [world, stage, box] = [this.#world, this.#stage, this.#levelBox];
    stage.options.offerCut(box);
    if (!box || this.#cutFor === world.space) return;
    this.#cutFor = world.space;
    const heights = world.main.shown.roofedSpawns(world.summary).map(([, , z]) => z);
    stage.options.cut = heights.length ? stage.cutOver(Math.max(...heights)) : Infinity;
  }

  #bindPointer() {
    const canvas = this.#canvas;
    onZoom(canvas, (...how) => this.#zoom(...how));
    onDragOrClick(canvas, {
      drag: (...how) => {
        this.#unfitted.delete(this.#view);
        if (this.#view.drag(...how)) this.#takeOver();
      },
      click: (x, y) => {
        // Clicking again selects the next of the entities that overlap here.
        const ids = this.#view.entitiesAt(x, y);
        this.#inspector.select(ids[(ids.indexOf(this.#inspector.id) + 1) % ids.length] ?? null);
      },
    });
    canvas.addEventListener("pointermove", (event) => {
      this.#pointer = [event.offsetX, event.offsetY];
    });
    canvas.addEventListener("pointerleave", () => (this.#pointer = null));
  }

  #bindTools() {
    const world = this.#world;
    const wholeWorld = () => [-1, -1, 0, 1, 1, 0].map((side) => side * world.summary.half_extent);
    const tools = {
      "zoom-in": () => this.#zoom(1.5),
      "zoom-out": () => this.#zoom(1 / 1.5),
      "fit-crowd": () => this.#fit(world.bounds()),
      "fit-world": () => this.#fit(this.#levelBox ?? wholeWorld()),
      "next-player": () => this.#followNextPlayer(),
    };
    for (const [id, use] of Object.entries(tools)) {
      byId(id).addEventListener("click", () => world.summary && use());
    }
    world.addEventListener("frame", () => {
      byId("next-player").disabled = !world.isPlayer.includes(1);
    });
  }

  #bindSpaces() {
    const [list, world] = [byId("space"), this.#world];
    let listed = "";
    list.addEventListener("change", () => {
      this.#inspector.follow(false);
      this.#showSpace(Number(list.value));
    });
    world.addEventListener("frame", () => {
      const { spaces } = world.summary;
      if (JSON.stringify(spaces) === listed) return;
      listed = JSON.stringify(spaces);
      const label = ([space, level, key]) =>
        (key === undefined ? `Space ${space}` : `Instance ${key}`) + (level && ` · ${level}`);
      list.replaceChildren(...spaces.map((each) => new Option(label(each), each[0])));
      list.value = world.space;
      list.hidden = spaces.length < 2;
    });
  }

  #showSpace(space) {
    if (space === this.#world.space) return;
    this.#world.space = byId("space").value = space;
    this.#unfitted = new Set([this.#map, this.#inDepth]);
  }

  #followNextPlayer() {
    const players = this.#world.ids.filter((_, row) => this.#world.isPlayer[row]);
    this.#follow(players[(players.indexOf(this.#inspector.id) + 1) % players.length]);
  }

  #follow(id) {
    this.#inspector.select(id);
    this.#inspector.follow(true);
  }

  #zoom(...how) {
    this.#unfitted.delete(this.#view);
    this.#view.zoom(...how);
  }

  #fit(bounds) {
    this.#takeOver();
    this.#view.fit(bounds);
  }

  /** Stop whatever moves the camera by itself. */
  #takeOver() {
    this.#unfitted.delete(this.#view);
    this.#inspector.follow(false);
  }
}
