// Decodes the compact stream, as docs/reference/compact-stream.md gives it.

import { readAbilityPart } from "./ability-wire.js";
import { characterState, readMotion, wrapYaw } from "./state.js";
import { ProtocolError, Reader, checkedFigure, isNewer, since } from "./wire.js";

const [HAS_OWNER, HAS_OWN_PUBLIC, HAS_OWN_PRIVATE, HAS_RUN] = [1, 2, 4, 8];
const [HAS_ABILITIES, OWN_TELEPORTS_SHIFT] = [16, 5];
const [KIND_BITS, KIND_MASK] = [2, 3];
const [UPDATE, ENTER, LEAVE] = [0, 2, 3]; // 1 is an update that gives its own age
const [HAS_POSITION, HAS_VELOCITY, HAS_YAW, HAS_VERTICAL] = [4, 8, 16, 32];
const [HAS_STATUS, HAS_RECORD] = [64, 128];
const TELEPORTS_MASK = 15;

const MOST_IN_VIEW = 4096;
const [MAX_PUBLIC_BYTES, MAX_PRIVATE_BYTES] = [128, 512];
const WINDOW_TICKS = 64;
const VELOCITY_STEP = 4;
const YAW_STEP = 360 / 256;
const ZEROS = { x: 0, y: 0, z: 0, vx: 0, vy: 0, vz: 0, yaw: 0, status: 0 };

export class StreamDecoder {
  newestTick = null; // what to acknowledge
  #slots = new Map(); // by number: { id, teleports, history }, the last by tick, oldest first

  /**
   * What a datagram said, or null if it came late. Apply `left` first. Any of the owner's parts
   * that is null is as it was. A malformed datagram throws, and changes nothing.
   */
  decode(body, ownId = null) {
    const [tick, timeMs, sequence] = [body.u32(), body.u32(), body.u32()];
    const [baseline, flags, count] = [body.u8(), body.u8(), body.u16()];
    if (this.newestTick !== null && !isNewer(tick, this.newestTick)) return null;
    const owner = flags & HAS_OWNER ? readMotion(body) : null;
    const ownPublic = flags & HAS_OWN_PUBLIC ? readRecord(body) : null;
    const [speedScale, ownPrivate] = flags & HAS_OWN_PRIVATE ? readPrivate(body) : [null, null];
    const heads = readHeads(body, count, flags & HAS_RUN ? readVarint(body) : count);
    const entries = Array.from(heads, (head) => this.#readEntry(body, head, tick, timeMs, baseline));
    requireDistinct(entries.map(({ number }) => number));
    requireDistinct([ownId, ...entries.map(({ id }) => id).filter(Boolean)]);
    const { user, uses } = flags & HAS_ABILITIES ? readAbilityPart(body) : { user: null, uses: [] };
    this.newestTick = tick;

    const before = this.#teleportCounts();
    for (const entry of entries) this.#apply(entry, tick, timeMs);
    const after = this.#teleportCounts();
    const present = entries.filter(({ id }) => after.has(id));
    const states = present.map(expand);
    const updated = states.filter(({ id }) => before.has(id));
    const byId = (part) => new Map(present.filter((e) => e[part]).map((e) => [e.id, e[part]]));
    const jumped = (id) => before.get(id) !== after.get(id);
    return {
      tick,
      sequence,
      owner,
      ownPublic,
      ownPrivate,
      speedScale,
      hasEntries: count > 0,
      left: [...before.keys()].filter((id) => !after.has(id)),
      entered: states.filter(({ id }) => !before.has(id)),
      updated,
      teleported: new Set(updated.map(({ id }) => id).filter(jumped)),
      labels: byId("label"),
      records: byId("record"),
      user,
      uses: this.#byCharacter(uses),
      ownTeleports: owner && flags >> OWN_TELEPORTS_SHIFT,
    };
  }

  /** The entry that gives a slot to the character may not have come yet. */
  #byCharacter(uses) {
    const withIds = uses.map((use) => [this.#slots.get(use.slot)?.id, use]);
    return new Map(withIds.filter(([id, use]) => id % 256 === use.idByte));
  }

  /** Of everyone in view, by id. */
  #teleportCounts() {
    return new Map(Array.from(this.#slots.values(), (slot) => [slot.id, slot.teleports]));
  }

  /** The slot's number, who is in it (0 for nobody), their state in whole numbers, and the rest. */
  #readEntry(body, [number, head], tick, timeMs, baseline) {
    const kind = head & KIND_MASK;
    if (number >= MOST_IN_VIEW) throw new ProtocolError("a slot is beyond the largest view");
    if (kind === LEAVE) return { number, id: 0 };
    if (kind === ENTER) {
      const [id, label] = [body.characterId(), body.label()];
      const isRepeat = this.#slots.get(number)?.id === id;
      return { number, id, label: isRepeat ? null : label, ...readFields(body, head) };
    }
    const age = kind === UPDATE ? baseline : body.u8();
    const slot = this.#slots.get(number);
    const old = age ? slot?.history.get((tick - age) >>> 0) : { timeMs, state: ZEROS };
    if (!slot || !old || age >= WINDOW_TICKS) throw new ProtocolError("an update has no baseline");
    const expected = drifted(old.state, since(old.timeMs, timeMs));
    return { number, id: slot.id, ...readFields(body, head, expected) };
  }

  #apply({ number, id, state }, tick, timeMs) {
    const slots = this.#slots;
    if (!id) {
      slots.delete(number);
      return;
    }
    if (slots.get(number)?.id !== id) {
      // It may still be in another slot, whose leave has not come yet.
      for (const [other, slot] of slots) if (slot.id === id) slots.delete(other);
      slots.set(number, { id, history: new Map() });
    }
    slots.get(number).teleports = state.status & TELEPORTS_MASK;
    const { history } = slots.get(number);
    history.set(tick, { timeMs, state });
    for (const oldest of history.keys()) {
      if (since(oldest, tick) < WINDOW_TICKS) break;
      history.delete(oldest);
    }
  }
}

/** Each entry's slot and head. After the first `numbered`, slots follow on from 0. */
function* readHeads(body, count, numbered) {
  for (let i = 0; i < Math.min(numbered, count); i++) yield [readVarint(body), body.u8()];
  for (let i = numbered, slot = 0; i < count; i++, slot++) {
    let head = body.u8();
    for (; (head & KIND_MASK) === LEAVE && head !== LEAVE; head = body.u8()) {
      slot += head >> KIND_BITS;
    }
    yield [slot, head];
  }
}

function drifted(state, elapsedMs) {
  const drift = (velocity) => Math.floor((velocity * Math.min(elapsedMs, 0xffff) + 125) / 250);
  const { x, y, z, vx, vy, vz } = state;
  return inRange({ ...state, x: x + drift(vx), y: y + drift(vy), z: z + drift(vz) });
}

function inRange(state) {
  if (Object.values(state).every((number) => number === (number | 0))) return state;
  throw new ProtocolError("a state does not fit 32 bits");
}

function requireDistinct(numbers) {
  if (new Set(numbers).size < numbers.length) {
    throw new ProtocolError("a datagram names a slot or a character twice");
  }
}

function readFields(body, head, expected = ZEROS) {
  const state = { ...expected };
  if (head & HAS_POSITION) {
    state.x += readSigned(body);
    state.y += readSigned(body);
  }
  if (head & HAS_VELOCITY) {
    state.vx += readSigned(body);
    state.vy += readSigned(body);
  }
  if (head & HAS_YAW) state.yaw = body.u8();
  if (head & HAS_VERTICAL) {
    state.z += readSigned(body);
    state.vz += readSigned(body);
  }
  if (head & HAS_STATUS) state.status = body.u8();
  return { state: inRange(state), record: head & HAS_RECORD ? readRecord(body) : null };
}

function readRecord(body, most = MAX_PUBLIC_BYTES) {
  const size = readVarint(body);
  if (size > most) throw new ProtocolError(`a record of ${size} bytes is too large`);
  return body.take(size);
}

/** The speed scale, and the columns after it. */
function readPrivate(body) {
  const record = new Reader(readRecord(body, Float32Array.BYTES_PER_ELEMENT + MAX_PRIVATE_BYTES));
  return [checkedFigure(record.f32()), record.rest()];
}

function expand({ id, state: { x, y, z, vx, vy, vz, yaw } }) {
  const velocity = [vx, vy, vz].map((steps) => steps * VELOCITY_STEP);
  return characterState(id, [x, y, z, ...velocity, wrapYaw(yaw * YAW_STEP)]);
}

function readVarint(body) {
  let value = 0;
  for (let shift = 0; shift < 28; shift += 7) {
    const byte = body.u8();
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  throw new ProtocolError("a varint is longer than four bytes");
}

function readSigned(body) {
  const zigzag = readVarint(body);
  return (zigzag >> 1) ^ -(zigzag & 1);
}
