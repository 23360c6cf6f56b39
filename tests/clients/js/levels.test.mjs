// Getting a level, on a socket whose server the tests play by hand.

import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Level, connect } from "../../../clients/js/index.js";
import { sha256 } from "../../../clients/js/sha256.js";
import * as wire from "../../../clients/js/wire.js";
import { dial, join, packet, welcome } from "./fake.mjs";

const digest = (bytes) => createHash("sha256").update(bytes).digest();
const bytesOf = (Type, values) => Buffer.from(Type.from(values).buffer);

/** One wall at `x`, in a grid of one cell. */
function packLevel(x, { item = 0 } = {}) {
  const body = Buffer.concat([
    bytesOf(Uint32Array, [1, 0, 1, 1, 1, 0, 0, 0]),
    bytesOf(Float64Array, [0, 0, 256, 0, 0, 1, 0, 0]),
    bytesOf(Float32Array, [x, -100, x, 100, Infinity]),
    bytesOf(Uint32Array, [0, 1, 1, item]),
  ]);
  const name = digest(body).subarray(0, 16);
  const packed = Buffer.concat([Buffer.from("ECSL\x01\0\0\0"), name, body]);
  const announce = () => packet(wire.S_LEVEL).bytes(name).u32(packed.length).finish();
  const piece = (from, to) =>
    packet(wire.S_LEVEL_PIECE).bytes(name).u32(from).bytes(packed.subarray(from, to)).finish();
  return { hash: name.toString("hex"), packed, announce, piece };
}

function dialInto(level, options) {
  const { socket, joining } = dial({ levels: new Map(), ...options });
  socket.hear(...welcome(), level.announce(), packet(wire.S_UDP_BOUND).finish());
  return { socket, joining };
}

test("SHA-256 agrees with Node's at every length of padding", () => {
  for (let length = 1; length < 200; length++) {
    const bytes = randomBytes(length).subarray(1);
    assert.deepEqual(Buffer.from(sha256(bytes)), digest(bytes));
  }
});

test("joining waits for the level, past the timeout while pieces come", async (context) => {
  context.mock.timers.enable({ apis: ["setInterval"] });
  const [level, levels] = [packLevel(50), new Map()];
  const { socket, joining } = dialInto(level, { levels, timeoutMs: 100 });
  for (const from of [0, 50]) {
    socket.hear(level.piece(from, from + 50), level.piece(7, 9), packLevel(1).piece(from + 50));
    context.mock.timers.tick(100);
    assert.equal(await Promise.race([joining, sleep(1)]), undefined);
  }
  socket.hear(level.piece(100));
  const client = await joining;
  client.leave();
  assert.deepEqual([client.level.hash, client.level.segments[0]], [level.hash, 50]);
  assert.deepEqual(Buffer.from(levels.get(level.hash)), level.packed);
});

test("a level that stops coming times out", async () => {
  const level = packLevel(50);
  const { socket, joining } = dialInto(level, { timeoutMs: 5 });
  socket.hear(level.piece(0, 50));
  await assert.rejects(joining, /within 5 ms/);
});

test("a shipped level may be an ArrayBuffer", async (context) => {
  const { hash, packed, announce } = packLevel(50);
  const levels = new Map([[hash, Uint8Array.from(packed).buffer]]);
  const { client } = await join(context, { levels, early: [announce()] });
  assert.equal(client.level.hash, hash);
});

test("clients share a cache by default, and another must be like a Map", async (context) => {
  const level = packLevel(70);
  await join(context, { early: [level.announce(), level.piece(0)] });
  const { client } = await join(context, { early: [level.announce()] });
  assert.equal(client.level.hash, level.hash);
  await assert.rejects(connect("ws://fake/", { name: "Ada", levels: {} }), /get and set/);
});

test("a bad level rejects the joining, and cannot be unpacked", async () => {
  const unsound = packLevel(50, { item: 1 });
  const { socket, joining } = dialInto(unsound);
  socket.hear(unsound.piece(0));
  await assert.rejects(joining, /malformed/);
  assert.throws(() => Level.unpack(unsound.packed), wire.ProtocolError);
});
