"""What nodes tell each other about spaces. Each is repeated until its effect shows."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import StrictInt

from ecs_server.cluster.adverts import Space, Stamp
from ecs_server.game.instances import Instance


@dataclass(frozen=True)
class SpaceEntry:
    """One space in the directory."""

    space: Space
    owner: StrictInt  # a node
    tenure: StrictInt  # differs each time that the space is given to a node
    instance: Instance | None = None


@dataclass
class DirectoryUpdate:
    """The keeper's next change to the directory, or all of it."""

    stamp: Stamp
    whole: bool
    entries: list[SpaceEntry]
    removed: list[Space]
    stale: list[StrictInt]  # all nodes that lost spaces while silent, and may not know it yet
    type: Literal["directory"] = "directory"


@dataclass
class DirectoryWanted:
    """Asks for a whole DirectoryUpdate."""

    type: Literal["directory wanted"] = "directory wanted"


@dataclass
class SpaceReport:
    """To the keeper, twice a second."""

    occupied: list[Space]  # listed spaces that hold the sender's players
    wanted: list[Space]  # unlisted spaces that need an owner
    type: Literal["spaces"] = "spaces"


@dataclass
class OpenInstance:
    """To the keeper. It gets an OpenAnswer."""

    number: StrictInt
    wanted: Instance
    type: Literal["open"] = "open"


@dataclass
class OpenAnswer:
    """The instance is in the directory, and stays there for its whole empty time."""

    number: StrictInt
    instance: Instance | None  # None if too many are open
    type: Literal["opened"] = "opened"


@dataclass
class CloseInstance:
    """To the keeper."""

    instance: Instance
    type: Literal["close"] = "close"


@dataclass
class CreateEntities:
    """`world.create`, for the owner of a space. It gets EntitiesCreated."""

    space: Space
    tenure: StrictInt
    from_start: bool
    kind: str
    name: str
    character: bool
    ids: list[StrictInt]  # the first also names the message
    positions: list[Any]
    yaws: list[Any]
    components: dict[str, dict[str, list[Any]]]
    type: Literal["create"] = "create"


@dataclass
class EntitiesCreated:
    """The owner has carried out a CreateEntities, now or earlier."""

    first_id: StrictInt
    type: Literal["created"] = "created"


@dataclass(frozen=True)
class MovedDoor:
    """A door's latest move."""

    name: str
    is_open: bool
    stamp: tuple[StrictInt, StrictInt]  # the mover's clock and its node; the higher is the later


@dataclass
class SpaceDoors:
    """Some doors of one space. They apply where it has the same level and instance."""

    space: Space
    level: str
    instance: StrictInt  # its id, or 0
    doors: list[MovedDoor]


@dataclass
class DoorsMoved:
    """To all nodes."""

    spaces: list[SpaceDoors]
    type: Literal["doors"] = "doors"


SpaceMessage = (
    DirectoryUpdate
    | DirectoryWanted
    | SpaceReport
    | OpenInstance
    | OpenAnswer
    | CloseInstance
    | CreateEntities
    | EntitiesCreated
    | DoorsMoved
)
