// Points and directions as [x, y, z].
// As in Unreal, z is up, and seen from above x is right and y is down.

export const RADIANS = Math.PI / 180;
export const DOWN = [0, 0, -1];
export const UP = [0, 0, 1];

export const pointOf = ({ x, y, z }, lift = 0) => [x, y, z + lift];
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const minus = (a, b) => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
export const scaled = (a, factor) => [a[0] * factor, a[1] * factor, a[2] * factor];
export const unit = (a) => scaled(a, 1 / (Math.hypot(...a) || 1));
export const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);

export function along(from, direction, length) {
  const [x, y, z] = direction;
  return [from[0] + x * length, from[1] + y * length, from[2] + z * length];
}

/** The axes of a view that is turned by `yaw` degrees and looks down by `pitch`. */
export function axesOf(yaw, pitch) {
  const [cosYaw, sinYaw] = [Math.cos(yaw * RADIANS), Math.sin(yaw * RADIANS)];
  const [cosPitch, sinPitch] = [Math.cos(pitch * RADIANS), Math.sin(pitch * RADIANS)];
  return {
    right: [-sinYaw, cosYaw, 0],
    up: [cosYaw * sinPitch, sinYaw * sinPitch, cosPitch],
    forward: [cosYaw * cosPitch, sinYaw * cosPitch, -sinPitch],
  };
}

/** Whether any of a box may be inside all the planes, each [x, y, z, offset] and facing inwards. */
export function isBoxInside(planes, boxes, at) {
  for (let each = 0; each < planes.length; each++) {
    const plane = planes[each];
    const x = plane[0] * boxes[at + (plane[0] > 0 ? 3 : 0)];
    const y = plane[1] * boxes[at + (plane[1] > 0 ? 4 : 1)];
    const z = plane[2] * boxes[at + (plane[2] > 0 ? 5 : 2)];
    if (x + y + z + plane[3] < 0) return false;
  }
  return true;
}
