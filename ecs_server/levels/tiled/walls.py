"""Finds the walls of a Tiled map."""

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

from ecs_server.config.problems import listing
from ecs_server.levels.files import within
from ecs_server.levels.packing import MAX_COORDINATE
from ecs_server.levels.plan import Door, LevelError, Note, Point, Wall
from ecs_server.levels.tiled.doors import door_of
from ecs_server.levels.tiled.drawing import (
    WALLS,
    Drawing,
    FlatLayer,
    Tally,
    object_subject,
    tile_subject,
)
from ecs_server.levels.tiled.library import GID_MASK, Sprite
from ecs_server.levels.tiled.marks import NAMED, Marks, MarkVerdict
from ecs_server.levels.tiled.model import Described, Object
from ecs_server.levels.tiled.shapes import box, cell_frame, on_tile, outline
from ecs_server.levels.tiled.tiles import MAX_TILES, TileCells, blocks
from ecs_server.levels.tiled.usual import is_collision_tileset, is_perhaps_wall, usual_wall

SETTING = "wall_marks"
WITH_SHAPES = "with collision shapes"


class WallTile(NamedTuple):
    """A kind of tile that blocks, and the reason to give in the log."""

    sprite: Sprite
    shapes: list[Object]  # none if it blocks its whole cell
    why: str


class WallFinder:
    """Finds a map's walls.

    With no setting, a layer named `walls` is the only mark; failing that, the usual ones are.
    """

    def __init__(self, drawing: Drawing, setting: str) -> None:
        self.notes: list[Note] = []
        self.gids: dict[FlatLayer, list[int]] = {}  # of the tiles that block
        self._drawing = drawing
        self._is_set = bool(setting.strip())
        self.by_role = not self._is_set and any(each.role == WALLS for each in drawing.layers)
        with within(SETTING):
            self._marks = Marks.parse(setting, usual_wall)
        self._verdicts = {each: self._marks.judge(each.subjects) for each in drawing.layers}
        self._taken, self._left_out = Tally(), Tally()
        self._used: set[FlatLayer] = set()
        self._tiles = 0
        self.doors: dict[FlatLayer, Door | None] = {}  # of the tile layers
        for layer in drawing.layers:
            if layer.own.type == "tilelayer":
                with within(layer):
                    self.doors[layer] = door_of(layer.subjects)

    def of_object(
        self, shape: Object, sprite: Sprite | None, layer: FlatLayer
    ) -> tuple[list[Wall], bool]:
        """Its walls, and whether it is nothing but walls."""
        drawing, shapes = self._drawing, list[Object]()
        points = outline(shape, sprite, drawing.scale)
        if len(points) == 1 or shape.text is not None:
            return [], False
        verdict = MarkVerdict(marked=True)
        if not (self.by_role and layer.role == WALLS):
            tile = [tile_subject(sprite)._replace(kind="", values={})] if sprite else []
            verdict = self._marks.judge([object_subject(shape), *tile], self._verdicts[layer])
            shapes = self._shapes(sprite, verdict) if sprite else []
            if not (verdict.marked or shapes):
                return [], False
        if not self._count(layer, "object", WITH_SHAPES if shapes else verdict.why):
            return [], False
        height = _height(shape, _layer_height(layer))
        if sprite and shapes:
            return self._on_tile(shapes, sprite, shape.gid, points, height, layer), verdict.marked
        return [_wall(shape, drawing.in_world(points, layer), height)], True

    def of_door(self, shape: Object, sprite: Sprite | None, layer: FlatLayer) -> Wall:
        """A door blocks with its whole outline, whatever its other marks."""
        points = self._drawing.outline(shape, sprite, layer)
        if len(points) == 1:
            raise LevelError("a point cannot be a door; draw a rectangle or a line")
        self._used.add(layer)
        return _wall(shape, points, _height(shape, _layer_height(layer)))

    def of_tiles(self, layer: FlatLayer) -> Iterator[Wall]:
        """The walls of a tile layer. Neighbouring full cells are merged into rectangles."""
        if layer.own.type != "tilelayer" or (self.by_role and not self._is_all_wall(layer)):
            return
        drawing, cells = self._drawing, self._cells(layer)
        across, down = drawing.map.tilewidth, drawing.map.tileheight
        tiles = self._wall_tiles(layer, cells)
        self.gids[layer] = list(tiles)
        heights: dict[int, float] = {}  # of those that fill their cells, which are merged
        drawn: dict[int, tuple[list[Point], float]] = {}
        for gid, (sprite, shapes, why) in tiles.items():
            self._count(layer, "tile", why, cells.counts[gid])
            inherited = _layer_height(layer)
            with within(f"tile {sprite.tile.id}"):
                height = _height(sprite.tile, inherited)
                frame = cell_frame(sprite, gid, across, down) if shapes else []
                if not shapes:
                    heights[gid] = height
                elif self._fills_cell(shapes, sprite, gid, frame):
                    heights[gid] = _height(shapes[0], height)
                else:
                    drawn[gid] = frame, height
        for left, top, right, bottom, height in blocks(cells, heights):
            corners = box(left * across, top * down, right * across, bottom * down)
            yield Wall(drawing.in_world(corners, layer), True, height)
        for column, row, gid in cells.places(list(drawn)):
            (sprite, shapes, _), (frame, height) = tiles[gid], drawn[gid]
            frame = [(x + column * across, y + row * down) for x, y in frame]
            yield from self._on_tile(shapes, sprite, gid, frame, height, layer)

    def report(self) -> Iterator[Note]:
        """Notes for the log on what was taken and left out. Call it after the last layer."""
        layers = self._drawing.layers
        if self._taken:
            yield Note(f"walls are {self._taken}")
        elif self._marks.named or self._marks.shapes:  # but not "none"
            names = listing([f"{each.own.name!r:.60}" for each in layers]) or "none"
            text = f"has no walls, so nothing stops a character. Its layers: {names}"
            yield Note.warning(text, f'{SETTING} = "layer:NAME", or "none"')
        yield from self.notes
        for mark in self._marks.unused():
            yield Note.warning(f"nothing has the mark {str(mark)!r:.80} of {SETTING}")
        if self.by_role:
            self._survey_tiles()
        if self._left_out:
            yield Note.warning(
                f"only the layer named 'walls' blocks, which leaves out {self._left_out}",
                f'{SETTING} = "usual" for those instead, "usual, walls" for both, '
                'or "walls" to keep it so',
            )
        for layer in [] if self._is_set else layers:
            if layer in self._used or self._verdicts[layer].strength or layer.role == WALLS:
                continue
            name = layer.own.name
            if is_perhaps_wall(name) and (
                layer.own.objects or self._drawing.art_cells(layer).counts
            ):
                now = WALLS if self.by_role else "usual"
                yield Note.warning(
                    f"layer {name!r:.60} may be walls, but was left out",
                    f'{SETTING} = "{now}, layer:{name:.60}", or "{now}" to keep it so',
                )

    def _is_all_wall(self, layer: FlatLayer) -> bool:
        return (self.by_role and layer.role == WALLS) or bool(self.doors.get(layer))

    def _count(self, layer: FlatLayer, noun: str, why: str, count: int = 1) -> bool:
        """Whether it is taken."""
        taken = not self.by_role or self._is_all_wall(layer)
        (self._taken if taken else self._left_out).add(layer, noun, why, count)
        self._used.add(layer)
        return taken

    def _survey_tiles(self) -> None:
        for layer in self._drawing.layers:
            if not self._is_all_wall(layer):
                cells = self._drawing.art_cells(layer)
                for gid, tile in self._wall_tiles(layer, cells).items():
                    self._count(layer, "tile", tile.why, cells.counts[gid])

    def _cells(self, layer: FlatLayer) -> TileCells:
        if self._is_all_wall(layer) or self._verdicts[layer].marked:
            self._tiles += layer.own.cell_count
            if self._tiles > MAX_TILES:
                raise LevelError(f"the wall layers have more than {MAX_TILES:,} tiles")
            return self._drawing.cells(layer)
        if self._marks.may_be_on_tiles or self._marks.shapes:
            return self._drawing.art_cells(layer)
        return TileCells([], {})

    def _wall_tiles(self, layer: FlatLayer, cells: TileCells) -> dict[int, WallTile]:
        if self._is_all_wall(layer):
            tilesets = self._drawing.library.tilesets
            return {gid: WallTile(tilesets.sprite(gid), [], "") for gid in cells.counts}
        tiles = {}
        for gid in cells.counts:
            sprite = self._drawing.art_sprite(gid)
            verdict = self._marks.judge([tile_subject(sprite)], self._verdicts[layer])
            if (shapes := self._shapes(sprite, verdict)) or verdict.marked:
                tiles[gid] = WallTile(sprite, shapes, WITH_SHAPES if shapes else verdict.why)
        verdict = self._verdicts[layer]
        if verdict.marked and verdict.strength < NAMED and not self.by_role:
            for gid in self._free_first_tiles(layer, cells, tiles):
                del tiles[gid]
        return tiles

    def _free_first_tiles(
        self, layer: FlatLayer, cells: TileCells, tiles: dict[int, WallTile]
    ) -> list[int]:
        """In some games the first tile of a collision tileset means "free", in others "wall".

        It is free where it is the rarer paint, or where the layer would otherwise be all wall.
        """
        own = {gid: t for gid, t in tiles.items() if is_collision_tileset(t.sprite.tileset.name)}
        firsts = [
            gid
            for gid, (sprite, shapes, _) in own.items()
            if sprite.tile.id == 0
            and not (shapes or self._marks.judge([tile_subject(sprite)]).marked)
        ]
        if not firsts or len({gid & GID_MASK for gid in own}) == 1:
            return []
        count = sum(cells.counts[gid] for gid in firsts)
        is_full = sum(cells.counts[gid] for gid in tiles) == layer.own.cell_count
        is_free = is_full or 2 * count < sum(cells.counts[gid] for gid in own)
        if not self._is_set:
            tile = tile_subject(tiles[firsts[0]].sprite).name
            self.notes.append(
                Note.warning(
                    f"on {layer}, the first tile of the collision tileset may mean either, and "
                    f"was taken as {'free' if is_free else 'a wall'} ({count:,} of them)",
                    f'{SETTING} = "usual, tile:{tile:.80}" for a wall, '
                    f'or "usual, not tile:{tile:.80}" for free',
                )
            )
        return firsts if is_free else []

    def _shapes(self, sprite: Sprite, verdict: MarkVerdict) -> list[Object]:
        """Those drawn on the tile that are solid."""
        if not self._marks.shapes or _denies(verdict):
            return []
        try:
            with within(f"tileset {sprite.tileset.name!r:.60}: tile {sprite.tile.id}"):
                return [
                    shape
                    for shape in sprite.tile.shapes
                    if not _denies(self._marks.judge([object_subject(shape)]))
                    and shape.text is None
                    and len(outline(shape, None, 1)) > 1
                ]
        except LevelError as error:
            self._drawing.unread[str(error)] = None
            return []

    def _fills_cell(
        self, shapes: list[Object], sprite: Sprite, gid: int, frame: list[Point]
    ) -> bool:
        tiled_map = self._drawing.map
        points = on_tile(outline(shapes[0], None, 1), sprite, gid, frame)
        cell = box(0, 0, tiled_map.tilewidth, tiled_map.tileheight)
        return len(shapes) == 1 and shapes[0].polyline is None and sorted(points) == sorted(cell)

    def _on_tile(
        self,
        shapes: list[Object],
        sprite: Sprite,
        gid: int,
        frame: list[Point],
        height: float,
        layer: FlatLayer,
    ) -> list[Wall]:
        drawing, walls = self._drawing, []
        for shape in shapes:
            points = on_tile(outline(shape, None, drawing.scale), sprite, gid, frame)
            walls.append(_wall(shape, drawing.in_world(points, layer), _height(shape, height)))
        return walls


def _denies(verdict: MarkVerdict) -> bool:
    return verdict.strength > 0 and not verdict.marked


def _wall(shape: Object, points: list[Point], height: float) -> Wall:
    return Wall(points, shape.polyline is None and len(points) > 2, height)


def _layer_height(layer: FlatLayer) -> float:
    height = math.inf
    for each in layer.path:
        height = _height(each, height)
    return height


def _height(part: Described, inherited: float) -> float:
    given = [each.value for each in part.properties if each.name.strip().lower() == "height"]
    if not given:
        return inherited
    value = given[-1]
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        height = float(value)  # a new property in Tiled is a string
        if not isinstance(value, bool) and (0 <= height <= MAX_COORDINATE or height == math.inf):
            return height
    raise LevelError(f"height should be 0 to {MAX_COORDINATE:,.0f} UU, not {value!r:.40}")
