// The View panel, which Play and Watch share: 3D or the map, the overlays, and Watch's cut.

import { byId, fillTrack, setPressed, setText } from "./dom.js";
import { whole } from "./numbers.js";

const OVERLAYS = ["collision", "walkable", "paths"];

export class ViewOptions {
  /** The names of those that are on. */
  overlays = new Set();
  #panel = byId("view-options");
  #slider = byId("cut");
  #cut = Infinity;
  #chosen = null; // whether the user asked for 3D; until then the level decides

  constructor() {
    byId("show-3d").addEventListener("click", () => (this.#chosen = true));
    byId("show-map").addEventListener("click", () => (this.#chosen = false));
    for (const name of OVERLAYS) {
      byId(`show-${name}`).addEventListener("click", ({ target }) => {
        if (!this.overlays.delete(name)) this.overlays.add(name);
        setPressed(target, this.overlays.has(name));
      });
    }
    this.#slider.addEventListener("input", () => (this.cut = this.#slider.valueAsNumber));
  }

  /** The z above which Watch draws nothing. */
  get cut() {
    return this.#cut;
  }

  set cut(z) {
    this.#cut = z < Number(this.#slider.max) ? z : Infinity;
    this.#slider.value = Math.min(z, this.#slider.max);
    fillTrack(this.#slider);
    setText(byId("cut-shown"), this.#cut < Infinity ? `${whole(z)} UU` : "nothing");
  }

  /** Gives the cut's slider the heights of a box, or hides it for null. */
  offerCut(box) {
    byId("cut-row").hidden = !box;
    const [min, max] = box ? [Math.floor(box[2]), Math.ceil(box[5]) + 1].map(String) : ["0", "0"];
    if (min === this.#slider.min && max === this.#slider.max) return;
    Object.assign(this.#slider, { min, max });
    this.cut = box ? this.#cut : Infinity;
  }

  /** Says why an overlay that is on shows nothing. */
  explain({ summary, main }) {
    const notes = [
      summary?.walkable === "" && "Baking the walkable areas…",
      summary?.paths?.length === 0 && "No NPC is on its way anywhere.",
      this.overlays.has("collision") && !main.shown.hash && "Nothing blocks on the empty plane.",
    ];
    setText(byId("view-note"), notes.filter(Boolean).join(" "));
  }

  /** Puts the panel into this view's sidebar. */
  moveTo(view) {
    view.querySelector(".view-options-place").append(this.#panel);
  }

  /** Whether to draw in 3D now. If that is wanted, `problem()` says why it cannot be. */
  decide(isMesh, problem) {
    const isWanted = this.#chosen ?? isMesh;
    const why = isWanted ? problem() : "";
    const mode = isWanted && !why ? "3d" : "map";
    setText(byId("view-problem"), why);
    if (document.body.dataset.mode !== mode) {
      document.body.dataset.mode = mode;
      for (const each of ["3d", "map"]) setPressed(byId(`show-${each}`), each === mode);
    }
    return mode === "3d";
  }
}
