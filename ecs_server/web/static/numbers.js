const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0, signDisplay: "negative" });
const BRIEF = new Intl.NumberFormat("en", { maximumFractionDigits: 2, signDisplay: "negative" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const whole = (value) => WHOLE.format(value);
export const brief = (value) => (Math.abs(value) < 100 ? BRIEF : WHOLE).format(value);
export const compact = (value) => (value < 1e6 ? WHOLE : COMPACT).format(value);
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const point = (x, y) => `x ${whole(x)} · y ${whole(y)}`;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Seconds left, rounded up, with tenths under 10. */
export function countdown(seconds) {
  return seconds > 9.9 ? whole(Math.ceil(seconds)) : (Math.ceil(seconds * 10) / 10).toFixed(1);
}

/** As in 1:07.5. */
export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/** The least of 1, 2, 5, 10, 20... that is at least `value`, which must be positive. */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((factor) => factor * power >= value) ?? 10);
}
