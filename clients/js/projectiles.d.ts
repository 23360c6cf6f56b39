/** A `[projectiles.NAME]` table, as far as clients are told it. Units are UU and seconds. */
export interface ProjectileKind {
  readonly name: string;
  readonly speed: number;
  readonly seconds: number;
  readonly hitscanRange: number;
  readonly gravity: number;
  readonly radius: number;
  /** Above the shooter's feet, where an ability launches it. */
  readonly height: number;
  readonly blastRadius: number;
}

/** What a projectile in the air and an impact have in common. */
export interface ProjectileAt {
  /** The same for its whole flight. It is negative for the player's own predicted shot. */
  readonly id: number;
  readonly name: string;
  readonly x: number;
  readonly y: number;
  readonly z: number;
  /** Where it started. Draw a hitscan as a beam from there. */
  readonly from: { readonly x: number; readonly y: number; readonly z: number };
  readonly radius: number;
  readonly blastRadius: number;
  readonly isHitscan: boolean;
  /** The player launched it, with an ability. */
  readonly isMine: boolean;
}

/** A projectile in the air. */
export interface FlyingProjectile extends ProjectileAt {
  readonly velocityX: number;
  readonly velocityY: number;
  readonly velocityZ: number;
  /** The server has yet to confirm it. If it refuses, the shot is gone with no impact. */
  readonly isPredicted: boolean;
}

/** A projectile has hit something, or run out of time. */
export interface ProjectileImpact extends ProjectileAt {
  readonly hit: "character" | "level" | "nothing";
  /** False if it pierced a character and flies on. Only an end has a blast. */
  readonly ended: boolean;
}

/** A lasting area. It is also among `others`, as a light entity of the kind "area". */
export interface LastingArea {
  readonly id: number;
  readonly name: string;
  readonly x: number;
  readonly y: number;
  readonly z: number;
  readonly radius: number;
}

/** Projectiles and areas, on the same timeline as `others`. */
export interface Projectiles {
  /** By name. */
  readonly kinds: ReadonlyMap<string, ProjectileKind>;
  /** Those in view. */
  readonly areas: LastingArea[];
  /** What to draw now. Call it once a frame, since it gives each impact only once. */
  frame(): { flying: FlyingProjectile[]; impacts: ProjectileImpact[] };
}
