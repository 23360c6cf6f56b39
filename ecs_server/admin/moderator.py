"""Carries out an operator's commands. Each change reaches the game through `Realm.tell`."""

import asyncio
import logging
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ecs_server.admin import roster
from ecs_server.admin.contacts import AdminError
from ecs_server.admin.roster import Target
from ecs_server.core import Core
from ecs_server.drain import DEFAULT_SECONDS, Drain
from ecs_server.game.events import Notice
from net.wire import Reason

log = logging.getLogger(__name__)

STORE_SECONDS = 35


class Command(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    action: Literal["players", "kick", "ban", "unban", "mute", "unmute", "announce", "drain"]
    who: str = ""
    text: str = ""
    seconds: float | None = Field(None, gt=0)  # None is for ever


class Moderator:
    def __init__(self, core: Core, drain: Drain) -> None:
        self._core, self._realm, self._drain = core, core.realm, drain

    async def carry_out(self, fields: dict[str, Any]) -> str:
        try:
            command = Command.model_validate(fields)
        except ValidationError as error:
            raise AdminError(f"not a valid command: {error.errors()[0]['msg']}") from None
        if command.action == "players":
            return roster.table(self._realm, self._core.sessions.by_row)
        outcome = await self._change(command)
        log.info("admin: %s", outcome)
        return outcome

    async def _change(self, command: Command) -> str:
        if command.action == "announce":
            return self._announce(command.text)
        if command.action == "drain":
            self._drain.begin(seconds := command.seconds or DEFAULT_SECONDS)
            return (
                f"sending {len(self._core.sessions)} players away over {seconds:g} s, then stopping"
            )
        if command.action == "unban":
            return await self._sanction(Target(command.who.removeprefix("account:"), []), command)
        target = roster.find(self._realm, command.who)
        if command.action == "kick":
            if not target.characters:
                raise AdminError(f"no player matches {command.who!r}")
            return self._kick(target, command.text or "kicked")
        if target.account is not None:
            return await self._sanction(target, command)
        if command.action == "ban":
            return f"{self._kick(target, command.text or 'banned')}; a guest cannot be banned"
        row = target.characters[0].row
        self._realm.tell({"event": "mute", "row": row, "seconds": _seconds(command)})
        return _outcome(target, command)

    def _announce(self, text: str) -> str:
        try:
            self._realm.world.send_everywhere(Notice(text))  # a recording need not hold it
        except ValueError as error:
            raise AdminError(f"not announced: {error}") from None
        return f"announced {text!r}"

    def _kick(self, target: Target, message: str) -> str:
        for character in target.characters:
            if character.present:  # the game may answer one's leaving by removing another
                self._core.door.expel(character.row, Reason.KICKED, message)
        return f"kicked {target}"

    async def _sanction(self, target: Target, command: Command) -> str:
        if not self._core.door.has_accounts:
            raise AdminError(f"{command.who!r} is no account: auth.secret is not set")
        if not target.account:
            raise AdminError("an account cannot be empty")
        kind = command.action.removeprefix("un")
        reason = command.text or ("banned" if kind == "ban" else "")
        stored: asyncio.Future[Exception | None] = asyncio.Future()
        self._core.bridge.sanction(
            target.account, kind, _seconds(command), reason, stored.set_result
        )
        await asyncio.wait([stored], timeout=STORE_SECONDS)
        if cause := stored.result() if stored.done() else "the store does not answer":
            effect = f"; it holds only for this visit of {target}" if target.characters else ""
            if target.characters and kind == "ban":
                effect = f"; only kicked {target}"
            raise AdminError(f"the {command.action} is NOT stored: {cause}{effect}")
        return _outcome(target, command)


def _seconds(command: Command) -> float | None:
    return 0 if command.action.startswith("un") else command.seconds


def _outcome(target: Target, command: Command) -> str:
    done = {"ban": "banned", "unban": "unbanned", "mute": "muted", "unmute": "unmuted"}
    term = f" for {command.seconds:.10g} s" if command.seconds else ""
    return f"{done[command.action]} {target}{term}"
