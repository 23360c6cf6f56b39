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
            await self._propose(character, other, message, self._party(changes), gaining)

        for _ in range(MAX_TRIES):
            self._asking[character.id] += 1
            try:
                return await self._realm.transactions.run(change, [character.entity], propose)
            except _Busy:
                pass
            finally:
                self._asking -= Counter([character.id])
            await self._realm.tasks.sleep(0.1 * self._realm.world.random.random())
        raise CallFailed("the other character stays busy")

    async def accept(self, character: Character, message: object, deal: Json) -> Json:
        """The other node's side. The lower id may wait for a lock; the higher tries again."""
        if character.id in self._asking and deal["asker"] > character.id:
            return {"busy": True}

        async def commit(_: None, changes: list[Change]) -> None:
            await self._commit(deal["number"], character, self._party(changes), deal["party"])

        await self._realm.transactions.run(
            lambda: self._second_half(character, message), [character.entity], commit
        )
        self._announce(character, message)
        return {"made": True}

    async def _make_here(self, change: Callable[[], T], *pair: Character) -> T:
        def both_halves() -> T:
            self._second_half(pair[1], message := change())
            return message

        async def commit(_: T, changes: list[Change]) -> None:
            await self._commit(self._new_number(), stored[0], self._party(changes), None)

        # A failed batch may have been committed. If another node then loaded the player, it would
        # have what a pile here still holds; so on a node, such a deal is never left in doubt.
        stored = [each for each in pair if each.account]
        is_lopsided = self._realm.elsewhere.node and len(stored) == 1
        entities = [each.entity for each in pair]
        message = await self._realm.transactions.run(
            both_halves, entities, commit if is_lopsided else None
        )
        self._announce(pair[1], message)
        return message

    async def _propose(
        self, ours: Character, other: Character, message: object, party: Json | None, gaining: bool
    ) -> None:
        if not other.present:
            raise CharacterGone(f"{other!r} has left")
        deal = {"number": (number := self._new_number()), "asker": ours.id, "party": party}
        question = self._realm.questions.spell(other, message) | {"deal": deal}
        with self._saver.dealing(ours.row):
            try:
                answer = await self._realm.elsewhere.ask(other.row, question)
            except NotSent:
                raise
            except CallFailed:
                # With no store to ask, losing an item is a lesser evil than copying it.
                if not (await self._settle(number) if party else not gaining):
                    raise
            else:
                if "busy" in answer:
                    raise _Busy
                outcome_of(answer)
            self._raise_epoch(ours, party)

    async def _commit(
        self, number: int, character: Character, own: Json | None, theirs: Json | None
    ) -> None:
        if not (parts := [self._saver.rows_of(party) for party in (theirs, own) if party]):
            return
        with self._saver.dealing(character.row):
            try:
                made = await self._store("deal", number, parts)
            except CallFailed:
                made = await self._settle(number)
            if not made:
                raise CallFailed("the store did not take the deal")
            self._raise_epoch(character, own)

    async def _settle(self, number: int) -> bool:
        """The characters stay locked for as long as the store takes to come back."""
        while True:
            try:
                return bool(await self._store("settle", number))
            except CallFailed:
                await self._realm.tasks.sleep(RETRY_SECONDS)

    async def _store(self, method: str, *arguments: Any) -> Any:
        outside = self._realm.outside
        return await self._realm.ask(lambda number: outside.store(number, method, *arguments))

    def _new_number(self) -> int:
        return self._realm.elsewhere.node ^ int(self._realm.world.random.integers(1 << 62))

    def _party(self, changes: list[Change]) -> Json | None:
        """The half that the store must have; None for a guest or an NPC."""
        if not (stored := self._saver.for_the_store(changes)):
            return None
        if self._saver.trouble:
            raise CallFailed(self._saver.trouble)
        return self._saver.as_data(stored[0])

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
