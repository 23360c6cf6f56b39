// The player's target, and the effects on it and on the player.

import { byId, element, setShare, setText } from "./dom.js";
import { countdown, whole } from "./numbers.js";
import { palette } from "./palette.js";
import { modeOf } from "./play-monsters.js";
import { hasActionCombat, nameOf } from "./play-nearby.js";
import { spelled, toneOf } from "./tones.js";
import { pointOf } from "./vectors.js";

const REFRESH_MS = 100;
const KEPT_MS = 3000; // after a click or a hit, before another in the fight can take its place
const RING = 50; // UU

/** Whom the player clicked, or is fighting. */
export class Target {
  #session;
  #id = null;
  #keptUntil = 0;
  #dueAt = 0;

  constructor(session, controls, scene) {
    this.#session = session;
    session.addEventListener("change", () => this.#reset());
    controls.addEventListener("cancel", () => (this.#id = null));
    scene.addEventListener("pick", ({ detail }) => this.#choose(detail.id));
    scene.underlays.push((sketch) => {
      if (this.state) sketch.ring(pointOf(this.state, 2), RING, palette.text, 2);
    });
  }

  /** Where it is, or null if there is none alive and in view. */
  get state() {
    const { client } = this.#session;
    const isAlive = this.#id !== null && client?.combat?.health(this.#id)?.points;
    return (isAlive && client.others.get(this.#id)) || null;
  }

  draw(now) {
    if (now < this.#dueAt) return;
    this.#dueAt = now + REFRESH_MS;
    const { client } = this.#session;
    showEffects(byId("own-effects"), client?.effects?.on() ?? []);
    const health = this.#id !== null && client?.combat?.health(this.#id);
    byId("target").hidden = !health;
    if (!health) return;
    setText(byId("target-name"), nameOf(client, this.#id));
    setText(byId("target-mode"), modeOf(client.characters.get(this.#id)) ?? "");
    setText(byId("target-health"), `${whole(health.points)} / ${whole(health.maximum)}`);
    setShare(byId("target-vitals"), health.points / health.maximum);
    showEffects(byId("target-effects"), client.effects?.on(this.#id) ?? []);
  }

  #choose(id) {
    const { client } = this.#session;
    if (!hasActionCombat(client) || id === client.me.id || !client.combat?.health(id)) return;
    [this.#id, this.#keptUntil] = [id, performance.now() + KEPT_MS];
  }

  #reset() {
    const { client } = this.#session;
    this.#id = null;
    client?.on("Hit", ({ attacker, target }) => {
      if (![attacker, target].includes(client.me.id)) return;
      const other = attacker === client.me.id ? target : attacker;
      const isKept = this.state && performance.now() < this.#keptUntil;
      if (!isKept || other === this.#id) this.#choose(other);
    });
  }
}

function showEffects(list, effects) {
  while (list.children.length > effects.length) list.lastChild.remove();
  effects.forEach(({ name, stacks, secondsLeft, harmful }, at) => {
    const item =
      list.children[at] ?? list.appendChild(element("li", {}, element("span"), element("time")));
    item.classList.toggle("harmful", harmful);
    item.style.setProperty("--tone", toneOf(name));
    setText(item.firstChild, spelled(name) + (stacks > 1 ? ` × ${stacks}` : ""));
    setText(item.lastChild, Number.isFinite(secondsLeft) ? `${countdown(secondsLeft)} s` : "");
  });
}
