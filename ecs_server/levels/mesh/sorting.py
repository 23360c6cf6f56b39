"""Sorts a scene's nodes into what blocks, what is drawn, and what only marks a place."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ecs.entities import Array
from ecs_server.levels.files import within
from ecs_server.levels.limits import BoundedPlan
from ecs_server.levels.mesh import roles
from ecs_server.levels.mesh.roles import NodeRole, Use
from ecs_server.levels.mesh.scene import SceneNode
from ecs_server.levels.mesh_packing import MAX_MESH_COORDINATE
from ecs_server.levels.plan import LevelError

WIDEST_SPAWN = 400.0  # UU; a larger thing of such a name is a part of the level
GROUPS_OF_SPAWNS = "spawns", "starts", "points"  # how their names end


class Piece(NamedTuple):
    """One node's triangles, in the world."""

    triangles: Array  # (n, 3, 3) float32 UU
    colours: Array  # (n, 3) uint8 sRGB
    use: Use
    door: int  # from 1; 0 for none


@dataclass
class Marker:
    """A node that stands for a spawn point, a region or a prefab."""

    name: str
    role: NodeRole
    placements: Array  # (instances, 4, 4), from the node's own space to the world
    pieces: list[Piece] = field(default_factory=list)  # its mesh, and those of the nodes inside it
    holds_spawns: bool = False

    def triangles(self) -> Array:
        """Of all its pieces, as (n, 3, 3)."""
        return np.concatenate([np.zeros((0, 3, 3)), *(each.triangles for each in self.pieces)])


class _Inherited(NamedTuple):
    """What a node passes on to those inside it."""

    use: Use = ""
    door: int = 0
    marker: Marker | None = None
    role: NodeRole = NodeRole()  # of the nearest door or marker
    is_spawn_group: bool = False


class SortedScene:
    """A scene's pieces and markers. Raises LevelError, with the name of the node."""

    def __init__(
        self, nodes: list[SceneNode], to_world: Array, reads_names: bool, bounded: BoundedPlan
    ) -> None:
        """The doors are added to `bounded`."""
        self.pieces: list[Piece] = []
        self.markers: list[Marker] = []
        self._bounded = bounded
        self._to_world = np.eye(4)
        self._to_world[:3, :3] = to_world
        names = [roles.base_name(node.name) for node in nodes]
        self._by_name = {name: roles.role_by_name(name) for name in set(names) if reads_names}
        self._implied = _implied_uses(set(self._by_name))
        self._parents = {node.parent for node in nodes}
        passed: list[_Inherited] = []
        for number, (node, name) in enumerate(zip(nodes, names, strict=True)):
            outer = passed[node.parent] if node.parent >= 0 else _Inherited()
            with within(f"object {node.name!r:.80}" if node.name else "an object with no name"):
                passed.append(self._add(node, name, outer, number in self._parents))
        self.markers = [marker for marker in self.markers if self._settle(marker)]

    def _add(self, node: SceneNode, name: str, outer: _Inherited, is_parent: bool) -> _Inherited:
        role = self._by_name.get(name, NodeRole())
        if node.extras:
            role = roles.with_extras(role, name, node.extras)
        use = role.use or self._implied.get(name, "") or outer.use
        if "none" in (use, outer.use):
            return _Inherited("none")
        if outer.is_spawn_group and not role.kind:
            role = role._replace(kind="spawn")
        elif role.kind == outer.role.kind != "spawn" and role.name.startswith(outer.role.name):
            role = NodeRole()  # exporters name an object's mesh or group after it
        placements = self._to_world @ node.placements
        own = outer._replace(use=use, is_spawn_group=False)
        if role.kind == "door":
            door = self._bounded.add_door(role.name, role.starts_open)
            own = own._replace(door=door, marker=None, role=role)
        elif role.kind == "spawn" and is_parent and name.lower().endswith(GROUPS_OF_SPAWNS):
            own = own._replace(is_spawn_group=True)
        elif role.kind:
            _check_places(placements[:, :3])
            self.markers.append(Marker(node.name, role, placements))
            if outer.marker and role.kind == "spawn":
                outer.marker.holds_spawns = True
            if role.kind != "spawn":  # its mesh stays only if it says so itself
                use = role.use
            own = own._replace(use=use, marker=self.markers[-1], role=role)
        if node.surface and len(placements):
            triangles = _placed(node.surface.triangles, placements)
            colours = np.tile(node.surface.colours, (len(placements), 1))
            piece = Piece(triangles, colours, use, own.door)
            (own.marker.pieces if own.marker else self.pieces).append(piece)
        return own

    def _settle(self, marker: Marker) -> bool:
        """Gives the level those of its meshes that are no stand-ins. Whether it is a marker."""
        if marker.role.kind != "spawn":
            self.pieces += [piece for piece in marker.pieces if piece.use]
            return True
        corners = marker.triangles().reshape(-1, 3)
        is_wide = bool(marker.pieces) and np.ptp(corners[:, :2], axis=0).max() > WIDEST_SPAWN
        if marker.holds_spawns or (is_wide and len(marker.placements) == 1):
            self.pieces += marker.pieces
            return False
        return True


def _implied_uses(names: set[str]) -> dict[str, Use]:
    """What one object's name says of another object, by that one's name."""
    uses: dict[str, Use] = {}
    for name in names:
        if match := roles.UNREAL_COLLISION.match(name):  # it replaces that mesh's own collision
            stem = match[1] if match[1] in names else roles.NUMBERED.sub("", match[1])
            uses.setdefault(stem, "art")
        elif (match := roles.DETAIL_LEVEL.match(name)) and f"{match[1]}0" in names:
            uses[name] = "none"
    return uses


def _placed(triangles: Array, placements: Array) -> Array:
    """Each instance's triangles. The cross product of their edges still points outwards."""
    turns = placements[:, :3, :3]
    points = triangles.reshape(-1, 3) @ turns.transpose(0, 2, 1) + placements[:, None, :3, 3]
    _check_places(points)
    placed: Array = points.astype(np.float32).reshape(len(placements), -1, 3, 3)
    mirrored = np.linalg.det(turns) < 0
    placed[mirrored] = placed[mirrored, :, ::-1]
    return placed.reshape(-1, 3, 3)


def _check_places(numbers: Array) -> None:
    reach = np.abs(numbers).max(initial=0)
    if not np.isfinite(reach):
        raise LevelError("has a position that is NaN or infinite")
    if reach > MAX_MESH_COORDINATE:
        raise LevelError(
            f"reaches {reach:,.7g} UU from the origin, and the limit is "
            f"{MAX_MESH_COORDINATE:,.0f}; if the file is in centimetres, set mesh_scale = 0.01, "
            "or end the object's name with -noimp to leave it out"
        )
