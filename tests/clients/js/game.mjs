// Plays the conformance suite's game and the standard modules on a real server: node game.mjs URL.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { connect, nextRequestId } from "../../../clients/js/index.js";
import { speed, stop, until } from "./waiting.mjs";

const url = process.argv[2];

function collect(client, name) {
  const packets = [];
  client.on(name, (packet) => packets.push(packet));
  return packets;
}

async function succeeds(request) {
  const { ok, message } = await request;
  assert.ok(ok, message);
}

async function place(client, x, watcher) {
  client.send("Jump", { x });
  await until(() => client.confirmed.x === x && watcher.others.get(client.me.id)?.x === x);
}

const scenes = {
  async fields(ada) {
    const pages = [{ title: "Zoë", reagents: [{ item: -4, rare: false }], school: null }];
    const at = { x: 1.5, y: -2, z: 3 };
    const cast = { school: "FROST", at, pages, seal: Uint8Array.of(0, 255), grid: [[1, 2], []] };
    for (const [change, message] of [
      [{ school: "WATER" }, "Cast.school must be one of FIRE, FROST"],
      [{ at: { x: 1, y: 2 } }, "Cast.at must be { x, y, z }"],
      [{ seal: "text" }, "Cast.seal must be a Uint8Array"],
      [{ pages: [{ title: "", reagents: [{}] }] }, "Cast.pages[0].reagents[0].item must be int"],
    ]) {
      assert.throws(() => ada.send("Cast", { ...cast, request: 1, ...change }), { message });
    }
    const echo = await ada.request("Cast", cast);
    assert.deepEqual(echo, { ...cast, request: echo.request, aim: null });

    ada.send("Slow", { scale: 0.3 });
    await until(() => ada.speedScale === Math.fround(0.3));
    const { columns } = ada.characters.get(ada.me.id);
    const values = ["flag", "debt", "mask"].map((name) => columns[`Sample.${name}`]);
    assert.deepEqual(values, [true, -(2 ** 40), 2n ** 63n]);
    (await connect(url, { name: "New", schemaHash: ada.schema.hash })).leave();
  },

  async link() {
    const link = { delayMs: 40, loss: 0.1 };
    const client = await connect(url, { name: "Cy", link });
    assert.ok(client.roundTripMs >= 2 * link.delayMs);
    await until(
      () => client.confirmed.velocityY < -200,
      () => client.move(-0.3, -0.6),
    );
    link.delayMs = 10;
    await stop(client);
    assert.equal(client.corrections, 0);
    assert.equal(client.me.yaw, Math.fround((Math.atan2(-0.6, -0.3) * 180) / Math.PI));
    client.leave();
    assert.equal((await client.closed).reason, null);
    await assert.rejects(connect(url, { name: "", link }), { reason: 1, message: /name/ });
  },

  async chat(ada, bea) {
    const heard = collect(bea, "Heard");
    await succeeds(ada.chat.say("héllo 🌍"));
    await succeeds(ada.chat.say("all", "global"));
    await succeeds(ada.chat.whisper("Bea", "psst"));
    assert.equal((await ada.chat.whisper("Nobody", "psst")).ok, false);
    await until(() => heard.length === 3);
    const from = { sender: ada.me.id, name: "Ada" };
    assert.deepEqual(heard, [
      { ...from, channel: "nearby", text: "héllo 🌍" },
      { ...from, channel: "global", text: "all" },
      { ...from, channel: "whisper", text: "psst" },
    ]);
  },

  async combat(ada, bea) {
    const [rules, hits] = [collect(ada, "CombatRules"), collect(bea, "Hit")];
    await place(ada, 0, bea);
    await place(bea, -100, ada);
    assert.deepEqual(rules, [ada.combat.rules]);
    assert.match((await ada.combat.attack(bea.me.id)).message, /facing/);

    await until(
      () => ada.confirmed.yaw === -180,
      () => ada.move(0, 0, { yaw: 180 }),
    );
    assert.equal((await ada.combat.attack(bea.me.id)).damage, 60);
    await until(() => ada.combat.health(bea.me.id).points === 40);
    assert.equal((await ada.combat.attack(bea.me.id)).killed, true);
    await until(() => hits.length === 2);
    assert.deepEqual(hits[1], { attacker: ada.me.id, target: bea.me.id, damage: 40, killed: true });
    await until(() => bea.combat.health().points === 100);
  },

  async inventory(ada, bea) {
    const label = (stack, slot) => (stack ? `${slot}:${stack.name}*${stack.count}` : []);
    const holds = ({ inventory }, expected) =>
      until(() => inventory.slots.flatMap(label).join(" ") === expected);
    await holds(ada, "0:potion*3 1:coin*20");

    assert.match((await ada.inventory.use(0)).message, /full health/);
    await place(ada, 0, bea);
    await place(bea, -100, ada);
    await succeeds(bea.combat.attack(ada.me.id));
    await succeeds(ada.inventory.use(0));
    await succeeds(ada.inventory.split(1, 2, 5));
    await succeeds(ada.inventory.move(2, 23));
    await succeeds(ada.inventory.give(23, 1, bea.me.id));
    const drop = { request: nextRequestId(), slot: 1, count: 10 };
    await Promise.all([1, 2].map(() => succeeds(ada.request("DropItem", drop))));
    await holds(ada, "0:potion*2 1:coin*5 23:coin*4");

    const isCoins = (id) => bea.inventory.loot(id)?.name === "coin";
    const piles = () => [...bea.characters.keys()].filter(isCoins);
    await until(() => piles().length);
    const [pile] = piles();
    assert.deepEqual(bea.inventory.loot(pile), { item: 2, count: 10, name: "coin", limit: 1000 });
    await succeeds(bea.inventory.pickUp(pile));
    assert.equal((await ada.inventory.pickUp(pile)).ok, false);
    await holds(bea, "0:potion*3 1:coin*31");
  },

  /** As in a hidden tab, no timer runs and there are no frames. */
  async hide(ada, bea, context) {
    context.mock.method(globalThis, "setInterval", () => {});
    const client = await connect(url, { name: "Cy" });
    await until(
      () => speed(client.confirmed) > 0,
      () => client.move(0, -1),
    );
    const ended = await Promise.race([client.closed, sleep(3500)]); // past the idle timeout
    assert.equal(ended, undefined);
    await stop(client);

    const { corrections } = client;
    await until(
      () => client.confirmed.velocityX < -200,
      () => client.move(-1, 0),
    );
    await stop(client);
    assert.equal(client.corrections, corrections);
    client.leave();
  },
};

for (const [name, scene] of Object.entries(scenes)) {
  test(name, async (context) => {
    const [ada, bea] = await Promise.all(["Ada", "Bea"].map((name) => connect(url, { name })));
    context.after(() => [ada, bea].forEach((each) => each.leave()));
    await until(() => ada.others.has(bea.me.id) && bea.others.has(ada.me.id));
    await scene(ada, bea, context);
  });
}
