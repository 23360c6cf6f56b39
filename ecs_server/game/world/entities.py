"""The part of `World` for finding, creating and reading entities."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs.components import Control, Identity, InputQueue, Motion, Ownership, Pace, Visibility
from ecs.entities import Array, Life
from ecs_server.game import checks
from ecs_server.game.character import Character
from ecs_server.game.events import CharacterGone, Spawned
from ecs_server.game.light_entity import LightEntity
from ecs_server.game.placements import Placement
from ecs_server.game.prefab import Prefab
from ecs_server.game.query import Query
from ecs_server.game.query_maker import Components
from ecs_server.game.world.base import WorldBase
from systems.spatial.pairs import pairs_within

T = TypeVar("T")
Characters = Character | Query | ArrayLike  # one; a query of them; their rows, or a mask of rows


class WorldEntities(WorldBase):
    """Finding, creating and reading entities."""

    def __getitem__(self, component: type[T]) -> T:
        """Everyone's columns, by row. Ask again after a spawn or an await: they may have moved."""
        if component not in self:
            raise KeyError(f"{component.__name__} is not declared with @game.component")
        self._sync.write_back_all()
        columns: Any = self._entities[component]
        if component is Visibility:
            columns = columns._replace(party=columns.party.view(checks.CheckedColumn))
        return columns  # type: ignore[no-any-return]

    def __contains__(self, component: type) -> bool:
        return self._entities.has(component)

    @property
    def alive(self) -> Array:
        """True for each row with a character of this server's. Others are leftovers or mirrors."""
        ours: Array = self._entities[Life].alive & ~self._entities[Ownership].remote
        return ours

    def query(
        self,
        *components: type,
        without: Components = (),
        added: Components = (),
        changed: Components = (),
        removed: Components = (),
        remote: bool = False,
    ) -> Query:
        """This server's entities that have all of `components`, and none of `without`.

        In a system, `added`, `changed` and `removed` keep only those to which that has happened
        since the system last ran. Each takes one component or several. `remote` adds other nodes'
        entities near ours, to be read only.
        """
        return self._queries.query(components, without, added, changed, removed, bool(remote))

    def players(self, *, remote: bool = False) -> Query:
        """This server's players. `remote` adds other nodes' players near our entities."""
        return self._queries.players(bool(remote))

    def removed(self, component: type) -> NDArray[np.uint64]:
        """In a system: the ids of all that lost it since the last run, destroyed entities too."""
        return self._queries.removed(component)

    def resolve(
        self, ids: ArrayLike, *components: type, remote: bool = False
    ) -> tuple[Query, NDArray[np.intp]]:
        """Follow references: the entities with these ids and components, and where each id was.

        An id of 0, or of an entity that is gone, is left out. One that repeats is there each time.
        """
        wanted = np.atleast_1d(checks.fitted(ids, np.dtype(np.uint64), "an id"))
        return self._queries.by_ids(wanted, components, bool(remote))

    def rows_of(self, ids: ArrayLike) -> NDArray[np.intp]:
        """The row of the character with each id, or -1. Some may be mirrors: see `alive`."""
        if not (isinstance(ids, np.ndarray) and ids.dtype == np.uint64):
            ids = checks.fitted(ids, np.dtype(np.uint64), "an id")
        return self._row_index.rows_of(np.atleast_1d(ids))

    def entity(self, entity_id: int, *, remote: bool = True) -> Character | LightEntity | None:
        """The character or light entity with this id, or None. It may be another node's."""
        entity_id = checks.character_id(entity_id)
        return self.find(entity_id, remote=remote) or self._queries.light_entity(entity_id, remote)

    def character(self, row: int) -> Character:
        """A handle to the character in this row. Raises CharacterGone if there is none."""
        if type(row) is int and (character := self._own_handles.get(row)):
            return character
        if row < 0 or not self._entities[Life].alive[row]:
            raise CharacterGone(f"row {row} holds nobody")
        character = self._handle(self._entities.entity_at(row))
        if character.row in self._players or not (character.is_player or character.remote):
            self._own_handles[character.row] = character
        return character

    def characters(self, found: Query) -> list[Character]:
        """A handle to each character of a query, for what must be done one by one."""
        return [self.character(row) for row in found.rows.tolist()]

    def entities(self, found: Query) -> list[Character | LightEntity]:
        """As `characters`, for a query that may hold light entities."""
        return self._queries.handles(found, self.character)

    def find(self, character_id: int, *, remote: bool = False) -> Character | None:
        """The character with this id, or None. `remote` adds other nodes' characters near ours."""
        row = self._registry.rows_by_id.get(character_id)
        if row is None and remote:
            row = self._registry.mirror_of(character_id)
        return None if row is None else self.character(row)

    def players_named(self, name: str) -> list[Character]:
        """Names need not be unique, and are compared without regard to case or spacing."""
        return [self.character(row) for row in self._players.rows_named(name)]

    async def locate(self, name: str, *, connected: bool = False) -> list[int]:
        """The ids of the players of that name, on every node. `connected` omits those in grace."""
        theirs = await self._cluster.locate(checks.text(name, "a name"), connected)
        ours = [each.id for each in self.players_named(name) if each.connected or not connected]
        return sorted({*theirs, *ours})

    def prefab(self, name: str) -> Prefab:
        """`[prefabs.<name>]` as the settings have it now. Raises KeyError if there is none."""
        return self._prefabs.named(name)

    def create(
        self,
        prefab: str | Prefab,
        positions: ArrayLike,
        *,
        space: ArrayLike = 0,
        yaw: ArrayLike = 0,
        components: Mapping[type, Mapping[str, ArrayLike]] | None = None,
    ) -> NDArray[np.uint64]:
        """One entity for each (x, y, z), and their ids. In a system, they appear when it returns.

        `space`, `yaw` and the values in `components` are one for all, or one for each.
        """
        chosen = prefab if isinstance(prefab, Prefab) else self._prefabs.named(prefab)
        if chosen.lasting and not (
            type(chosen.lasting) is str and self.prefab(chosen.lasting).lasting
        ):
            raise ValueError("only a prefab of the settings can last, with `lasting = true`")
        creation = self._factory.plan(chosen, positions, space, yaw, components or {})
        self._instances.check_not_closed(creation.spaces)
        ours = self._npcs.route(creation)

        def command() -> None:
            for character in [*map(self.character, self._factory.create(ours).tolist())]:
                self.emit(character, Spawned())

        self._commands.submit(command)
        return creation.ids.copy()

    def spawn(
        self,
        kind: str,
        x: float,
        y: float,
        *,
        name: str = "",
        space: int = 0,
        z: float | None = None,
    ) -> Character:
        """A character with no player: a monster, a chest, a dropped item. `z` names its floor."""
        if self._scheduler.in_system:
            raise RuntimeError("a system cannot spawn; use world.create, or world.later(0, ...)")
        kind, name = checks.text(kind, "a kind"), checks.text(name, "a name")
        (x, y), z, space = checks.finite_pair(x, y), checks.height(z), checks.space_number(space)
        self._instances.check_not_closed(space)
        home = self._npcs.may_spawn(space)
        character = self.character(self._registry.spawn(kind, name).row)
        self._entities[Ownership].kept[character.row] = home is not None
        self._npcs.set_home(self._entities, character.row, home or 0)
        character._arrive(x, y, z, space)
        self.emit(character, Spawned())
        return character

    def placed(self, key: int | str, space: int = 0) -> Character | LightEntity | None:
        """The entity of the level's object with this id, or None if it is not on this server."""
        return self.entity(self._placements.id_of(checks.space_number(space), str(key)))

    def placement_of(self, entity_id: int) -> Placement | None:
        """Which object of which level an entity stands for. None if no level placed it."""
        return self._placements.by_id.get(checks.character_id(entity_id))

    def neighbours(
        self,
        rows: Characters,
        radius: float,
        *,
        remote: bool = False,
        among: Characters | None = None,
    ) -> tuple[Array, Array]:
        """Every pair of one of `rows` and another character within `radius`, in the same space.

        With `among`, only those can be the other, and the rest cost nothing.
        """
        if not radius >= 0:
            raise ValueError(f"a radius cannot be {radius}")
        only = None
        if among is not None:
            only = np.zeros(self._entities.rows, np.bool_)
            only[self._numbers(among)] = True
            only &= self._entities[Life].alive
        these, others = pairs_within(self._entities, self._rows(rows), float(radius), only)
        if self._entities.levels.any_mesh:
            position = self._entities[Motion].position
            gaps = position.take(these, axis=0).astype(np.float64) - position.take(others, axis=0)
            near = np.square(gaps).sum(axis=1) <= float(radius) ** 2
            near |= ~self._entities.levels.are_meshes(self._entities[Identity].space[these])
            these, others = these[near], others[near]
        wanted = slice(None) if remote else ~self._entities[Ownership].remote[others]
        return these[wanted], others[wanted]

    def presses(self, button: int) -> Array:
        """The rows that pressed this bit of `buttons` in the last Movement, in input order."""
        button = checks.whole_number(button, "a button's bit", 0, 15)
        presses = self._movement.presses
        return self._rows(presses["row"][presses["buttons"] >> button & 1 == 1])

    def pressed(self, button: int) -> Query:
        """The characters that pressed this bit of `buttons` in the last Movement, each once."""
        characters = self.query(Pace)
        return characters.where(np.isin(characters.rows, self.presses(button)))

    def steer(self, rows: Characters, sticks: ArrayLike) -> None:
        """Hold a stick (x, y) for each of these non-players, facing that way, until told again."""
        given, rows, sticks = self._numbers(rows), self._rows(rows), np.asarray(sticks, np.float32)
        if sticks.shape == (len(given), 2):  # those that have gone take their sticks with them
            sticks = sticks[self.alive[given]]
        sticks = np.broadcast_to(sticks, (len(rows), 2))
        if not np.isfinite(sticks).all():
            raise ValueError("a stick is not finite")
        self._navigation.orders.stop(rows)
        self[Control].move[rows], self[Control].held[rows] = sticks, True
        self[InputQueue].last_input_at[rows] = np.inf
        pushing = sticks.any(axis=1)
        yaw = np.degrees(np.arctan2(sticks[pushing, 1], sticks[pushing, 0]))
        self[Motion].yaw[rows[pushing]] = np.where(np.abs(yaw) < 180, yaw, -180)

    def _rows(self, rows: Characters, remote: bool = False) -> Array:
        """Row numbers or a mask, as the numbers of those that are alive. Kernels trust these."""
        numbers = self._numbers(rows)
        is_wanted = self._entities[Ownership].remote[numbers] == remote
        living: Array = numbers[self._entities[Life].alive[numbers] & is_wanted]
        return living

    def _numbers(self, rows: Characters) -> Array:
        self._sync.write_back_all()  # the caller goes on to read these rows' columns
        if isinstance(rows, Query):
            return rows.rows
        if isinstance(rows, Character):
            if not rows.present:
                raise CharacterGone(f"{rows!r} has left")
            return np.array([rows.row], np.intp)
        chosen = np.atleast_1d(rows)
        # As unsigned, a negative row is too large too.
        if chosen.dtype == np.intp and chosen.view(np.uintp).max(initial=0) < self._entities.rows:
            return chosen.copy()
        if chosen.dtype.kind not in "biu" and len(chosen):
            raise IndexError(
                f"rows are a character, a query, row numbers or a mask, not {rows!r:.80}"
            )
        if chosen.dtype.kind == "i" and len(chosen) and chosen.min() < 0:
            raise IndexError(f"there is no row {chosen.min()}")
        numbers: Array = np.arange(self._entities.rows)[chosen if len(chosen) else []]
        return numbers
