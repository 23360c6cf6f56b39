"""Transactions between two characters that may be on different nodes.

The asker locks its character, rehearses its half and sends the result. The other node rehearses
the second half, and writes both in one database transaction that raises both epochs. Whoever is
left in doubt asks the database, which also makes a late commit fail.
"""

import inspect
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ecs.components import Ownership
from ecs_server.game.character import Character
from ecs_server.game.elsewhere import NotSent
from ecs_server.game.events import CallFailed, CharacterGone
from ecs_server.game.questions import Json, outcome_of
from ecs_server.game.saving import RETRY_SECONDS, Change

if TYPE_CHECKING:
    from ecs_server.game.realm import Realm

T = TypeVar("T")

MAX_TRIES = 20  # while the other character is busy with deals of its own


class _Busy(CallFailed):
    """Two characters that deal with each other at once would each wait for the other's lock."""


class Deals:
    def __init__(self, realm: "Realm") -> None:
        self._realm, self._saver = realm, realm.saver
        self._asking: Counter[int] = Counter()  # by character id; under way or waiting their turn

    async def make(
        self, change: Callable[[], T], character: Character, other: Character, gaining: bool
    ) -> T:
        if not other.remote:
            return await self._make_here(change, character, other)

        async def propose(message: T, changes: list[Change]) -> None:
            await self._propose(character, other, message, changes, gaining)

        for _ in range(MAX_TRIES):
            self._asking[character.id] += 1
            try:
                return await self._realm.transactions.run(change, [character.entity], propose)
            except _Busy:
                pass
            finally:
                self._asking -= Counter([character.id])
            await self._realm.world.sleep(0.1 * self._realm.world.random.random())
        raise CallFailed("the other character stays busy")

    async def accept(self, character: Character, message: object, deal: Json) -> Json:
        """The other node's side. The lower id may wait for a lock; the higher tries again."""
        if character.id in self._asking and deal["asker"] > character.id:
            return {"busy": True}

        async def commit(_: None, changes: list[Change]) -> None:
            await self._commit(character, changes, deal)

        await self._realm.transactions.run(
            lambda: self._second_half(character, message), [character.entity], commit
        )
        self._announce(character, message)
        return {"made": True}

    async def _make_here(
        self, change: Callable[[], T], character: Character, other: Character
    ) -> T:
        def both_halves() -> T:
            self._second_half(other, message := change())
            return message

        message = await self._realm.transactions.run(both_halves, [character.entity, other.entity])
        self._announce(other, message)
        return message

    async def _propose(
        self,
        character: Character,
        other: Character,
        message: object,
        changes: list[Change],
        gaining: bool,
    ) -> None:
        if not other.present:
            raise CharacterGone(f"{other!r} has left")
        question, party = self._realm.questions.spell(other, message), self._party(changes)
        number = self._realm.elsewhere.node ^ int(self._realm.world.random.integers(1 << 62))
        deal = {"number": number, "asker": character.id, "party": party, "gaining": gaining}
        with self._saver.dealing(character.row):
            try:
                answer = await self._realm.elsewhere.ask(other.row, question | {"deal": deal})
            except NotSent:
                raise
            except CallFailed as failure:
                answer = {"unknown": str(failure)}
            if "busy" in answer:
                raise _Busy
            if "made" in answer:
                self._raise_epoch(character, party)
                return
            cause = answer.get("unknown") or answer.get("failed")
            if not cause:
                outcome_of(answer)
            # With no store to ask, losing an item is the lesser evil than copying it.
            guess = "unknown" in answer and not gaining
            if not (await self._settle_own(character, number, party) if party else guess):
                raise CallFailed(cause)

    async def _commit(self, character: Character, changes: list[Change], deal: Json) -> None:
        own, theirs, number = self._party(changes), deal["party"], deal["number"]
        parts = [self._saver.rows_of(party) for party in (theirs, own) if party]
        if not parts:
            return
        with self._saver.dealing(character.row):
            try:
                made = await self._store("deal", number, parts)
            except CallFailed:
                if own:
                    made = await self._settle_own(character, number, own)
                else:
                    found = await self._settle(number, theirs)
                    made = found["made"] or (found["epoch"] is None and deal["gaining"])
            else:
                self._raise_epoch(character, made and own)
        if not made:
            raise CallFailed("the store did not take the deal")

    async def _settle_own(self, character: Character, number: int, party: Json) -> bool:
        found = await self._settle(number, party)
        if found["epoch"] is None:
            self._saver.disown(character.row)
        else:
            self._raise_epoch(character, party)
        return bool(found["made"])

    async def _settle(self, number: int, party: Json) -> Any:
        """The character stays locked for as long as the store takes to come back."""
        while True:
            try:
                return await self._store(
                    "settle", number, party["id"], party["epoch"], party["node"]
                )
            except CallFailed:
                await self._realm.world.sleep(RETRY_SECONDS)

    async def _store(self, method: str, *arguments: Any) -> Any:
        outside = self._realm.outside
        return await self._realm.ask(lambda number: outside.store(number, method, *arguments))

    def _party(self, changes: list[Change]) -> Json | None:
        """The half that the store must have; None for a guest or an NPC."""
        if not (stored := self._saver.for_the_store(changes)):
            return None
        if self._saver.trouble:
            raise CallFailed(self._saver.trouble)
        return self._saver.as_data(stored[0]) | {"node": self._realm.elsewhere.node}

    def _raise_epoch(self, character: Character, party: Json | None) -> None:
        if party:
            self._realm.columns[Ownership].epoch[character.row] = party["epoch"] + 1

    def _second_half(self, character: Character, message: object) -> None:
        answer = self._realm.questions.answer(character, message)
        if inspect.iscoroutine(answer):
            answer.close()
            raise TypeError("the function that answers a deal cannot be async")

    def _announce(self, character: Character, message: object) -> None:
        if character.present:
            self._realm.world.emit(character, message)
