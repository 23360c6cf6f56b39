// Finds the changes of health that no Hit tells of, such as an effect's ticks, and healing.

const SETTLE_MS = 150; // a Hit and its health arrive apart, in either order
const LONGEST_LAG_MS = 1500; // of the health, behind its Hit

export class HealthChanges {
  #accounts = new Map(); // by id

  /** A Hit has shown this damage already. */
  explain(id, damage, now) {
    const account = this.#accounts.get(id);
    if (account) Object.assign(account, { shown: account.shown + damage, shownAt: now });
  }

  /** `{ target, damage }` for each change since the last call. Healing is negative. */
  take({ characters, combat }, now) {
    const [before, changes] = [this.#accounts, []];
    this.#accounts = new Map();
    for (const id of characters.keys()) {
      const health = combat.health(id);
      if (!health) continue;
      const account = before.get(id) ?? { health, lost: 0, lostAt: now, shown: 0, shownAt: now };
      this.#accounts.set(id, account);
      // A revival or a new maximum is neither damage nor healing.
      const isComparable = account.health.points && account.health.maximum === health.maximum;
      const lost = isComparable ? account.health.points - health.points : 0;
      account.health = health;
      if (lost < 0) changes.push({ target: id, damage: lost });
      if (lost > 0 && !account.lost) account.lostAt = now;
      if (lost > 0) account.lost += lost;

      const matched = Math.min(account.lost, account.shown);
      account.lost -= matched;
      account.shown = now - account.shownAt > LONGEST_LAG_MS ? 0 : account.shown - matched;
      if (!account.lost || now - account.lostAt < SETTLE_MS) continue;
      changes.push({ target: id, damage: account.lost });
      account.lost = 0;
    }
    return changes;
  }
}
