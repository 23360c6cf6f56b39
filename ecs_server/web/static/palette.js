const style = getComputedStyle(document.documentElement);
const NAMES = [
  ..."ground line grid wall ledge text muted".split(" "),
  ..."own ghost crowd player npc edited danger hostile".split(" "),
  ..."door collision steep walkable path".split(" "),
];

/** The style sheet's colours, for canvases. Each is #rrggbb. */
export const palette = Object.fromEntries(
  NAMES.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]),
);

export const FONT = `11px ${style.fontFamily}`;

/** Red, green and blue, from 0 to 255. */
export function channelsOf(colour) {
  return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}

const packed = new Map();

/** #rrggbb or #rrggbbaa as four bytes, red the lowest. */
export function packedColour(colour) {
  if (!packed.has(colour)) {
    const [red, green, blue] = channelsOf(colour);
    const opacity = parseInt(colour.slice(7) || "ff", 16);
    packed.set(colour, red | (green << 8) | (blue << 16) | (opacity << 24));
  }
  return packed.get(colour);
}

/** `share` of the way from one colour to another. */
export function blended(from, to, share) {
  const ends = channelsOf(to);
  const mix = (start, at) => Math.round(start * (1 - share) + ends[at] * share);
  return `rgb(${channelsOf(from).map(mix).join(" ")})`;
}

export function faded(colour, opacity) {
  return (
    colour +
    Math.round(opacity * 255)
      .toString(16)
      .padStart(2, "0")
  );
}
