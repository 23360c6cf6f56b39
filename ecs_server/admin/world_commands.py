"""Moves players and doors on an operator's behalf. Each change reaches the game as an event."""

from ecs_server.admin import roster
from ecs_server.admin.commands import CommandResult, DoorCommand, TeleportCommand
from ecs_server.admin.errors import AdminError
from ecs_server.game import checks
from ecs_server.game.players import PlayerRegistry
from ecs_server.game.world import World
from ecs_server.runtime.events import Dispatch, DoorSet, Teleported


class WorldCommands:
    """Each method raises AdminError, and changes nothing, if what it names does not exist."""

    def __init__(self, world: World, players: PlayerRegistry, dispatch: Dispatch) -> None:
        self._world, self._players, self._dispatch = world, players, dispatch

    def teleport(self, command: TeleportCommand) -> CommandResult:
        """Move a player who is in the world, and say where it has arrived."""
        target = roster.find(self._world, self._players, command.who)
        if target is None:
            raise AdminError(f"no player matches {command.who!r}")
        if len(target.characters) > 1:
            raise roster.ambiguous(command.who, map(roster.describe, target.characters))
        (player,) = target.characters
        space = player.space if command.space is None else _space(command.space)
        self._dispatch(Teleported(player.row, command.x, command.y, command.z, space))
        place = ", ".join(f"{each:.0f}" for each in player.position)
        return CommandResult(f"moved {target} to ({place}) in space {space}")

    def door(self, command: DoorCommand) -> CommandResult:
        """Open or close a door."""
        if command.state not in ("open", "closed"):
            raise AdminError(f"a door is open or closed, and not {command.state!r}")
        try:
            self._world.is_door_open(command.name, space := _space(command.space or 0))
        except KeyError as error:
            raise AdminError(error.args[0]) from None
        self._dispatch(DoorSet(space, command.name, command.state == "open"))
        return CommandResult(f"door {command.name!r} of space {space} is {command.state}")


def _space(number: int) -> int:
    try:
        return checks.space_number(number)
    except ValueError as error:
        raise AdminError(str(error)) from None
