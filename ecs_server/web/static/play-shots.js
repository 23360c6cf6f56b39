// The projectiles and areas that the player is told of, and its own from the press.

import { Shots } from "./shots.js";

export class PlayShots {
  #session;
  #shots = new Shots();

  constructor(session, scene) {
    this.#session = session;
    session.addEventListener("change", () => (this.#shots = new Shots()));
    scene.effects.push((sketch, _, now) => {
      this.#shots.paint(sketch, session.client.projectiles?.areas ?? [], now);
    });
  }

  /** Call on every frame, shown or not, or old impacts would all burst on coming back. */
  advance() {
    const projectiles = this.#session.client?.projectiles;
    if (projectiles) this.#shots.take(projectiles.frame(), performance.now());
  }
}
