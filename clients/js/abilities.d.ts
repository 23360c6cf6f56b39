import type { CharacterState } from "./index.js";

/** One ability, as predicted for the player. */
export interface AbilityStatus {
  readonly name: string;
  /** Press it with `buttons: 1 << button`. Null if only the server starts it. */
  readonly button: number | null;
  /** Whether the player has it. */
  readonly granted: boolean;
  /** Whether a press would start it now. */
  readonly ready: boolean;
  readonly charges: number;
  readonly maxCharges: number;
  /** Until the next charge is back; 0 with all of them. */
  readonly secondsToCharge: number;
  readonly cooldownSeconds: number;
  /** In stamina. */
  readonly cost: number;
  /** The projectile that its table names, or "". */
  readonly projectile: string;
  /** It works only in the air and pushes upwards, so a game may press it with the jump key. */
  readonly isAirJump: boolean;
}

/** The player's cast or dash that is under way. */
export interface ActiveAbility {
  readonly name: string;
  readonly phase: "casting" | "moving";
  readonly secondsLeft: number;
  /** Of the whole phase. */
  readonly seconds: number;
}

/** Another character's use. It is "done" for a moment after it has ended. */
export interface SeenUse {
  readonly name: string;
  readonly phase: "casting" | "moving" | "done";
  /** Differs from that of the character's last use. */
  readonly number: number;
}

/** A use by the player, as predicted. The server may still refuse it. */
export interface PredictedUse {
  readonly name: string;
  /** The server's use has the same, as its `use`. */
  readonly id: number;
  /** The projectile that its table names, or "". */
  readonly projectile: string;
  /** The player's, after the input that it happened in. */
  readonly state: CharacterState;
  readonly pitch: number;
  readonly seenTick: number;
}

/** The game's `[abilities.NAME]` tables, predicted. Without any, `list` is empty. */
export interface Abilities {
  /** All of the game's, whether or not the player has them. Each read makes a new array. */
  readonly list: AbilityStatus[];
  readonly stamina: number;
  readonly maxStamina: number;
  readonly active: ActiveAbility | null;
  /** What another character is doing, at the time that `client.others` shows. */
  usedBy(id: number): SeenUse | null;
  /**
   * Hear of each use once: "start" at its press, and "use" when it takes effect, after any cast.
   * Returns a function that stops listening.
   */
  on(event: "start" | "use", callback: (use: PredictedUse) => void): () => void;
}
