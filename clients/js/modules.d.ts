/** The answer to a request. A refusal is an answer too: `ok` is false, and `message` says why. */
export interface Result {
  request: number;
  ok: boolean;
  message: string;
}

/** The answer to `combat.attack`. */
export interface AttackResult extends Result {
  damage: number;
  killed: boolean;
}

/** The server's reach and timing for attacks. */
export interface CombatRules {
  range: number;
  /** The whole width, centred on the attacker's yaw. */
  arc_degrees: number;
  cooldown_seconds: number;
  respawn_seconds: number;
}

/** What the server and its standard modules send, for `client.on`. */
export interface StandardPackets {
  Notice: { text: string };
  /** With the social module on, or a game's own channels, `channel` has other values too. */
  Heard: { channel: "nearby" | "global" | "whisper"; sender: number; name: string; text: string };
  SayResult: Result;
  Hit: { attacker: number; target: number; damage: number; killed: boolean };
  AttackResult: AttackResult;
  CombatRules: CombatRules;
  Catalog: { ids: number[]; names: string[]; stacks: number[] };
  InventoryResult: Result;
}

/** A party's members, in three aligned lists. An `id` of 0 is no party. */
export interface PartyRoster {
  id: number;
  leader: number;
  members: number[];
  names: string[];
  online: boolean[];
}

/** A guild's members, in two aligned lists. An `id` of 0 is no guild. */
export interface GuildRoster {
  id: number;
  name: string;
  leader: number;
  members: number[];
  names: string[];
}

/** A party or a guild. Invitations come to `client.on("GroupInvitation", ...)`. */
export interface Group<Roster> {
  /** Null while the player is in none. */
  readonly roster: Roster | null;
  /** By name or by id. */
  invite(player: string | number): Promise<Result>;
  accept(inviter: number): Promise<Result>;
  decline(inviter: number): Promise<Result>;
  leave(): Promise<Result>;
  kick(target: number): Promise<Result>;
  /** Makes that member the leader. */
  promote(target: number): Promise<Result>;
}

/** Unlike a party, a guild is founded before anyone is invited. */
export interface Guild extends Group<GuildRoster> {
  found(name: string): Promise<Result>;
}

/** Sends chat lines. To receive them, use `client.on("Heard", ...)`. */
export interface Chat {
  /** The default channel is "nearby". */
  say(text: string, channel?: "nearby" | "global" | "party" | "guild"): Promise<Result>;
  /** `to` is a player's name. */
  whisper(to: string, text: string): Promise<Result>;
}

/** Attacks other characters, and reads their health. */
export interface Combat {
  /** Null until the server has sent them. */
  readonly rules: CombatRules | null;
  /** The player's own by default. Null for what is out of view or cannot be attacked. */
  health(id?: number): { points: number; maximum: number } | null;
  /** Judged against where `client.others` shows the target now. */
  attack(target: number): Promise<AttackResult>;
}

/** Some items of one kind, in a slot of the bag or on the ground. */
export interface Stack {
  item: number;
  count: number;
  name: string;
  /** The most that one slot holds. */
  limit: number;
}

/** Reads and changes the player's bag. Slots are numbered from 0. */
export interface Inventory {
  /** The bag, with null for an empty slot. It may show a change a cycle after the answer. */
  readonly slots: (Stack | null)[];
  /** What a character in view is, if it is a dropped item. */
  loot(id: number): Stack | null;
  /** Put the dropped item with this character id into the bag. */
  pickUp(target: number): Promise<Result>;
  /** Move the stack in one slot to another. */
  move(source: number, destination: number): Promise<Result>;
  /** Move `count` items of a stack to another slot. */
  split(source: number, destination: number, count: number): Promise<Result>;
  /** Use the item in a slot. The game decides what that does. */
  use(slot: number): Promise<Result>;
  /** Drop `count` items from a slot on the ground. */
  drop(slot: number, count: number): Promise<Result>;
  /** Give `count` items from a slot to the player with the character id `target`. */
  give(slot: number, count: number, target: number): Promise<Result>;
}

/** What the trade module sends. A game that uses it has `Packets` extend this, for `client.on`. */
export interface TradePackets {
  TradeWindow: { trade: number; revision: number };
  TradeRequested: { sender: number; name: string; seconds: number };
  TradeClosed: { trade: number; made: boolean; message: string };
}

/** One player's half of a trade window. */
export interface TradeSide {
  stacks: Stack[];
  locked: boolean;
  confirmed: boolean;
}

/** A trade as it stood at one moment. */
export interface TradeWindow {
  trade: number;
  /** Rises whenever the locks are undone. */
  revision: number;
  partner: number;
  /** The partner's. */
  name: string;
  /** Why the last exchange was refused, or empty. */
  message: string;
  ours: TradeSide;
  theirs: TradeSide;
}

/** Trades with another player. Pass each method the window that the player is looking at. */
export interface Trade {
  /** Null while no trade is open. */
  readonly window: TradeWindow | null;
  /** Ask the player with this id to trade, or accept that player's request. */
  request(target: number): Promise<Result>;
  /** Replace the whole offer, which undoes both locks. Each item comes once. */
  offer(window: TradeWindow, stacks: { item: number; count: number }[]): Promise<Result>;
  /** Agree to both offers. Refused if they are no longer as in this window. */
  lock(window: TradeWindow): Promise<Result>;
  /** Once both have locked. The outcome comes as `TradeClosed`. */
  confirm(window: TradeWindow): Promise<Result>;
  /** Close the window, or else withdraw the request. */
  cancel(): Promise<Result>;
}

/** One kind of effect on a character, from all its sources. */
export interface ShownEffect {
  name: string;
  stacks: number;
  /** Infinity if it has no end. */
  secondsLeft: number;
  harmful: boolean;
}

/** What the effects module shows. Read it on every frame: time left costs no traffic. */
export interface Effects {
  /** The effects on a character in view, or else on the player. */
  on(id?: number): ShownEffect[];
  /** The player's, such as `speed` and `armour`. Empty until they have come. */
  readonly attributes: Record<string, number>;
}
