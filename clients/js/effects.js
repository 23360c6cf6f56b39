// The effects module's catalog and columns. modules.d.ts describes each member.

const WRAP = 2 ** 32; // ends are hundredths of a second, modulo this

export class Effects {
  #client;
  #session;

  constructor(client, session) {
    this.#client = client;
    this.#session = session;
  }

  on(id = this.#client.me.id) {
    const { ids = [], names = [], harmful = [] } = this.#catalog;
    const columns = this.#client.characters.get(id)?.columns ?? {};
    const slots = ["ShownEffects", "MoreEffects"].flatMap((each) => [
      ...(columns[`${each}.slots`] ?? []),
    ]);
    const shown = [];
    for (let at = 0; at < slots.length; at += 2) {
      const kind = ids.indexOf(slots[at] >>> 8);
      if (kind < 0) continue; // an empty slot, or the catalog is still on its way
      const [stacks, secondsLeft] = [slots[at] & 0xff, this.#secondsUntil(slots[at + 1])];
      shown.push({ name: names[kind], stacks, secondsLeft, harmful: harmful[kind] });
    }
    return shown;
  }

  get attributes() {
    const { attributes = [] } = this.#catalog;
    const columns = this.#client.characters.get(this.#client.me.id)?.columns;
    const values = columns?.["ShownAttributes.values"];
    return Object.fromEntries(values ? attributes.map((name, at) => [name, values[at]]) : []);
  }

  get #catalog() {
    return this.#session.inbox.latest("EffectCatalog") ?? {};
  }

  #secondsUntil(end) {
    if (!end) return Infinity;
    const gap = end - (performance.now() * 1000 + this.#session.clockOffsetUs) / 1e4;
    return Math.max(gap - WRAP * Math.round(gap / WRAP), 0) / 100;
  }
}
