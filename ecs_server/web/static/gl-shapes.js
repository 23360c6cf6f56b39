// The figures' models, which face along x and stand on z = 0.
// A vertex is a place, a normal and a shade.

import { minus, scaled, unit } from "./vectors.js";
import { areaNormal } from "./triangle-tree.js";

export const VERTEX_NUMBERS = 7;
const VISOR_SHADE = 0.03;

/** `sides` and `steps` say how round it is: around it, and from its waist to each end. */
export function capsule({ radius, height }, sides, steps) {
  const waist = Math.max(height - radius, radius);
  const rings = [];
  for (const [middle, from] of [
    [radius, -steps],
    [waist, 0],
  ]) {
    for (let step = from; step <= from + steps; step++) {
      rings.push({ middle, tilt: (step / steps) * (Math.PI / 2) });
    }
  }
  const visor = [-0.3, 0.05, 0.42].map((tilt) => ({ middle: waist, tilt }));
  const visorSides = Math.ceil(sides / 3);
  return Float32Array.from([
    ...lathe(rings, radius, Math.PI, sides, 1),
    ...lathe(steps > 2 ? visor : [visor[0], visor[2]], 1.1 * radius, 1, visorSides, VISOR_SHADE),
    ...pointer(radius),
  ]);
}

/** Two pyramids, base to base. */
export function gem({ radius }) {
  const waist = [
    [1, 0],
    [0, 1],
    [-1, 0],
    [0, -1],
  ].map(([x, y]) => scaled([x, y, 1.6], 0.6 * radius));
  const [bottom, top] = [0.1, 1.8].map((share) => [0, 0, share * radius]);
  return Float32Array.from(
    waist.flatMap((corner, at) => {
      const next = waist[(at + 1) % waist.length];
      return [...facet([corner, next, top], 1), ...facet([next, corner, bottom], 1)];
    }),
  );
}

/** An arrowhead by the feet, since the visor cannot be seen from behind or above. */
function pointer(radius) {
  const corners = [
    [1.85, 0],
    [1.15, 0.48],
    [1.15, -0.48],
  ];
  return facet(
    corners.map(([x, y]) => [x * radius, y * radius, 0.3 * radius]),
    0.9,
  );
}

/** A band around the z axis, from `-half` to `half` radians. */
function lathe(rings, radius, half, sides, shade) {
  const vertex = ({ middle, tilt }, side) => {
    const turn = half * ((2 * side) / sides - 1);
    const normal = [
      Math.cos(turn) * Math.cos(tilt),
      Math.sin(turn) * Math.cos(tilt),
      Math.sin(tilt),
    ];
    return [...minus(scaled(normal, radius), [0, 0, -middle]), ...normal, shade];
  };
  const numbers = [];
  rings.reduce((low, high) => {
    for (let side = 0; side < sides; side++) {
      const [a, b] = [vertex(low, side), vertex(low, side + 1)];
      const [c, d] = [vertex(high, side + 1), vertex(high, side)];
      if (low.tilt > -Math.PI / 2) numbers.push(...a, ...b, ...c);
      if (high.tilt < Math.PI / 2) numbers.push(...a, ...c, ...d);
    }
    return high;
  });
  return numbers;
}

function facet(corners, shade) {
  const normal = unit(areaNormal(corners.flat(), 0));
  return corners.flatMap((corner) => [...corner, ...normal, shade]);
}
