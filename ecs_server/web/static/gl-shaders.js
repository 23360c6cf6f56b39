// The 3D view's programs. Positions become offsets from the eye first, which keeps them precise.

const COMMON = `
uniform mat4 projection;
uniform vec3 eye;
uniform vec3 sun;
uniform vec3 lamp; // as an offset from the eye
uniform float fogDistance;
uniform float cut;
uniform float hidesAbove;
uniform vec4 hidingView, hidingUpright;
uniform float lampStrength;

const vec3 ZENITH = vec3(0.29, 0.50, 0.80);
const vec3 HORIZON = vec3(0.77, 0.84, 0.91);
const vec3 DEPTHS = vec3(0.20, 0.27, 0.39);

// Light is added up in squares of colours, which is near enough to linear.
const vec3 SUNLIGHT = vec3(0.92, 0.80, 0.60);
const vec3 SKYLIGHT = vec3(0.36, 0.42, 0.54);
const vec3 LAMPLIGHT = vec3(0.62, 0.48, 0.28);
const vec3 BOUNCE = vec3(0.20, 0.18, 0.17);

vec3 skyAt(float rise) {
  float away = sqrt(abs(rise));
  return mix(HORIZON, rise > 0.0 ? ZENITH : DEPTHS, smoothstep(0.05, 0.95, away));
}

// It differs from side to side, which gives shape to rooms that the sun never reaches.
vec3 ambientOn(vec3 normal) {
  return mix(BOUNCE, SKYLIGHT, 0.5 + 0.5 * normal.z) * (1.0 + dot(normal.xy, vec2(-0.26, 0.14)));
}

// A warm light over what the camera looks at, which matters only out of the sun.
vec3 lampOn(vec3 normal, vec3 offset) {
  vec3 away = lamp - offset;
  float squared = dot(away, away);
  float facing = 0.25 + 0.75 * abs(dot(normal, away)) * inversesqrt(squared);
  return LAMPLIGHT * lampStrength * facing / (1.0 + squared * 1.3e-6);
}

vec3 shown(vec3 light, float range) {
  vec3 colour = sqrt(light / (1.0 + 0.12 * light));
  float depth = range / fogDistance;
  return mix(colour, HORIZON, 1.0 - exp2(-depth * (0.35 + depth)));
}

// Whether the level is left out there: over the cut, or between the camera and whom it follows.
bool isLeftOut(vec3 offset) {
  vec4 place = vec4(offset, 1.0);
  float z = offset.z + eye.z;
  bool isBetween = min(dot(hidingView, place), dot(hidingUpright, place)) < 0.0;
  return z > cut || (isBetween && z > hidesAbove);
}

// Slides a point towards the eye, so that it shows over the surface that it lies on.
vec4 raised(vec3 offset, float amount) {
  return projection * vec4(offset * max(0.997 - amount / length(offset), 0.5), 1.0);
}
`;

const QUAD_CORNER = `
// Of the six vertices of a quad, with each part 0 or 1.
vec2 quadCorner() {
  int at = gl_VertexID % 6;
  return vec2((0x1a >> at) & 1, (0x34 >> at) & 1);
}
`;

const SHADOW_PLACE = `
uniform mat4 shadowProjection;
uniform float shadowTexel;
out vec3 inShadowMap;

void placeInShadowMap(vec3 position, vec3 normal) {
  vec3 lifted = position + (2.0 * normal + 0.8 * sun) * shadowTexel;
  inShadowMap = (shadowProjection * vec4(lifted, 1.0)).xyz * 0.5 + 0.5;
}
`;

const SHADOW_LOOKUP = `
uniform sampler2DShadow shadowMap;
uniform float shadowStep;
in vec3 inShadowMap;

float sunshine() {
  vec3 a = vec3(0.9, 0.35, 0.0) * shadowStep, b = vec3(-a.y, a.x, 0.0);
  float lit = textureLod(shadowMap, inShadowMap + a, 0.0);
  lit += textureLod(shadowMap, inShadowMap - a, 0.0);
  lit += textureLod(shadowMap, inShadowMap + b, 0.0);
  lit += textureLod(shadowMap, inShadowMap - b, 0.0);
  vec2 aside = abs(inShadowMap.xy - 0.5);
  return mix(0.25 * lit, 1.0, smoothstep(0.44, 0.5, max(aside.x, aside.y)));
}
`;

const LEVEL_INPUTS = `
layout(location = 0) in vec3 position;
layout(location = 1) in vec4 facing;
layout(location = 2) in vec4 paint;

// Every triangle has two sides, and the one that is seen is the one that is lit.
vec3 seenNormal() {
  return normalize(facing.xyz) * (dot(facing.xyz, eye - position) < 0.0 ? -1.0 : 1.0);
}
`;

const [SKY_COLUMNS, SKY_ROWS] = [12, 48];

/** A grid over the canvas that is coloured at its corners, which is cheaper than at each pixel. */
export const SKY = {
  corners: 6 * SKY_COLUMNS * SKY_ROWS,
  vertex: `${COMMON}${QUAD_CORNER}
    uniform vec3 forward, across, upwards;
    out vec3 colour;
    void main() {
      vec2 cell = vec2(gl_VertexID / 6 % ${SKY_COLUMNS}, gl_VertexID / 6 / ${SKY_COLUMNS});
      vec2 place = (cell + quadCorner()) / vec2(${SKY_COLUMNS}, ${SKY_ROWS}) * 2.0 - 1.0;
      vec3 direction = normalize(forward + across * place.x + upwards * place.y);
      float glow = 0.3 * pow(max(dot(direction, sun), 0.0), 10.0);
      colour = skyAt(direction.z) + vec3(1.0, 0.85, 0.55) * glow;
      gl_Position = vec4(place, 1.0, 1.0);
    }`,
  fragment: `
    in vec3 colour;
    out vec4 result;
    void main() {
      result = vec4(colour, 1.0);
    }`,
};

export const LEVEL = {
  vertex: `${COMMON}${SHADOW_PLACE}${LEVEL_INPUTS}
    out vec3 offset;
    out vec2 onGrid;
    flat out vec3 normal, albedo, ambient;
    flat out float sunward;
    void main() {
      normal = seenNormal();
      offset = position - eye;
      vec3 lean = abs(facing.xyz);
      vec3 place = (position + 0.5) / 100.0;
      onGrid = lean.z > 0.5 ? place.xy : lean.x > lean.y ? place.yz : place.xz;
      albedo = paint.rgb * paint.rgb;
      ambient = ambientOn(normal);
      sunward = max(dot(normal, sun), 0.0);
      placeInShadowMap(position, normal);
      gl_Position = projection * vec4(offset, 1.0);
    }`,
  fragment: `${COMMON}${SHADOW_LOOKUP}
    uniform float gridStrength;
    in vec3 offset;
    in vec2 onGrid;
    flat in vec3 normal, albedo, ambient;
    flat in float sunward;
    out vec4 result;
    void main() {
      // Lines every 100 and 1,000 UU show size and speed on surfaces that have no texture.
      vec2 width = fwidth(onGrid);
      vec4 widths = vec4(width, 0.1 * width), places = vec4(onGrid, 0.1 * onGrid);
      vec4 both = clamp(1.1 - (0.5 - abs(fract(places) - 0.5)) / widths, 0.0, 1.0);
      both *= clamp(1.0 - 7.0 * widths, 0.0, 1.0);
      vec2 lines = max(0.7 * both.xy, both.zw);
      float rim = step(cut - eye.z - offset.z, 1.6 * fwidth(offset.z));
      if (isLeftOut(offset)) discard;
      float range = length(offset);
      float sunlit = sunward > 0.0 ? sunward * sunshine() : 0.0;
      vec3 light = ambient + SUNLIGHT * sunlit + lampOn(normal, offset) * (1.0 - sunlit);
      light *= 1.0 - gridStrength * max(lines.x, lines.y);
      result = vec4(mix(shown(albedo * light, range), vec3(0.95), rim), 1.0);
    }`,
};

export const SHADOW_CASTER = {
  vertex: `
    uniform mat4 shadowProjection;
    layout(location = 0) in vec3 position;
    out float z;
    void main() {
      z = position.z;
      gl_Position = shadowProjection * vec4(position, 1.0);
    }`,
  fragment: `
    uniform float cut;
    in float z;
    void main() {
      if (z > cut) discard;
    }`,
};

/** See-through triangles over the level: `flatTint` up to a slope, and `steepTint` beyond it. */
export const TINT = {
  vertex: `${COMMON}${LEVEL_INPUTS}
    uniform vec4 flatTint, steepTint;
    uniform float leastUpright, lift;
    out vec3 weights, offset;
    flat out vec4 tint;
    void main() {
      weights = vec3(equal(ivec3(gl_VertexID % 3), ivec3(0, 1, 2)));
      offset = position - eye;
      tint = abs(normalize(facing.xyz).z) >= leastUpright ? flatTint : steepTint;
      gl_Position = raised(offset + vec3(0.0, 0.0, lift), lift);
    }`,
  fragment: `${COMMON}
    uniform float edgeStrength;
    in vec3 weights, offset;
    flat in vec4 tint;
    out vec4 result;
    void main() {
      vec3 width = fwidth(weights);
      vec3 edges = clamp(1.2 - weights / width, 0.0, 1.0) * clamp(1.0 - 3.0 * width, 0.0, 1.0);
      if (isLeftOut(offset)) discard;
      result = vec4(tint.rgb, tint.a + edgeStrength * max(edges.x, max(edges.y, edges.z)));
    }`,
};

export const FIGURE = {
  vertex: `${COMMON}${SHADOW_PLACE}
    layout(location = 0) in vec3 corner;
    layout(location = 1) in vec3 facing;
    layout(location = 2) in float shade;
    layout(location = 3) in vec4 place; // the feet, and the yaw
    layout(location = 4) in vec4 paint;
    out vec3 offset, normal;
    flat out vec4 albedo;
    void main() {
      mat2 turn = mat2(cos(place.w), sin(place.w), -sin(place.w), cos(place.w));
      vec3 position = place.xyz + vec3(turn * corner.xy, corner.z);
      normal = vec3(turn * facing.xy, facing.z);
      offset = position - eye;
      albedo = vec4(paint.rgb * paint.rgb * shade, paint.a);
      placeInShadowMap(position, normal);
      gl_Position = projection * vec4(offset, 1.0);
    }`,
  fragment: `${COMMON}${SHADOW_LOOKUP}
    in vec3 offset, normal;
    flat in vec4 albedo;
    out vec4 result;
    void main() {
      vec3 n = normalize(normal);
      float range = length(offset);
      float facing = abs(dot(n, offset)) / range;
      float sunward = max(dot(n, sun), 0.0) * sunshine();
      vec3 light = ambientOn(n) + 0.34 * facing + 0.7 * SUNLIGHT * sunward;
      float shine = pow(max(dot(n, normalize(sun - offset / range)), 0.0), 40.0);
      result = vec4(shown(albedo.rgb * light + 0.16 * shine, 0.6 * range), albedo.a);
    }`,
};

/** A soft, dark disc on the floor under a figure. */
export const BLOT = {
  vertex: `${COMMON}${QUAD_CORNER}
    layout(location = 0) in vec4 place; // the middle, and the radius
    layout(location = 1) in vec2 slope;
    layout(location = 2) in vec4 paint;
    out vec2 corner;
    flat out vec4 colour;
    void main() {
      corner = quadCorner() * 2.0 - 1.0;
      colour = paint;
      gl_Position = raised(place.xyz + place.w * vec3(corner, dot(slope, corner)) - eye, 8.0);
    }`,
  fragment: `
    in vec2 corner;
    flat in vec4 colour;
    out vec4 result;
    void main() {
      result = vec4(colour.rgb, colour.a * (1.0 - smoothstep(0.45, 1.0, length(corner))));
    }`,
};

const FLAT_COLOUR = `
  uniform float opacity;
  flat in vec4 colour;
  out vec4 result;
  void main() {
    result = vec4(colour.rgb, colour.a * opacity);
  }`;

export const FILL = {
  vertex: `${COMMON}
    layout(location = 0) in vec3 position;
    layout(location = 1) in vec4 paint;
    flat out vec4 colour;
    void main() {
      colour = paint;
      gl_Position = raised(position - eye, 10.0);
    }`,
  fragment: FLAT_COLOUR,
};

/** Each line is a strip of a width in pixels, since WebGL's own lines are one pixel wide. */
export const LINE = {
  vertex: `${COMMON}${QUAD_CORNER}
    uniform vec2 viewport;
    layout(location = 0) in vec3 from;
    layout(location = 1) in vec3 to;
    layout(location = 2) in float width;
    layout(location = 3) in vec4 paint;
    flat out vec4 colour;

    vec4 beforeNearPlane(vec4 end, vec4 other) {
      float gap = end.z + end.w;
      return gap < 0.0 ? mix(end, other, gap / (gap - other.z - other.w)) : end;
    }

    void main() {
      vec4 a = raised(from - eye, 12.0), b = raised(to - eye, 12.0);
      colour = paint;
      gl_Position = vec4(0.0, 0.0, 2.0, 1.0);
      if (a.z < -a.w && b.z < -b.w) return;
      vec4 start = beforeNearPlane(a, b), end = beforeNearPlane(b, a);
      vec2 way = normalize((end.xy / end.w - start.xy / start.w) * viewport + 1e-6);
      vec2 corner = quadCorner();
      gl_Position = corner.x == 0.0 ? start : end;
      float side = 2.0 * corner.y - 1.0;
      // The ends reach out a little, so that a line seen end on is still a dot.
      vec2 outwards = vec2(-way.y, way.x) * side + way * (corner.x - 0.5);
      gl_Position.xy += outwards * width / viewport * gl_Position.w;
    }`,
  fragment: FLAT_COLOUR,
};
