"""Writes simple shapes as an .obj file. Points are the world's x, y and z, in metres."""

import math
from collections.abc import Sequence
from itertools import pairwise

Corner = tuple[float, float, float]
Span = tuple[float, float]


class ObjWriter:
    """Collects named objects of coloured polygons."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._numbers: dict[str, int] = {}
        self._material = ""

    def begin(self, name: str) -> None:
        """Start an object. Its name may be a mark, such as `door_gate`."""
        self.lines.append(f"o {name}")

    def face(self, material: str, *corners: Corner) -> None:
        """Add a polygon."""
        numbers = []
        for x, y, z in corners:
            line = "v " + " ".join(f"{round(each, 2) + 0.0:g}" for each in (x, z, y))  # y is up
            if line not in self._numbers:
                self._numbers[line] = len(self._numbers) + 1
                self.lines.append(line)
            numbers.append(self._numbers[line])
        if material != self._material:
            self._material = material
            self.lines.append(f"usemtl {material}")
        self.lines.append("f " + " ".join(map(str, numbers)))

    def join(self, material: str, one: Sequence[Corner], other: Sequence[Corner]) -> None:
        """Add the sides between two rings of as many corners."""
        for at in range(len(one)):
            quad = one[at - 1], one[at], other[at], other[at - 1]
            self.face(material, *dict.fromkeys(quad))

    def solid(self, material: str, one: Sequence[Corner], other: Sequence[Corner]) -> None:
        """Add the sides between two rings, and both ends."""
        self.join(material, one, other)
        self.face(material, *one)
        self.face(material, *other)

    def box(self, material: str, x: Span, y: Span, z: Span, top: str = "") -> None:
        """Add a box, perhaps with a top of another material. On the ground it has no bottom."""
        low, high = ([(x[i], y[j], at) for i, j in ((0, 0), (0, 1), (1, 1), (1, 0))] for at in z)
        self.join(material, low, high)
        if z[0] > 0:
            self.face(material, *low)
        self.face(top or material, *high)

    def lathe(self, material: str, x: float, y: float, sides: int, *rings: Span) -> None:
        """Add a round shape from its (radius, z) rings, bottom first."""
        angles = [math.tau * (side + 0.5) / sides for side in range(sides)]
        loops = [[(x + r * math.sin(a), y + r * math.cos(a), z) for a in angles] for r, z in rings]
        for lower, upper in pairwise(loops):
            self.join(material, lower, upper)
        if rings[-1][0]:
            self.face(material, *loops[-1])
