"""Makes the demo's level: `python -m ecs_server.demo.make_level` rewrites valley.obj.

It also rewrites arena.obj, the same valley with the monsters of examples/arena.toml.

Seen from above, x runs right and y runs down. The colours are in valley.mtl.
"""

import math
from itertools import pairwise, product
from pathlib import Path
from random import Random

from ecs_server.demo.shapes import Corner, ObjWriter, Span

CELL, EDGE = 4, 40  # metres: a square of ground, and from the middle to the valley's side
HIGH = 4  # the top of the cliffs, and the keep's upper floor
CLIFFS = [((-28, -8), (-16, 0)), ((8, 20), (-16, 0)), ((24, 28), (-16, 0))]
STAIRS, RAMP = ((-16, -12), (0, 8)), ((12, 16), (0, 12))
TREES = [(-34, 30), (-27, 35), (-36, 21), (-22, 27), (-14, 34), (-35, 6), (-34, -24), (-26, -31)]
TREES += [(-17, -35), (-33, -35), (-15, -24), (16, -26), (24, -34), (33, -27), (35, -8), (34, 8)]
TREES += [(35, 33), (15, 35), (29, 13), (-23, 10)]
MONSTERS = {
    "dummy": [(-3, 9, 0)],
    "wolf": [(-25, 22, 0), (-28, 25, 0), (-24, 29, 0), (23, 15, 0), (26, 18, 0), (0, -16, 0)],
    "shaman": [(-10, -1, HIGH), (10, -1, HIGH), (3, -20, 0)],
}


def valley(*, has_monsters: bool = False) -> str:
    """The text of valley.obj, or of arena.obj."""
    out = ObjWriter()
    for part in _ground, _cliffs, _bridge, _keep, _scenery, _marks:
        part(out)
    if has_monsters:
        _monsters(out)
    return "\n".join(["# Made by make_level.py.", "mtllib valley.mtl", *out.lines, ""])


def _chance(*place: float) -> float:
    """From 0 to 1, and always the same for one place."""
    return Random(str(place)).random()


def _ground_at(x: int, y: int) -> Corner:
    beyond = (max(abs(x), abs(y)) - EDGE) / CELL
    if beyond <= 0:
        return x, y, 0
    shift = 2.4 * _chance(y, x, 1) - 1.2
    return x + shift, y - shift, 5 * beyond**0.8 * (0.75 + 0.6 * _chance(x, y))


def _ground(out: ObjWriter) -> None:
    valley_floor = set(product(range(-EDGE, EDGE, CELL), repeat=2))
    hills = set(product(range(-EDGE - 3 * CELL, EDGE + 3 * CELL, CELL), repeat=2)) - valley_floor
    for name, cells in ("ground", valley_floor), ("hills-nocol", hills):
        out.begin(name)
        _cells(out, sorted(cells))
    out.begin("fence-colonly")
    low_ring, high_ring = (
        [(x * EDGE, y * EDGE, z) for x, y in ((-1, -1), (-1, 1), (1, 1), (1, -1))] for z in (0, 9)
    )
    out.join("rock", low_ring, high_ring)
    out.begin("paths")
    out.lathe("sand", 0, 17, 16, (8, 0), (7.8, 0.08))
    out.box("sand", (-2, 2), (-24, 10), (0, 0.04))
    out.box("sand", (-12, -6), (15, 18), (0, 0.04))
    out.box("sand", (-15.5, -12), (8, 18), (0, 0.04))
    out.box("sand", (6, 12.5), (15, 18), (0, 0.04))
    out.box("sand", (12.5, 15.5), (12, 18), (0, 0.04))


def _cells(out: ObjWriter, cells: list[tuple[int, ...]]) -> None:
    """There is no ground under the cliffs, so that nobody can be put inside one."""
    for x, y in cells:
        if any(xs[0] <= x < xs[1] and ys[0] <= y < ys[1] for xs, ys in (*CLIFFS, STAIRS, RAMP)):
            continue
        a, b, c, d = (_ground_at(x + i, y + j) for i, j in ((0, 0), (0, 4), (4, 4), (4, 0)))
        for corners in ((a, b, c), (a, c, d)) if _chance(x, y, 2) < 0.5 else ((a, b, d), (b, c, d)):
            low, _, high = sorted(z for _, _, z in corners)
            grass = ("grass", "grass_light", "grass_dark")[int(3 * _chance(*map(sum, corners)))]
            out.face("rock" if high - low > 3.4 else "moss" if high else grass, *corners)


def _stairs(out: ObjWriter, x: Span, y: Span) -> None:
    """They rise towards -y."""
    for step in range(16):
        far, near = (y[1] + (y[0] - y[1]) * each / 16 for each in (step + 1, step))
        out.box("stone_dark", x, (far, near), (0, HIGH * (step + 1) / 16), "stone")


def _cliffs(out: ObjWriter) -> None:
    out.begin("cliffs")
    for x, y in CLIFFS:
        out.box("earth", x, y, (0, HIGH), "grass_light")
    out.begin("tunnel")
    out.box("earth", (20, 24), (-16, 0), (3, HIGH), "grass_light")
    for mouth in (-16.3, -15.7), (-0.3, 0.3):
        out.box("wood", (19.8, 20.3), mouth, (0, 2.8))
        out.box("wood", (23.7, 24.2), mouth, (0, 2.8))
        out.box("wood", (19.5, 24.5), mouth, (2.8, 3.3))
    out.begin("stairs")
    _stairs(out, *STAIRS)
    out.begin("ramp")
    (left, right), (far, near) = RAMP
    sides = [[(x, near, 0.0), (x, far, 0.0), (x, far, float(HIGH))] for x in (left, right)]
    out.face("sand", sides[0][0], sides[1][0], sides[1][2], sides[0][2])
    for side in sides:
        out.face("earth", *side)


def _bridge(out: ObjWriter) -> None:
    def deck(x: float) -> float:
        return HIGH + 1.2 * (1 - (x / 8) ** 2)

    def slice_of(material: str, y: Span, *xs: int, low: float | None, high: float) -> None:
        ends = []
        for x in xs:
            under = 4.4 * math.sqrt(max(1 - (x / 7) ** 2, 0)) if low is None else deck(x) + low
            top = deck(x) + high
            ends.append([(x, y[0], under), (x, y[1], under), (x, y[1], top), (x, y[0], top)])
        out.solid(material, *ends)

    out.begin("bridge")
    for xs in pairwise(range(-8, 9)):
        slice_of("stone" if xs[0] % 2 else "stone_light", (-9, -4), *xs, low=None, high=0)
        for y in (-9.15, -8.7), (-4.3, -3.85):
            slice_of("brick", y, *xs, low=-0.15, high=0.7)
    for x, y_post in product((-8.3, 8.3), (-8.9, -4.1)):
        out.lathe("stone_light", x, y_post, 4, (0.6, HIGH), (0.6, HIGH + 1.7))
        out.lathe("gold", x, y_post, 4, (0.4, HIGH + 1.7), (0, HIGH + 2.4))


def _keep(out: ObjWriter) -> None:
    out.begin("keep")
    out.box("stone", (-8, -1.6), (-24.6, -24), (0, HIGH))
    out.box("stone", (1.6, 8), (-24.6, -24), (0, HIGH))
    out.box("stone", (-1.6, 1.6), (-24.6, -24), (3.2, HIGH))
    out.box("stone", (-8, 8), (-38, -37.4), (0, HIGH))
    for x in (-8, -7.4), (7.4, 8):
        out.box("stone", x, (-37.4, -24.6), (0, HIGH))
    _stairs(out, (-7.4, -4.4), (-34.4, -28))
    out.box("wood", (-4.4, 7.4), (-37.4, -24.6), (HIGH - 0.3, HIGH), "planks")
    out.box("wood", (-7.4, -4.4), (-37.4, -34.4), (HIGH - 0.3, HIGH), "planks")
    for at in range(7):
        along, height = -7 + 2 * at, (HIGH, HIGH + (0.9, 1.5)[at % 2])
        for y in (-24.6, -24), (-38, -37.4):
            out.box("stone_light", (along, along + 2), y, height)
        for x in (-8, -7.4), (7.4, 8):
            out.box("stone_light", x, (along - 31, along - 29), height)
    for x_tower, y_tower in product((-8.3, 8.3), (-23.8, -38.2)):
        out.lathe("stone_light", x_tower, y_tower, 8, (1.3, 0), (1.1, 8))
        out.lathe("roof", x_tower, y_tower, 8, (1.1, 8), (1.8, 8), (0, 11.5))
    out.begin("door_gate")
    for plank in range(4):
        left = -1.6 + 0.8 * plank
        out.box(("wood", "planks")[plank % 2], (left, left + 0.8), (-24.4, -24.2), (0, 3.2))
    out.begin("banners-nocol")
    for at_x in -4.5, 4.5:
        cloth = (-0.7, 3.8), (-0.7, 1.8), (0, 1.2), (0.7, 1.8), (0.7, 3.8)
        out.face("roof", *((at_x + across, -23.9, z) for across, z in cloth))


def _scenery(out: ObjWriter) -> None:
    trees = [(x, y, 0) for x, y in TREES] + [(-24, -12, HIGH), (-21, -3, HIGH), (25, -12, HIGH)]
    out.begin("trunks")
    for x, y, z in trees:
        out.lathe("wood", x, y, 5, (0.4, z), (0.25, z + 2.4))
    out.begin("leaves-nocol")
    for x, y, z in trees:
        size, leaves = 0.85 + 0.5 * _chance(x, y), "leaves" if _chance(y, x) < 0.7 else "autumn"
        rings = (0, 0), (2.2, 0), (0.9, 1.9), (1.6, 1.9), (0, 4.8)
        out.lathe(leaves, x, y, 6, *((r * size, z + 2.3 + up * size) for r, up in rings))
    out.begin("rocks")
    for x, y in (-29, 18), (27, -22), (-20, -21), (7, 33), (31, 21), (-6, 4):
        size = 0.7 + 0.4 * _chance(x, y)
        out.lathe("rock", x, y, 5, (1.2 * size, 0), (size, size), (0.4 * size, 1.4 * size))
    out.begin("crates")
    for crate in range(3):  # each is a jump above the last
        out.box(
            "wood", (4.6, 6), (5 - 1.5 * crate, 6.4 - 1.5 * crate), (0, 0.7 + 0.7 * crate), "planks"
        )
    out.begin("pond")
    out.lathe("stone_light", 23, 26, 12, (5, 0), (5, 0.35), (4.4, 0.35), (4.4, 0.15))
    out.begin("water-nocol")
    out.lathe("water", 23, 26, 12, (4.4, 0.25))


def _marks(out: ObjWriter) -> None:
    for x, y in product((-3, -1, 1, 3), (15, 17)):
        out.begin("spawn")
        out.lathe("gold", x, y, 4, (0.3, 0.1))
    regions = {
        "Plaza": ((-7, 7), (10, 24), (0, 2)),
        "Bridge": ((-8, 8), (-9, -4), (HIGH, 7)),
        "Under the bridge": ((-7, 7), (-9, -4), (0, 2)),
        "Tunnel": ((20, 24), (-16, 0), (0, 2)),
        "Keep": ((-7.4, 7.4), (-37.4, -24.6), (0, 2)),
        "Battlements": ((-7.4, 7.4), (-37.4, -24.6), (HIGH, 7)),
    }
    for name, spans in regions.items():
        out.begin(f"region_{name}")
        out.box("gold", *spans)


def _monsters(out: ObjWriter) -> None:
    for prefab, places in MONSTERS.items():
        for number, (x, y, z) in enumerate(places, 1):
            out.begin(f"prefab_{prefab}_{number}")
            out.lathe("gold", x, y, 4, (0.3, z + 0.1))


if __name__ == "__main__":
    for file, text in ("valley.obj", valley()), ("arena.obj", valley(has_monsters=True)):
        Path(__file__).with_name(file).write_text(text, "utf-8", newline="\n")
