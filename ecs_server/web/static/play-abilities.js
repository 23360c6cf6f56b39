// The ability bar: a key and a button for each ability, with cooldowns, casts and stamina.

import { ABILITY_KEYS } from "./controls.js";
import { byId, element, setShare, setText } from "./dom.js";
import { countdown, whole } from "./numbers.js";
import { faded } from "./palette.js";
import { showStatus } from "./play-status.js";
import { spelled, toneOf } from "./tones.js";
import { pointOf } from "./vectors.js";

const CAST_RING = 70; // UU
const STREAK_SECONDS = 0.1;
const STREAK_HEIGHTS = [50, 90, 130]; // UU

export class AbilityBar {
  #session;
  #layout = null; // the names on the bar
  #buttons = [];
  #pressed = new Set(); // places on the bar, since the last frame
  #lastBits = 0;
  #wasJumping = false;

  constructor(session, controls, scene) {
    this.#session = session;
    controls.addEventListener("ability", ({ detail }) => this.#press(detail));
    scene.underlays.push((...picture) => this.#paintUses(...picture));
  }

  /**
   * Call on every frame, with what Controls has read. Gives the input's
   * `buttons`, and the name of the `projectile` that is being launched or cast, if any.
   */
  read({ abilities: heldPlaces, isJumping }) {
    if (isJumping && !this.#wasJumping) {
      this.#pressed.add(this.#slots.findIndex(({ isAirJump, ready }) => isAirJump && ready));
    }
    this.#wasJumping = isJumping;
    const { active, list = [] } = this.#session.client?.abilities ?? {};
    const down = this.#slots.filter((_, at) => heldPlaces.includes(at) || this.#pressed.has(at));
    const fresh = down.filter(({ button, ready }) => ready && !(this.#lastBits & (1 << button)));
    const casting = list.filter(({ name }) => active?.phase === "casting" && name === active.name);
    this.#pressed.clear();
    this.#lastBits = down.reduce((bits, { button }) => bits | (1 << button), 0);
    const { projectile } = [...casting, ...fresh].find((each) => each.projectile) ?? {};
    return { buttons: this.#lastBits, projectile };
  }

  draw() {
    const slots = this.#slots;
    const layout = JSON.stringify(slots.map(({ name }) => name));
    if (layout !== this.#layout) this.#build(slots, layout);
    if (!slots.length) return;
    const { active, stamina, maxStamina } = this.#session.client.abilities;
    slots.forEach((slot, at) => showSlot(this.#buttons[at], slot, active));

    byId("stamina").hidden = !slots.some(({ cost }) => cost);
    setShare(byId("stamina"), stamina / maxStamina);
    setText(byId("stamina-left"), whole(Math.floor(stamina)));
    byId("cast").hidden = active?.phase !== "casting";
    if (byId("cast").hidden) return;
    byId("cast").style.setProperty("--tone", toneOf(active.name));
    setShare(byId("cast"), 1 - active.secondsLeft / active.seconds);
    setText(byId("cast"), spelled(active.name));
  }

  /** Those that have a button. One that is not granted keeps its place, so that keys never move. */
  get #slots() {
    const list = this.#session.client?.abilities.list ?? [];
    return list.filter(({ button }) => button !== null).sort((a, b) => a.button - b.button);
  }

  #build(slots, layout) {
    this.#layout = layout;
    this.#buttons = slots.map(({ name, projectile }, at) => {
      const key = element("kbd", { hidden: !ABILITY_KEYS[at] }, ABILITY_KEYS[at]?.label ?? "");
      const parts = [element("b"), element("time"), element("span", {}, spelled(name))];
      const button = element("button", { ariaLabel: spelled(name) }, key, ...parts);
      button.style.setProperty("--tone", toneOf(projectile || name));
      button.addEventListener("click", () => this.#press(at));
      return button;
    });
    byId("ability-slots").replaceChildren(...this.#buttons);
    byId("abilities").hidden = byId("ability-keys").hidden = !slots.length;
  }

  #press(place) {
    const slot = this.#slots[place];
    if (!slot) return;
    this.#pressed.add(place);
    if (slot.ready) return;
    showStatus(`${spelled(slot.name)} ${whyNot(slot, this.#session.client)}`, true);
  }

  /** A ring under whoever casts, and streaks behind whoever dashes. */
  #paintUses(sketch, others) {
    const { abilities, shown } = this.#session.client;
    if (!abilities.list.length) return;
    const uses = others.map((other) => [other, abilities.usedBy(other.id)]);
    for (const [user, use] of [[shown, abilities.active], ...uses]) {
      if (use?.phase === "casting") sketch.ring(pointOf(user, 4), CAST_RING, toneOf(use.name), 3);
      if (use?.phase !== "moving") continue;
      const [x, y] = [user.velocityX, user.velocityY].map((speed) => speed * STREAK_SECONDS);
      for (const lift of STREAK_HEIGHTS) {
        const tail = [user.x - x, user.y - y, user.z + lift];
        sketch.line([tail, pointOf(user, lift)], faded(toneOf(use.name), 0.7), 4);
      }
    }
  }
}

function showSlot(button, slot, active) {
  const [, charges, wait] = button.children;
  const { name, granted, cost, cooldownSeconds, secondsToCharge } = slot;
  const state = name === active?.name ? "active" : slot.ready ? "ready" : "waiting";
  const title = `${spelled(name)}: ${cooldownSeconds} s cooldown${cost ? `, ${cost} stamina` : ""}`;
  button.dataset.state = granted ? state : "locked";
  if (button.title !== title) button.title = title;
  setShare(button, secondsToCharge / cooldownSeconds);
  setText(charges, slot.maxCharges > 1 ? `×${slot.charges}` : "");
  setText(wait, slot.charges ? "" : countdown(secondsToCharge));
}

function whyNot({ granted, charges, cost }, { abilities, speedScale, me }) {
  if (!granted) return "has not been granted to you";
  if (!speedScale) return "cannot be used while you cannot move";
  if (!charges) return "is not ready yet";
  if (cost > abilities.stamina) return `needs ${whole(cost)} stamina`;
  if (abilities.active) return `must wait for ${spelled(abilities.active.name)}`;
  return me.velocityZ === 0 ? "works only in the air" : "must wait until you land";
}
