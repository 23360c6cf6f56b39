// Watch's projectiles. The server sends them as it does to players, so the same library flies them.

import { Flights } from "./client/projectiles.js";
import { Shots } from "./shots.js";

export class WatchShots {
  #flights = null;
  #shots = new Shots();
  #feed = null;

  /** `isNext` is false after a seek, a change of space or a long gap. */
  take({ projectiles: feed = null, tick, tick_rate: tickRate }, isNext) {
    this.#feed = feed && { areas: feed.areas, tickRate };
    if (!feed || !isNext) this.#flights = null;
    if (!feed) return;
    const isFirst = !this.#flights;
    const flights = (this.#flights ??= new Flights());
    for (const kind of feed.kinds) flights.learn(kind);
    const notes = Uint8Array.from(atob(feed.notes), (byte) => byte.charCodeAt(0));
    flights.apply(notes, tick, 0);
    if (isFirst) flights.frame(tick, tickRate); // its impacts are in the past
  }

  paint(sketch, tick) {
    if (!this.#feed) return;
    const now = performance.now();
    this.#shots.take(this.#flights.frame(tick, this.#feed.tickRate), now);
    this.#shots.paint(sketch, this.#feed.areas, now);
  }
}
