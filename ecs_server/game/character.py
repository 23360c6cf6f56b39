"""One character, as a game's handlers see it."""

import math
import warnings
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ecs.abilities.components import cut_short
from ecs.components import Identity, Motion, Ownership, Pace
from ecs.entities import Array, Entity, EntityStore, Life
from ecs_server.game import checks
from ecs_server.game.components import HAS, row_class
from ecs_server.game.document_entry import DocumentEntry
from ecs_server.game.events import CharacterGone
from ecs_server.game.players import PlayerRegistry
from ecs_server.game.ports import DocumentPort, GameOutput, KickPort, SanctionPort
from ecs_server.game.reach import CHEST_HEIGHT, chests_in_sight
from ecs_server.game.registry import CharacterRegistry
from ecs_server.game.storage.commands import Commands
from ecs_server.game.storage.selection import Selection
from ecs_server.game.storage.sync import SyncPoint
from ecs_server.game.storage.tables import CharacterTable
from ecs_server.levels.spaces import SpaceLevels
from net.protocol.wire import Reason

E = TypeVar("E", bound=DocumentEntry)

MAX_SPEED = 100_000  # UU/s


class Character:
    """A handle that is safe to keep: once the character has gone, using it raises CharacterGone."""

    def __init__(
        self,
        entities: EntityStore,
        registry: CharacterRegistry,
        players: PlayerRegistry,
        levels: SpaceLevels,
        documents: DocumentPort,
        output: GameOutput,
        kicks: KickPort,
        sanctions: SanctionPort,
        table: CharacterTable,
        sync: SyncPoint,
        commands: Commands,
        entity: Entity,
    ) -> None:
        self._entities, self._registry, self._players = entities, registry, players
        self._levels, self._documents, self._output = levels, documents, output
        self._kicks, self._sanctions = kicks, sanctions
        self._table, self._sync, self._commands = table, sync, commands
        self.entity, self.row = entity, entity.row
        self._present_at = -1  # the store's version when it was last found there
        self.id: int = entities[Identity].id.item(self.row)
        self.kind, self.name = registry.label(self.row)
        self.remote: bool = entities[Ownership].remote.item(self.row)
        self.is_player: bool = entities[Identity].is_player.item(self.row)
        player = players.get(self.row) if self.is_player else None
        self.account = player.account if player else None  # None: a guest, or not ours

    def __repr__(self) -> str:
        return f"<Character {self.id} {self.kind} {self.name!r}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Character) and self.entity == other.entity

    def __hash__(self) -> int:
        return hash(self.entity)

    def __contains__(self, component: type) -> bool:
        return self.has(component)

    __iter__ = None  # or Python would iterate through __getitem__, for ever

    def __getitem__(self, component: type) -> Any:
        """This character's values of a component, as in `character[Health].points -= 5`."""
        return row_class(component)(self)

    @property
    def present(self) -> bool:
        """Whether it is still in the world."""
        entities = self._entities
        if self._present_at != entities.version:
            if entities[Life].generation.item(self.row) != self.entity.generation:
                return False
            self._present_at = entities.version
        return True

    @property
    def position(self) -> tuple[float, float, float]:
        """Of its feet, in UU."""
        x, y, z = self._columns(Motion).position[self.row].tolist()
        return x, y, z

    @property
    def space(self) -> int:
        """Characters see each other only within one space. It is 0 unless teleported to another."""
        return int(self._columns(Identity).space.item(self.row))

    @property
    def document(self) -> dict[str, Any]:
        """JSON data of the game's own, saved with an account. Ask again each time you change it.

        Assigning what is not JSON, or what would make a player's too large, raises ValueError.
        """
        self._check_document()
        return self._documents.for_changing(self.row)

    def entry(self, kind: type[E]) -> E:
        """One key of its document, as a `DocumentEntry` of this class."""
        self._check_document()
        return self._documents.entry(self.row, kind)

    def set_entry(self, entry: DocumentEntry) -> None:
        """Replace that key of its document."""
        self._check_document()
        self._documents.set_entry(self.row, entry)

    @property
    def connected(self) -> bool:
        """Whether a client is playing it on this server. False during an account's grace period."""
        player = self._players.get(self.row) if self.present else None
        return player is not None and player.connected

    @property
    def muted(self) -> bool:
        """Whether the chat module would refuse this player's messages."""
        return self.present and self._players.is_muted(self.row)

    def component_named(self, name: str) -> Any:
        """As `world.component_named`, for a function that has only the character."""
        return self._commands.component_named(name)

    def has(self, component: type) -> bool:
        """Whether it has this component. It has every one that is not optional."""
        has = getattr(self._columns(component), HAS, None)
        return has is None or bool(has[self.row])

    def add(self, component: type, **values: ArrayLike) -> None:
        """Give it the component, or set these columns of it. In a system, when that returns."""
        self._commands.add([self._selection()], component, values)

    def remove(self, component: type) -> None:
        """Take an optional component away, if it has it. In a system, when that returns."""
        self._commands.remove([self._selection()], component)

    def can_reach(self, point: tuple[float, ...], distance: float) -> bool:
        """Whether feet at (x, y, z) are within `distance` of its own, with nothing in the way.

        The way is the line between the two chests. Every standard module judges reach by this.
        """
        if not distance >= 0:
            raise ValueError(f"a distance cannot be {distance}")
        if not math.dist(feet := self.position, point) <= distance:
            return False
        if self._entities.levels.all_plane and min(feet[2], point[2]) + CHEST_HEIGHT >= 0:
            return True
        ours, theirs = np.array([[feet], [point]], np.float64)
        spaces = self._columns(Identity).space[[self.row]]
        return bool(chests_in_sight(self._entities, self._levels, ours, theirs, spaces)[0])

    def send(self, packet: object) -> None:
        """At once. Nothing happens if no client is playing this character."""
        self._output.send(self.entity, packet)

    def send_to_viewers(self, packet: object, *, also: "Character | None" = None) -> None:
        """To this character and all who see it, on their next cycles. In a crowd, the nearest.

        `also` gets it too, once, however far away it is and whatever it sees.
        """
        self._columns(Identity)
        self._output.send_to_viewers(self.row, packet, also if also and also.present else None)

    def teleport(
        self, x: float, y: float, space: int | None = None, *, z: float | None = None
    ) -> None:
        """Arrive at rest, on the floor and outside any wall. Viewers snap to the new place.

        On a mesh level, `z` names the floor. Without it, that is the one nearest its own height.
        """
        self._check_ours()
        if isinstance(space, float | np.floating):  # not an error, since 0.1.0 takes one
            warnings.warn("teleport's third argument is a space; give a height as z=", stacklevel=2)
        near = self.position[2] if space is None or space == self.space else None
        self._arrive(x, y, checks.height(z), space, near)

    def _arrive(
        self, x: float, y: float, z: float | None, space: int | None, near: float | None = None
    ) -> None:
        edge, motion = self._entities.settings.world.half_extent, self._columns(Motion)
        x, y = checks.finite_pair(x, y)
        x, y = min(max(x, -edge), edge), min(max(y, -edge), edge)
        if self.is_player:
            self._output.collect_before_moving(self.row)
        if space is not None:
            self._columns(Identity).space[self.row] = checks.space_number(space)
        motion.velocity[self.row] = 0
        cut_short(self._entities, self.row, casts_too=True)
        self._columns(Pace).teleports[self.row : self.row + 1] += 1
        self._levels.place(self.row, x, y, z, near)

    def knock_back(self, velocity_x: float, velocity_y: float) -> None:
        """Replace the velocity, which ends a dash. Braking takes it from there."""
        self._check_ours()
        wanted = checks.finite_pair(velocity_x, velocity_y)
        velocity = [min(max(each, -MAX_SPEED), MAX_SPEED) for each in wanted]
        self._columns(Motion).velocity[self.row, :2] = velocity
        cut_short(self._entities, self.row, casts_too=False)

    def despawn(self) -> None:
        """Remove a character that has no player. In a system, it goes when the system returns."""
        self._check_ours()
        if self.is_player:
            raise ValueError("a player cannot be despawned; use kick")
        self._registry.despawn(self.entity)

    def kick(self, message: str = "kicked") -> None:
        """Disconnect its player, with this message and no grace period."""
        self._check_ours()
        checks.text(message, "a message")
        if self.present:
            self._kicks.kick(self.row, Reason.KICKED, message)

    def ban(self, message: str = "banned", seconds: float | None = None) -> None:
        """Kick, and refuse the account for a time or for ever. A guest can only be kicked."""
        message, seconds = checks.text(message, "a message"), checks.duration(seconds)
        if self.account:
            self._sanctions.impose(self.account, "ban", seconds, message)
        self.kick(message)

    def mute(self, seconds: float | None = None) -> None:
        """For a time or for ever; 0 lifts it. A guest's ends when the guest leaves."""
        self._check_ours()
        seconds = checks.duration(seconds)
        if self.present and self.is_player:
            self._players.mute(self.row, seconds)
        if self.account:
            self._sanctions.impose(self.account, "mute", seconds, "")

    def _selection(self) -> Selection:
        self._check_writable()
        self._columns(Identity)
        return Selection(self._table, np.array([self.row]))

    def _check_document(self) -> None:
        if self.remote or self._present_at != self._entities.version:
            self._check_writable()
            self._columns(Identity)

    def _check_writable(self) -> None:
        if self.remote and self.row not in self._table.borrowed:
            self._check_ours()

    def _check_ours(self) -> None:
        if self.remote:
            raise PermissionError(f"{self!r} is on another node; use world.transact or world.ask")

    def _locate(self, component: Any, name: str) -> tuple[Array, int]:
        columns = self._columns(component)
        if HAS in component._field_defaults and not getattr(columns, HAS)[self.row]:
            raise KeyError(f"{self!r} has no {component.__name__}")
        return getattr(columns, name), self.row

    def _columns(self, component: type) -> Any:
        if self._present_at != self._entities.version and not self.present:
            raise CharacterGone(f"{self!r} has left")
        if self._sync.copies:
            self._sync.write_back_all()
        return self._entities[component]
