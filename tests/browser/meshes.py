"""A small mesh level, and ways to see what WebGL drew of it."""

from tests.support.meshes import block, quad

SMALL = {"width": 760, "height": 420}  # every pixel costs software WebGL time
PAINTS = {"grass": "0 0.3 0", "red": "0.8 0 0", "blue": "0 0 0.8", "yellow": "0.8 0.8 0"}
# What lit pixels of each thing are like, whatever the light.
HUES = {
    "grass": "g > 60 && r < g / 3 && b < g / 3",
    "bridge": "r > 60 && g < r / 3 && b < r / 3",
    "gate": "b > 60 && r < b / 3 && g < b / 3",
    "pillar": "r > 60 && Math.abs(r - g) < r / 4 && b < r / 4",
    "player": "g > 110 && r < g / 2 && b > 0.65 * g && b < 0.95 * g",
    "guard": "r > 110 && g > 0.5 * r && g < 0.75 * r && b > 0.3 * r && b < 0.55 * r",
    "collision": "b > 200 && r < 90 && g > 110 && g < 170",
    "walkable": "r < 50 && g > 140 && b > 85 && b < 130",
    "path": "r > 200 && b > 170 && g < 110",
}
KEEP_PICTURES = """{
  Object.defineProperty(window, "devicePixelRatio", { value: 0.6 });
  const getContext = HTMLCanvasElement.prototype.getContext;
  HTMLCanvasElement.prototype.getContext = function (kind, options) {
    const cheap = { ...options, preserveDrawingBuffer: true, antialias: false };
    return getContext.call(this, kind, kind === "webgl2" ? cheap : options);
  };
}"""
FIND = """(canvas) => {
  const { clientWidth: width, clientHeight: height } = canvas;
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(canvas, 0, 0, width, height);
  const { data } = context.getImageData(0, 0, width, height);
  let [count, x, y] = [0, 0, 0];
  for (let at = 0; at < width * height; at++) {
    const r = data[4 * at], g = data[4 * at + 1], b = data[4 * at + 2];
    if (HUE) [count, x, y] = [count + 1, x + (at % width), y + Math.floor(at / width)];
  }
  return { count, x: x / count, y: y / count, side: Math.sign(x / count - width / 2) };
}"""


def save_bridge(folder, pillar="yellow"):
    """The deck is at z = 300 over (0, -500), with a ramp from x = 1200. The gate is beyond it."""
    ramp = quad((600, -700, 300), (1200, -700, 0), (1200, -300, 0), (600, -300, 300))
    objects = [
        ("floor", "grass", block((-1500, 1500), (-1500, 1500), (-50, 0))),
        ("bridge", "red", block((-600, 600), (-700, -300), (280, 300)) + ramp),
        ("door_gate", "blue", block((-200, 200), (-1020, -1000), (0, 250))),
        ("pillar", pillar, block((250, 350), (-150, -50), (0, 120))),
        ("spawn", "grass", block((-10, 10), (-10, 10), (0, 20))),
    ]
    lines = ["mtllib bridge.mtl"]
    for name, paint, triangles in objects:
        lines += [f"o {name}", f"usemtl {paint}"]
        for corners in triangles:  # in metres, with y up
            lines += [*(f"v {x / 100} {z / 100} {y / 100}" for x, y, z in corners), "f -3 -2 -1"]
    paints = (f"newmtl {name}\nKd {colour}\n" for name, colour in PAINTS.items())
    (folder / "bridge.mtl").write_text("".join(paints))
    (folder / "bridge.obj").write_text("\n".join(lines))


def find(page, thing, canvas="gl"):
    """How many pixels show the thing, their middle, and whether that is left (-1) or right (1)."""
    return page.locator(f"#{canvas}-canvas").evaluate(FIND.replace("HUE", HUES[thing]))


def seen(page, thing, canvas="gl"):
    return find(page, thing, canvas)["count"]
