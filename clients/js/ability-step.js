// One step of a character that has abilities: systems/physics/abilities.py, operation for operation.

import { BARELY_FALLING } from "./body.js";
import { characterState } from "./state.js";
import { accelerate } from "./stepping.js";
import { travel } from "./travel.js";

const { floor, fround, max, min, sqrt } = Math;

export const MAX_ABILITIES = 32;
export const [IDLE, CASTING, MOVING] = [0, 1, 2];
const [EVERYONE, ON_GROUND, IN_AIR, ONCE_IN_AIR, GOES_FACING] = [1, 2, 4, 8, 16];
const BLINK_SECONDS = 1 / 1048576;
const RADIANS_A_DEGREE = 0.017453292519943295;

/** The state of a character's abilities. Masks have a bit for each slot, as signed 32 bits. */
export const RESTED = Object.freeze({
  ability: 0,
  phase: IDLE,
  use: 0,
  leftUs: 0,
  velocityX: 0,
  velocityY: 0,
  spent: 0,
  given: 0,
  revoked: 0,
  usedInAir: 0,
  recharging: 0,
  rechargeUs: Object.freeze(Array(MAX_ABILITIES).fill(0)),
});

export function sameUser(a, b) {
  const sameField = (name) => name === "rechargeUs" || a[name] === b[name];
  const sameTimer = (us, slot) => us === b.rechargeUs[slot];
  return a === b || (Object.keys(RESTED).every(sameField) && a.rechargeUs.every(sameTimer));
}

/** Whether time would change nothing. `rules.abilities` has no element in an empty slot. */
export function isRested(rules, user) {
  const isTired = user.spent > 0 && rules.staminaPerSecond > 0;
  return user.phase === IDLE && !user.recharging && !isTired;
}

export function hasAbility(rules, user, slot) {
  const rule = rules.abilities[slot];
  if (!rule || (user.revoked >> slot) & 1) return false;
  return Boolean(rule.flags & EVERYONE || (user.given >> slot) & 1);
}

export function isAirJump({ flags, upSpeed }) {
  return !(flags & ON_GROUND) && upSpeed > 0;
}

export function canStart(rules, user, slot, isAirborne) {
  if (user.phase !== IDLE || !hasAbility(rules, user, slot)) return false;
  const rule = rules.abilities[slot];
  return (
    (rule.flags & (isAirborne ? IN_AIR : ON_GROUND)) !== 0 &&
    !(isAirborne && (user.usedInAir >> slot) & 1) &&
    user.rechargeUs[slot] <= (rule.charges - 1) * rule.cooldownUs &&
    (rule.cost === 0 || user.spent + rule.cost <= rules.maxStamina)
  );
}

/** The `result` and `user` after a timed input, and whether a use `started` or `tookEffect`. */
export function stepWithAbilities(state, before, input, speedScale, settings, level) {
  const { rules } = input;
  const user = { ...before, rechargeUs: [...before.rechargeUs] };
  const dt = min(input.durationUs / 1e6, settings.maxDeltaSeconds);
  const isAirborne = state.velocityZ !== 0;
  if (!isAirborne) user.usedInAir = 0;
  const isStopped = !(speedScale > 0);
  if (user.phase === CASTING && (isStopped || !rules.abilities[user.ability])) {
    [user.phase, user.leftUs] = [IDLE, 0];
  } else if (isStopped) {
    user.leftUs = 0;
  }
  const started = !isStopped && start(rules, user, input, isAirborne);
  const wholeUs = floor(dt * 1e6 + 0.5);
  recover(rules, user, wholeUs);

  const rule = rules.abilities[user.ability];
  let motion = [state.x, state.y, state.z, state.velocityX, state.velocityY, state.velocityZ];
  let tookEffect = false;
  for (let leftUs = wholeUs; ; ) {
    if (user.phase === CASTING && user.leftUs === 0) {
      [motion, tookEffect] = [takeEffect(rule, user, motion, input, settings, level), true];
    }
    if (user.phase === MOVING && user.leftUs === 0) {
      [motion, user.phase] = [slowedToAWalk(motion, input, speedScale, settings), IDLE];
    }
    if (leftUs === 0) break;

    const partUs = user.phase === IDLE ? leftUs : min(leftUs, user.leftUs);
    if (user.phase !== IDLE) user.leftUs -= partUs;
    const scale = user.phase === CASTING ? speedScale * rule.castSpeedScale : speedScale;
    const seconds = partUs === wholeUs ? dt : partUs / 1e6;
    motion = accelerate(motion, input, scale, settings, seconds);
    if (user.phase === MOVING) [motion[3], motion[4]] = [user.velocityX, user.velocityY];
    motion = travel(level, settings, motion, seconds);
    leftUs -= partUs;
  }
  const result = characterState(state.id, [...motion.map(fround), input.yaw]);
  return { result, user, started, tookEffect };
}

function start(rules, user, { pressed, sequence }, isAirborne) {
  const isWanted = (rule) => rule?.button && (pressed >> rule.button) & 1;
  const starts = (rule, slot) => isWanted(rule) && canStart(rules, user, slot, isAirborne);
  const slot = pressed >> 2 ? rules.abilities.findIndex(starts) : -1;
  if (slot < 0) return false;
  const rule = rules.abilities[slot];
  Object.assign(user, { ability: slot, use: sequence, phase: CASTING, leftUs: rule.castUs });
  user.spent += rule.cost;
  user.rechargeUs[slot] += rule.cooldownUs;
  user.recharging |= 1 << slot;
  if (isAirborne && rule.flags & ONCE_IN_AIR) user.usedInAir |= 1 << slot;
  return true;
}

function recover(rules, user, elapsedUs) {
  if (user.spent > 0) {
    const regained = rules.staminaPerSecond * (elapsedUs / 1e6);
    user.spent = fround(max(min(user.spent, rules.maxStamina) - regained, 0));
  }
  for (let slot = 0; slot < MAX_ABILITIES; slot++) {
    if (!((user.recharging >> slot) & 1)) continue;
    const rule = rules.abilities[slot];
    const owedUs = min(user.rechargeUs[slot], rule ? rule.charges * rule.cooldownUs : 0);
    user.rechargeUs[slot] = max(owedUs - elapsedUs, 0);
    if (owedUs <= elapsedUs) user.recharging &= ~(1 << slot);
  }
}

function takeEffect(rule, user, [x, y, z, vx, vy, vz], input, settings, level) {
  const [wayX, wayY] = direction(rule, input, settings);
  if (rule.distance > 0) {
    const speed = rule.distance / BLINK_SECONDS;
    const after = travel(level, settings, [x, y, z, wayX * speed, wayY * speed, vz], BLINK_SECONDS);
    [x, y, z] = after;
    vz = after[5] === 0 ? 0 : vz || BARELY_FALLING;
  }
  if (rule.upSpeed > 0) vz = rule.upSpeed;
  user.phase = IDLE;
  if (rule.speed > 0) {
    [vx, vy] = [fround(wayX * rule.speed), fround(wayY * rule.speed)];
    if (rule.moveUs > 0) {
      Object.assign(user, { phase: MOVING, leftUs: rule.moveUs, velocityX: vx, velocityY: vy });
    }
  }
  return [x, y, z, vx, vy, vz];
}

function direction(rule, { moveX, moveY, yaw }, { inputDeadZone }) {
  const length = sqrt(moveX * moveX + moveY * moveY);
  const isReleased = length === 0 || length < inputDeadZone;
  return isReleased || rule.flags & GOES_FACING ? headingOf(yaw) : [moveX / length, moveY / length];
}

function slowedToAWalk([x, y, z, vx, vy, vz], { moveX, moveY }, speedScale, { maxWalkSpeed }) {
  const push = min(sqrt(moveX * moveX + moveY * moveY), 1);
  const limit = speedScale > 0 ? push * maxWalkSpeed * speedScale : 0;
  const speed = sqrt(vx * vx + vy * vy);
  const share = speed > limit ? limit / speed : 1;
  return [x, y, z, vx * share, vy * share, vz];
}

/** The cosine and sine, by series: Math.cos differs between engines in the last bit. */
function headingOf(yaw) {
  const quarters = floor(yaw / 90 + 0.5);
  const a = (yaw - quarters * 90) * RADIANS_A_DEGREE;
  const a2 = a * a;
  let sine = a * (1 - (a2 / 6) * (1 - (a2 / 20) * (1 - (a2 / 42) * (1 - a2 / 72))));
  let cosine = 1 - (a2 / 2) * (1 - (a2 / 12) * (1 - (a2 / 30) * (1 - (a2 / 56) * (1 - a2 / 90))));
  if (quarters & 1) [cosine, sine] = [-sine, cosine];
  return quarters & 2 ? [-cosine, -sine] : [cosine, sine];
}
