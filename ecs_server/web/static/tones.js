// The colour of an ability, an effect or a projectile. Tables have none, so the name decides.

const [ORANGE, BLUE, GREEN] = ["#ff8a3d", "#6fd8ff", "#a4e84f"];
const BY_WORD = [
  [/fire|flame|burn|lava/i, ORANGE],
  [/frost|(?<![a-z])ice|chill|slow/i, BLUE],
  [/poison|venom|acid/i, GREEN],
];
const OTHERS = ["#ffd84d", "#c9a6ff", "#ff8fd0", "#5fe8c8", "#8fa8ff", "#ffb199"];

export function toneOf(name) {
  const sum = [...name].reduce((total, each) => (31 * total + each.codePointAt(0)) % 9973, 0);
  return BY_WORD.find(([word]) => word.test(name))?.[1] ?? OTHERS[sum % OTHERS.length];
}

/** A table's name as a label: double_jump becomes "double jump". */
export const spelled = (name) => name.replaceAll("_", " ");
