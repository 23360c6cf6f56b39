"""Puts a game's questions about leaderboards to the store, together with this server's values."""

import difflib
import logging
from collections import deque
from typing import Any

import numpy as np

from ecs.components import Identity, Ownership
from ecs.entities import EntityStore, Life
from ecs_server.game.definition import Game
from ecs_server.game.events import CallFailed
from ecs_server.game.ports import JobPort, Scheduler
from ecs_server.game.promise import Promise
from ecs_server.game.ranked import Ranked
from ecs_server.game.registry import CharacterRegistry
from ecs_server.persistence.character_states import CharacterStates, Stored
from ecs_server.persistence.saver import Saver
from ecs_server.store.boards import Board, LiveScores, RankQuestion, renames_bearing_on
from ecs_server.store.interface import Store
from ecs_server.store.renames import presence_of

log = logging.getLogger(__name__)

MAX_WAITING = 10_000  # questions about one leaderboard
MOST_QUESTIONS_A_CALL = 32
MOST_LINES_A_CALL = 1000
PAUSE_SECONDS = 0.1  # when a build gets no further, as while another node is at it

_Waiting = deque[tuple[RankQuestion, Promise]]


class Leaderboards:
    """Each has one call with the store at a time, so that saves and logins never queue for long."""

    def __init__(
        self,
        game: Game,
        store: Store | None,
        *,
        entities: EntityStore,
        registry: CharacterRegistry,
        states: CharacterStates,
        saver: Saver,
        jobs: JobPort,
        scheduler: Scheduler,
    ) -> None:
        """With no `store` there are no accounts, and this server's guests are ranked."""
        self._store, self._registry = store, registry
        self._entities, self._states, self._saver = entities, states, saver
        self._jobs, self._scheduler = jobs, scheduler
        self._waiting: dict[tuple[str, bool], _Waiting] = {}  # while a leaderboard is being served
        self.adopt(game)

    def adopt(self, game: Game) -> None:
        """Rank by this game's columns from now on."""
        self._columns, self._renames = game.saved_columns(), game.renames()

    @property
    def ranks_accounts(self) -> bool:
        return self._store is not None

    @property
    def waiting(self) -> int:
        """Questions that have no answer yet."""
        return sum(map(len, [*self._waiting.values()]))  # a copy, since metrics have a thread

    async def lines(self, column: str, lowest: bool, size: int, around: int | None) -> list[Ranked]:
        """The first `size`, or the character with the id `around` and `size` on each side."""
        self._check(column)
        if self._store is None:
            return self._guest_lines(self._board(column, lowest), size, around)
        is_served = (column, lowest) in self._waiting
        waiting = self._waiting.setdefault((column, lowest), deque())
        if len(waiting) >= MAX_WAITING:
            raise CallFailed(f"{MAX_WAITING} questions about {column} are waiting already")
        waiting.append((RankQuestion(size, around), answer := Promise()))
        if not is_served:
            self._scheduler.start_for(None, self._serve, self._store, column, lowest)
        lines = await answer
        await self._scheduler.wait_for_budget()
        return list(lines)

    def _check(self, column: str) -> None:
        if column not in self._columns:
            heirs = [key for key, earlier in self._renames.items() if column in earlier]
            close = heirs or difflib.get_close_matches(column, self._columns, 1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise ValueError(f"{column!r} is not a column with persist=True{hint}")
        if shape := self._columns[column].shape:
            raise ValueError(f"{column} holds {shape[0]} numbers, and a leaderboard needs one")

    def _board(self, column: str, lowest: bool) -> Board:
        renames = renames_bearing_on(column, self._renames)
        return Board(column, self._columns[column].dtype.str, lowest, renames)

    def _guest_lines(self, board: Board, size: int, around: int | None) -> list[Ranked]:
        identity, columns = self._entities[Identity], self._states.columns()
        scores, is_ranked = board.scores_of(columns[board.column])
        is_ranked &= self._entities[Life].alive & identity.is_player
        is_ranked &= ~self._entities[Ownership].remote
        if (presence := presence_of(board.column)) in self._columns:
            is_ranked &= columns[presence]
        rows = np.flatnonzero(is_ranked)
        rows = rows[np.lexsort((identity.id[rows], scores[rows]))]
        first, end = 0, size
        if around is not None:
            if not len(found := np.flatnonzero(identity.id[rows] == around)):
                return []
            first, end = max(int(found[0]) - size, 0), int(found[0]) + size + 1
        shown = rows[first:end]
        ranks = np.searchsorted(scores[rows], scores[shown]) + 1
        lines = [
            (rank, int(identity.id[row]), self._registry.label(row)[1], int(scores[row]))
            for rank, row in zip(ranks.tolist(), shown.tolist(), strict=True)
        ]
        return _ranked(board, lines)

    async def _serve(self, store: Store, column: str, lowest: bool) -> None:
        board = self._board(column, lowest)
        waiting, built_to = self._waiting[column, lowest], None
        while waiting:
            questions, count = _next_questions(waiting)
            try:
                result = await self._jobs.run_job(
                    store.rankings, board, self._live_scores(board), questions
                )
            except CallFailed as error:
                for _ in range(len(waiting)):
                    waiting.popleft()[1].settle(error=CallFailed(str(error)))
                continue
            if isinstance(result, int):
                if built_to is None:
                    log.info("building the leaderboard of %s", column)
                elif result <= built_to:
                    await self._scheduler.sleep(PAUSE_SECONDS)
                built_to = result
                continue
            if built_to is not None:
                log.info("the leaderboard of %s is ready", column)
            built_to = None
            answers = dict(zip(questions, (_ranked(board, each) for each in result), strict=True))
            for _ in range(count):
                question, answer = waiting.popleft()
                answer.settle(answers[question])
        del self._waiting[column, lowest]

    def _live_scores(self, board: Board) -> LiveScores:
        """Of those who have left and are not saved yet, and then of those in the world."""
        stored = self._entities[Stored]
        rows = np.flatnonzero(stored.has_account & ~stored.disowned)
        sources: list[tuple[Any, Any, Any]] = [
            (each.ids, each.columns, slice(None)) for each in self._saver.departed.values()
        ]
        sources.append((self._entities[Identity].id, self._states.columns(), rows))

        def gathered(key: str) -> Any:
            return np.concatenate([columns[key][which] for _, columns, which in sources])

        scores, is_ranked = board.scores_of(gathered(board.column))
        if (presence := presence_of(board.column)) in self._columns:
            is_ranked &= gathered(presence)
        ids = np.concatenate([ids[which] for ids, _, which in sources])
        return LiveScores(ids, scores, is_ranked)


def _next_questions(waiting: _Waiting) -> tuple[list[RankQuestion], int]:
    """The distinct questions of one call, and how many of those who wait they answer."""
    questions: dict[RankQuestion, None] = {}
    count = lines = 0
    for question, _ in waiting:
        if question not in questions:
            if len(questions) >= MOST_QUESTIONS_A_CALL or lines >= MOST_LINES_A_CALL:
                break
            questions[question] = None
            lines += question.size * (1 if question.character_id is None else 2)
        count += 1
    return list(questions), count


def _ranked(board: Board, lines: list[Any]) -> list[Ranked]:
    return [
        Ranked(rank, id_, name or f"player {id_}", board.value_of(score))
        for rank, id_, name, score in lines
    ]
