"""A Tiled map as a flat list of layers, with their objects and tiles in world units."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ecs_server.config.problems import listing
from ecs_server.levels.files import Files, within
from ecs_server.levels.plan import LevelError, Point
from ecs_server.levels.tiled.library import Library, Sprite
from ecs_server.levels.tiled.marks import Subject
from ecs_server.levels.tiled.model import Layer, Map, Object
from ecs_server.levels.tiled.shapes import outline
from ecs_server.levels.tiled.tiles import MAX_TILES, TileCells, decode

WALLS, SPAWNS = "walls", "spawns"
DECIMALS = 3  # machines differ in the last place of a sine, and a level's hash must not
MAX_ART_TILES = 4 * MAX_TILES
CELLS_PER_KIND = 64  # looking up one kind of tile costs about as much as decoding this many cells


@dataclass(frozen=True, eq=False)
class FlatLayer:
    """A layer, with what its groups hand down to it."""

    path: tuple[Layer, ...]  # its groups from the outermost, then itself
    x: float  # pixels from the map's centre
    y: float
    role: str  # WALLS or SPAWNS, if it or a group has that very name

    @property
    def own(self) -> Layer:
        """The layer itself, without its groups."""
        return self.path[-1]

    @property
    def subjects(self) -> Iterator[Subject]:
        """Its groups and itself, each of which may carry a mark."""
        for each in self.path:
            name, kind, values = each.name, each.kind, each.values
            yield Subject("tile layer" if each.type == "tilelayer" else "layer", name, kind, values)

    def __str__(self) -> str:
        return ": ".join(f"layer {each.name!r:.60}" for each in self.path)


class Drawing:
    """Reads tile layers and tilesets on demand. Art that cannot be read never refuses a map."""

    def __init__(self, tiled_map: Map, folder: Path, scale: float, files: Files) -> None:
        self.map = tiled_map
        self.scale = scale
        self.library = Library(tiled_map.tilesets, folder, files)
        self.unread: dict[str, None] = {}  # why some art could not be read, in order
        self.width = tiled_map.width * tiled_map.tilewidth
        self.height = tiled_map.height * tiled_map.tileheight
        root = FlatLayer((), -self.width / 2, -self.height / 2, "")
        self.layers = list(_flatten(tiled_map.layers, root))
        self.object_count = sum(len(layer.own.objects) for layer in self.layers)
        self._cells: dict[FlatLayer, TileCells] = {}
        self._art_tiles = 0

    def objects(self, layer: FlatLayer) -> Iterator[tuple[Object, Sprite | None]]:
        """The layer's objects with their templates applied, and each one's tile if it has one."""
        for placed in layer.own.objects:
            with within(f"object {placed.id}"):
                resolved = self.library.resolve(placed)
            yield resolved

    def cells(self, layer: FlatLayer) -> TileCells:
        """The tiles of a layer that must be readable, such as a wall layer. Raises LevelError."""
        if layer not in self._cells:
            self._cells[layer] = decode(layer.own)
        return self._cells[layer]

    def art_cells(self, layer: FlatLayer) -> TileCells:
        """The tiles of a layer that may be only art. Empty if it cannot be read."""
        if layer not in self._cells and layer.own.type == "tilelayer":
            self._art_tiles += layer.own.cell_count
            try:
                with within(layer):
                    if self._art_tiles > MAX_ART_TILES:
                        raise LevelError(f"the art has more than {MAX_ART_TILES:,} tiles")
                    self._art_tiles += CELLS_PER_KIND * len(self.cells(layer).counts)
            except LevelError as error:
                self.unread[str(error)] = None
        return self._cells.get(layer, TileCells([], {}))

    def art_sprite(self, gid: int) -> Sprite:
        """A plain tile if its tileset cannot be read."""
        try:
            return self.library.tilesets.sprite(gid, optional=True)
        except LevelError as error:
            self.unread[str(error)] = None
            return Sprite.plain()

    def outline(self, shape: Object, sprite: Sprite | None, layer: FlatLayer) -> list[Point]:
        """An object's outline in UU."""
        return self.in_world(outline(shape, sprite, self.scale), layer)

    def in_world(self, points: list[Point], layer: FlatLayer) -> list[Point]:
        """Turn a layer's pixels into UU from the map's centre."""

        def scaled(pixels: float) -> float:
            return round(pixels * self.scale, DECIMALS) + 0.0  # no negative zero

        return [(scaled(x + layer.x), scaled(y + layer.y)) for x, y in points]


class Tally:
    """Counts what was found where, for the log."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str, str]] = Counter()

    def add(self, layer: FlatLayer, noun: str, why: str, count: int = 1) -> None:
        """Count things, such as tiles, that were found on a layer for this reason."""
        self._counts[layer.own.name, noun, why] += count

    def __bool__(self) -> bool:
        return bool(self._counts)

    def __str__(self) -> str:
        return listing(
            [
                f"{count:,} {noun}{'s' * (count != 1)} {why}".strip() + f" on layer {name!r:.60}"
                for (name, noun, why), count in self._counts.items()
            ]
        )


def object_subject(shape: Object) -> Subject:
    """An object, in the form that marks are matched against."""
    return Subject("object", shape.name, shape.kind, shape.values)


def tile_subject(sprite: Sprite) -> Subject:
    """A tile, in the form that marks are matched against."""
    tile = sprite.tile
    return Subject("tile", f"{sprite.tileset.name}:{tile.id}", tile.kind, tile.values)


def _flatten(layers: list[Layer], outer: FlatLayer) -> Iterator[FlatLayer]:
    for layer in layers:
        name = layer.name.strip().lower()
        role = name if name in (WALLS, SPAWNS) else outer.role
        x, y = outer.x + layer.offsetx, outer.y + layer.offsety
        flat = FlatLayer((*outer.path, layer), x, y, role)
        yield from _flatten(layer.layers, flat)
        yield flat
