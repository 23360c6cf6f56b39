// Attacking, and what the player sees of a fight: reach, hits, health and death.

import { drawCircle, drawLabel } from "./canvas.js";
import { byId, setShare, setText } from "./dom.js";
import { brief, whole } from "./numbers.js";
import { faded, palette } from "./palette.js";
import { HealthChanges } from "./play-health-changes.js";
import { bearing, hasActionCombat, nameOf, nearby } from "./play-nearby.js";
import { report, showStatus } from "./play-status.js";
import { pointOf } from "./vectors.js";
import { sleep } from "./api.js";

const HIT_SHOWN_MS = 900;
const [RISE, LINE_HEIGHT] = [24, 15]; // pixels, of a number
const MOST_DROP = 4 * LINE_HEIGHT;
const SWING_MS = 250;
const LONGEST_TURN_MS = 1500;
const POLL_MS = 10;
const TARGET_RING = 60; // UU

export class Combat {
  /** The yaw to hold while turning on a clicked target. */
  aim = undefined;
  #session;
  #hits = [];
  #changes = new HealthChanges();
  #swungAt = -Infinity;
  #diedAt = null;
  #killer = null;

  constructor(session, controls, scene) {
    this.#session = session;
    session.addEventListener("change", () => this.#reset());
    controls.addEventListener("attack", () => this.#attackAhead());
    scene.addEventListener("pick", ({ detail }) => this.#turnAndAttack(detail));
    scene.underlays.push((...picture) => this.#paintReach(...picture));
    scene.overlays.push((...picture) => this.#paintHits(...picture));
  }

  draw(now) {
    const combat = this.#session.client?.combat;
    const health = combat?.health();
    byId("vitals").hidden = !health;
    byId("death").hidden = health?.points !== 0;
    if (!health || !combat.rules) return;
    if (hasActionCombat(this.#session.client)) {
      const changes = this.#changes.take(this.#session.client, performance.now());
      for (const change of changes) this.#addHit({ ...change, isQuiet: true });
    }
    setText(byId("health"), `${whole(health.points)} / ${whole(health.maximum)}`);
    setShare(byId("vitals"), health.points / health.maximum);
    setText(byId("reach"), `${whole(combat.rules.range)} UU · ${brief(combat.rules.arc_degrees)}°`);

    if (health.points === 0) {
      this.#diedAt ??= now;
      const left = Math.max(combat.rules.respawn_seconds - (now - this.#diedAt) / 1000, 0);
      setText(byId("death-cause"), this.#killer ? `Killed by ${this.#killer}` : "You died");
      setText(byId("respawn"), `Respawning in ${Math.ceil(left)} s`);
    } else if (this.#diedAt !== null) {
      this.#diedAt = this.#killer = null;
      showStatus("Respawned");
    }
  }

  #reset() {
    const { client } = this.#session;
    this.#hits = [];
    this.#changes = new HealthChanges();
    this.#diedAt = this.#killer = null;
    this.aim = undefined;
    for (const id of ["health", "death-cause"]) setText(byId(id), "");
    client?.on("Hit", ({ attacker, target, damage, killed }) => {
      if (target === client.me.id && killed) this.#killer = attacker && nameOf(client, attacker);
      this.#changes.explain(target, damage, performance.now());
      this.#addHit({ target, damage, killed });
    });
  }

  #addHit(hit) {
    const [{ client }, { target }, at] = [this.#session, hit, performance.now()];
    const isOwn = target === client.me.id;
    const place = isOwn ? client.me : client.others.get(target);
    this.#hits = this.#hits.filter((each) => at - each.at < HIT_SHOWN_MS);
    // Its number starts a line below the last one on that target.
    const last = this.#hits.findLast((each) => each.target === target);
    const below = last ? last.drop + LINE_HEIGHT - (RISE * (at - last.at)) / HIT_SHOWN_MS : 0;
    const drop = below > MOST_DROP ? 0 : Math.max(below, 0);
    if (place) this.#hits.push({ ...hit, place, isOwn, at, drop });
  }

  #attackAhead() {
    const { client } = this.#session;
    if (!client?.combat?.rules) return;
    this.#swungAt = performance.now();
    const target = targetAhead(client, nearby(client));
    if (target) attack(client, target.id);
    else showStatus("Nobody is in reach", true);
  }

  async #turnAndAttack(target) {
    const { client } = this.#session;
    if (!client.combat?.rules || !client.combat.health(target.id)) return;
    const aim = (this.aim = bearing(client.me, target));
    // The server checks the arc with its own yaw, so the turn must reach it before the attack.
    const faces = ({ yaw }) => isInArc(yaw, aim, client.combat.rules);
    const deadline = performance.now() + LONGEST_TURN_MS;
    while (![client.me, client.confirmed].every(faces) && performance.now() < deadline) {
      await sleep(POLL_MS);
      if (this.aim !== aim) return; // a later click has taken over
    }
    this.#swungAt = performance.now();
    await attack(client, target.id);
    if (this.aim === aim) this.aim = undefined;
  }

  #paintReach(sketch, others, now) {
    const { client } = this.#session;
    const rules = client.combat?.rules;
    if (!rules || !client.combat.health()?.points) return;
    const [{ yaw }, half] = [client.shown, rules.arc_degrees / 2];
    const flash = Math.min(Math.max(1 - (now - this.#swungAt) / SWING_MS, 0), 1);
    const colour = faded(palette.own, 0.12 + 0.4 * flash);
    sketch.wedge(pointOf(client.shown), rules.range, yaw - half, yaw + half, colour);
    const target = targetAhead(client, others);
    if (target) sketch.ring(pointOf(target), TARGET_RING, palette.danger, 2);
  }

  #paintHits(context, camera, others, now) {
    const present = [this.#session.client.shown, ...others];
    context.save();
    Object.assign(context, { shadowColor: palette.ground, shadowBlur: 3 });
    context.font = `bold ${context.font.replace(/^\d+px/, "14px")}`;
    for (const { target, place, damage, killed, isOwn, isQuiet, at, drop } of this.#hits) {
      const age = Math.max((now - at) / HIT_SHOWN_MS, 0);
      const spot = age < 1 && camera.spot(present.find(({ id }) => id === target) ?? place);
      if (!spot) continue;
      const [x, y, size] = spot;
      const harm = isOwn || killed ? palette.danger : palette.edited;
      const colour = faded(damage < 0 ? palette.own : harm, 1 - age * age);
      const text = `${damage < 0 ? "+" : "−"}${whole(Math.abs(damage))}`;
      const radius = size + (killed ? 40 : 12) * age;
      if (!isQuiet) drawCircle(context, x, y, radius, { stroke: colour, width: 2 });
      drawLabel(context, text, x + radius + 4, y + drop - RISE * age, colour, "left");
    }
    context.restore();
  }
}

function attack(client, id) {
  const name = nameOf(client, id);
  return report(client.combat.attack(id), ({ damage, killed }) =>
    killed ? `Killed ${name}` : `Hit ${name} for ${damage}`,
  );
}

/** The nearest living character that is in range and inside the attack's arc. */
function targetAhead({ me, combat }, others) {
  const { rules } = combat;
  const isInReach = (other) =>
    other.distance <= rules.range && isInArc(me.yaw, bearing(me, other), rules);
  return others.find((other) => isInReach(other) && combat.health(other.id)?.points);
}

function isInArc(yaw, direction, rules) {
  const turn = ((direction - yaw + 540) % 360) - 180;
  return Math.abs(turn) <= rules.arc_degrees / 2;
}
