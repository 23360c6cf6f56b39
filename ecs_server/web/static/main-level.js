// The level of the space on show, its doors and its overlays.
// Each is fetched again when a frame says that it has changed.

import { ShownLevel } from "./shown-level.js";

/** The answer to one kind of request, which ecs_server/web/level_feed.py describes. */
class Fetched {
  value = null;
  #wanted = "";
  #key = "";
  #space = 0;
  #isFetching = false;
  #type;
  #make;

  constructor(type, make) {
    [this.#type, this.#make] = [type, make];
  }

  get isAwaited() {
    return Boolean(this.#wanted) && !this.value;
  }

  /** An empty key means that there is nothing to fetch. */
  async follow(api, space, key) {
    if (!key || (space !== this.#space && key !== this.#key)) [this.value, this.#key] = [null, ""];
    [this.#space, this.#wanted] = [space, key];
    if (key === this.#key || this.#isFetching) return;
    this.#isFetching = true;
    const answer = await api.ask(this.#type, { space });
    this.#isFetching = false;
    if (!(answer instanceof ArrayBuffer) || space !== this.#space) return;
    const { about, parts } = unpack(answer);
    this.#key = about.key;
    this.value = about.key ? this.#make(about, parts) : null;
  }
}

export class MainLevel {
  /** The numbers of the open doors. It is replaced when they change. */
  opened = new Set();
  #plane = new ShownLevel();
  #level = new Fetched("level", (about, parts) => new ShownLevel(about, parts));
  #collision = new Fetched("collision", (about, parts) => new ShownLevel(about, parts));
  #walkable = new Fetched("walkable", (_, { areas = [] }) => areas);

  get shown() {
    return this.#level.value ?? this.#plane;
  }

  get isLoading() {
    return this.#level.isAwaited;
  }

  /** What blocks characters, as a ShownLevel; null until it has come. */
  get collision() {
    return this.shown.hasArt ? this.#collision.value : this.shown;
  }

  /** Six numbers for each walkable rectangle, or null. */
  get walkable() {
    return this.#walkable.value;
  }

  follow(api, summary, overlays) {
    const { space, level, open_doors: open, walkable = "" } = summary;
    this.opened = sameOrNew(this.opened, open);
    this.#level.follow(api, space, level);
    this.#collision.follow(api, space, overlays.has("collision") && this.shown.hasArt ? level : "");
    this.#walkable.follow(api, space, walkable);
  }
}

/** The Set itself if it holds just these numbers, or else a new one. */
export function sameOrNew(set, numbers) {
  const isSame = numbers.length === set.size && numbers.every((each) => set.has(each));
  return isSame ? set : new Set(numbers);
}

const PART_TYPES = {
  packed: Uint8Array,
  corners: Float32Array,
  colours: Uint8Array,
  doors: Uint16Array,
  segment_doors: Uint16Array,
  areas: Float32Array,
};

function unpack(answer) {
  let at = 4 + new DataView(answer).getUint32(0, true);
  const about = JSON.parse(new TextDecoder().decode(answer.slice(4, at)));
  const parts = {};
  for (const [name, bytes] of Object.entries(about.parts)) {
    parts[name] = new PART_TYPES[name](answer.slice(at, (at += bytes)));
  }
  return { about, parts };
}
