// Hides corrections, such as a knock-back's, by showing the player glide to the right place.

const EASING_MS = 300;
const LONGEST_EASED = 1500; // UU; a larger correction is shown at once
const NONE = [0, 0, 0];

/** How far from its predicted place the player is shown. That shrinks to nothing. */
export class Easing {
  #offset = NONE;
  #since = 0;
  #teleports = null;

  shown(state, now) {
    const share = Math.min(Math.max(1 - (now - this.#since) / EASING_MS, 0), 1) ** 2;
    const [x, y, z] = this.#offset.map((away) => away * share);
    return Object.freeze({ ...state, x: state.x + x, y: state.y + y, z: state.z + z });
  }

  /** The prediction may have changed. `teleports` is the server's count, or null. */
  correct(before, after, now, teleports) {
    if (teleports !== null && teleports !== this.#teleports) {
      [this.#offset, this.#teleports] = [NONE, teleports];
    } else if (before.x !== after.x || before.y !== after.y || before.z !== after.z) {
      const { x, y, z } = this.shown(before, now);
      const offset = [x - after.x, y - after.y, z - after.z];
      this.#offset = Math.hypot(...offset) <= LONGEST_EASED ? offset : NONE;
      this.#since = now;
    }
  }
}
