// Draws projectiles, beams, blasts and areas, for Play and Watch.

import { clamp } from "./numbers.js";
import { faded } from "./palette.js";
import { toneOf } from "./tones.js";
import { along, apart, minus, pointOf, unit } from "./vectors.js";

const IMPACT_MS = 450;
const MOST_DRAWN = 500; // of each: projectiles, impacts and areas
const TAIL_SECONDS = 0.08;
const LEAST_RADIUS = 10; // UU
const SPARK_RADIUS = 45; // UU, of an impact with no blast
const CORE = "#ffffff";

export class Shots {
  #flying = [];
  #impacts = [];

  /** `frame` is what the client library's `projectiles.frame()` gives. */
  take({ flying, impacts }, now) {
    const recent = this.#impacts.filter(({ at }) => now - at < IMPACT_MS);
    this.#flying = flying.slice(0, MOST_DRAWN);
    this.#impacts = [...recent, ...impacts.map((each) => ({ ...each, at: now }))];
    this.#impacts = this.#impacts.slice(-MOST_DRAWN);
  }

  paint(sketch, areas, now) {
    for (const area of areas.slice(0, MOST_DRAWN)) paintArea(sketch, area);
    for (const shot of this.#flying) paintShot(sketch, shot);
    for (const impact of this.#impacts) {
      paintImpact(sketch, impact, clamp((now - impact.at) / IMPACT_MS, 0, 1));
    }
  }
}

function paintArea(sketch, area) {
  // One that began where a shot met a character is a sphere in the air. Its disc lies on the floor.
  const floor = sketch.surfaces?.floorUnder(area.x, area.y, area.z)?.z ?? area.z;
  const centre = [area.x, area.y, (area.z - floor < area.radius ? floor : area.z) + 4];
  const tone = toneOf(area.name);
  sketch.wedge(centre, area.radius, 0, 360, faded(tone, 0.3));
  sketch.ring(centre, area.radius, tone, 2);
}

function paintShot(sketch, shot) {
  const [head, start, tone] = [pointOf(shot), pointOf(shot.from), toneOf(shot.name)];
  if (shot.isHitscan) {
    paintBeam(sketch, start, head, tone, 1);
    return;
  }
  const velocity = [shot.velocityX, shot.velocityY, shot.velocityZ];
  const length = Math.min(TAIL_SECONDS * Math.hypot(...velocity), apart(start, head));
  const radius = Math.max(shot.radius, LEAST_RADIUS);
  sketch.line([along(head, unit(velocity), -length), head], faded(tone, 0.6), 3);
  sketch.ball(head, 1.8 * radius, faded(tone, 0.35));
  sketch.ball(head, radius, tone);
  sketch.ball(head, 0.5 * radius, faded(CORE, 0.8));
}

/** `age` goes from 0 to 1. */
function paintImpact(sketch, impact, age) {
  const [place, start, tone] = [pointOf(impact), pointOf(impact.from), toneOf(impact.name)];
  const [strength, growth] = [1 - age, 1 - 0.6 * (1 - age) ** 4];
  if (impact.isHitscan) paintBeam(sketch, start, place, tone, strength);
  if (impact.ended && impact.blastRadius) {
    sketch.ball(place, growth * impact.blastRadius, faded(tone, 0.5 * strength));
    sketch.ball(place, 0.4 * growth * impact.blastRadius, faded(CORE, 0.6 * strength ** 2));
    sketch.ring(place, impact.blastRadius, faded(tone, strength), 2);
  } else if (impact.hit !== "nothing") {
    // Short of the place, or the wall that it hit would hide the spark.
    const before = along(place, unit(minus(start, place)), SPARK_RADIUS / 2);
    sketch.ball(before, growth * SPARK_RADIUS, faded(tone, 0.8 * strength));
  }
}

function paintBeam(sketch, start, end, tone, strength) {
  sketch.line([start, end], faded(tone, 0.8 * strength), 6);
  sketch.line([start, end], faded(CORE, strength), 2);
}
