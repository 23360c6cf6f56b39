// Reads what a server says of abilities. docs/reference/protocol.md has the layouts.

import { MAX_ABILITIES, MOVING } from "./ability-step.js";
import { ProtocolError, checkedFigure } from "./wire.js";

const [HAS_OWN_STATE, PHASE_SHIFT, MAX_SHOWN_USES] = [128, 5, 48];
const MAX_RECHARGE_US = 2 ** 32 - 1;

export const NO_RULES = { revision: 0, abilities: [], maxStamina: 0, staminaPerSecond: 0 };

/** Collects S_Ability packets until an S_AbilityRules ends their revision. */
export class RulesReader {
  #abilities = [];

  add(body) {
    const slot = body.u8();
    const rule = {
      button: body.u8(),
      flags: body.u8(),
      charges: body.u8(),
      cooldownUs: body.u32(),
      castUs: body.u32(),
      moveUs: body.u32(),
      castSpeedScale: amount(body.f64()),
      speed: amount(body.f64()),
      upSpeed: amount(body.f64()),
      distance: amount(body.f64()),
      cost: amount(body.f64()),
    };
    ({ kind: rule.name, name: rule.projectile } = body.label());
    const rechargeUs = rule.charges * rule.cooldownUs;
    check(rechargeUs > 0 && rechargeUs <= MAX_RECHARGE_US);
    check(slot < MAX_ABILITIES && rule.button < 16);
    this.#abilities[slot] = rule;
  }

  finish(body) {
    const revision = body.u8();
    const [maxStamina, staminaPerSecond] = [amount(body.f64()), amount(body.f64())];
    check(revision > 0);
    return { revision, abilities: this.#abilities.splice(0), maxStamina, staminaPerSecond };
  }
}

/** The end of an S_Stream: the player's state, or null if it is as it was, and others' uses. */
export function readAbilityPart(body) {
  const head = body.u8();
  const user = head & HAS_OWN_STATE ? readUser(body) : null;
  const length = head & ~HAS_OWN_STATE;
  check(length <= MAX_SHOWN_USES);
  return { user, uses: Array.from({ length }, () => readUse(body)) };
}

function readUser(body) {
  const user = {
    ability: body.u8(),
    phase: body.u8(),
    use: body.u32(),
    leftUs: body.u32(),
    velocityX: checkedFigure(body.f32()),
    velocityY: checkedFigure(body.f32()),
    spent: amount(body.f32()),
    given: body.u32() | 0,
    revoked: body.u32() | 0,
    usedInAir: body.u32() | 0,
    recharging: body.u32() | 0,
  };
  check(user.ability < MAX_ABILITIES && user.phase <= MOVING);
  const timer = (_, slot) => ((user.recharging >> slot) & 1 ? body.u32() : 0);
  return { ...user, rechargeUs: Array.from({ length: MAX_ABILITIES }, timer) };
}

function readUse(body) {
  const [slot, idByte, packed, number] = [body.u16(), body.u8(), body.u8(), body.u8()];
  const phase = packed >> PHASE_SHIFT;
  check(phase <= MOVING);
  return { slot, idByte, ability: packed % MAX_ABILITIES, phase, number };
}

function amount(figure) {
  check(figure >= 0);
  return checkedFigure(figure);
}

function check(isSound) {
  if (!isSound) throw new ProtocolError("an ability's figure is out of range");
}
