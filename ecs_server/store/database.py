"""Keeps characters, sanctions and leases. Every call blocks, and is one durable transaction."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import sqlalchemy as sa

from ecs_server.store import deals, leases, states
from ecs_server.store.engines import create_engine, database_time, parse_url, upsert
from ecs_server.store.migrations import migrate
from ecs_server.store.records import Rows, StoreError
from ecs_server.store.tables import sanctions

SANCTION_KINDS = ("ban", "mute")


class Database:
    """Connects and migrates on the first call, and again on the call after a failure."""

    def __init__(self, url: str, clock: Callable[[], float] | None = None) -> None:
        """Leases expire by the database's own clock, unless a test gives another, in seconds."""
        self._url = url
        self._clock = clock
        self._engine: sa.Engine | None = None

    def load(self, account: str, character: str, node: int = 0) -> dict[str, Any]:
        """Creates the character on first sight. Sanctions are returned even if they have ended.

        A node other than 0 renews its lease and takes the character. While a living other node
        holds any character of the account, that one is asked for it and this gives {"busy": True}.
        """
        with self._transaction() as connection:
            if node:
                return leases.load(connection, self._now(connection), account, character, node)
            row = states.lock_or_create(connection, account, character)
            return states.describe(connection, row)

    def save(self, parts: list[Rows]) -> list[int]:
        """A later part wins; what no part mentions is kept. A failure writes nothing.

        Returns the sorted ids that were left out of a part because their epoch differed.
        """
        with self._transaction() as connection:
            return states.save(connection, parts)

    def renew(self, node: int, release: list[int]) -> list[list[Any]]:
        """Extends the node's lease and lets go of the characters in `release`.

        Returns [id, account, character] of each other one that was asked of it or taken from it.
        """
        with self._transaction() as connection:
            return leases.renew(connection, self._now(connection), node, release)

    def retire(self, node: int) -> None:
        """Ends the node's lease, and its keeper lease."""
        with self._transaction() as connection:
            leases.retire(connection, node)

    def claim(self, node: int) -> bool:
        """Takes or renews the single keeper lease, unless another node's is running."""
        with self._transaction() as connection:
            return leases.claim(connection, self._now(connection), node)

    def resign(self, node: int) -> None:
        with self._transaction() as connection:
            leases.resign(connection, node)

    def deal(self, deal: int, parts: list[Rows]) -> bool:
        """Writes every part and advances every epoch by one, or, if an epoch differs, nothing."""
        with self._transaction() as connection:
            return deals.make(connection, self._now(connection), deal, parts)

    def settle(self, deal: int) -> bool:
        """Whether the deal was made. If not, it no longer can be. It is safe to repeat."""
        with self._transaction() as connection:
            return deals.settle(connection, self._now(connection), deal)

    def sanction(self, account: str, kind: str, until: float | None, reason: str) -> None:
        """`until` is Unix time, or None for ever."""
        _check_kind(kind)
        terms = {"until": until, "reason": reason}
        with self._transaction() as connection:
            connection.execute(
                upsert(connection, sanctions)
                .values(account=account, kind=kind, **terms)
                .on_conflict_do_update(index_elements=["account", "kind"], set_=terms)
            )

    def pardon(self, account: str, kind: str) -> None:
        _check_kind(kind)
        with self._transaction() as connection:
            connection.execute(sanctions.delete().filter_by(account=account, kind=kind))

    def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.dispose()

    def _now(self, connection: sa.Connection) -> leases.Now:
        return sa.literal(self._clock(), sa.Double) if self._clock else database_time(connection)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        try:
            if self._engine is None:
                self._engine = create_engine(parse_url(self._url))
                with self._engine.begin() as connection:
                    migrate(connection)
            with self._engine.begin() as connection:
                yield connection
        except StoreError:
            self.close()
            raise
        except Exception as error:
            self.close()
            # Not chained: the driver's further lines quote the row that failed.
            raise StoreError(_describe(error, parse_url(self._url))) from None


def _describe(error: Exception, url: sa.URL) -> str:
    cause = error.orig if isinstance(error, sa.exc.StatementError) else error
    line = " ".join(str(cause).partition("\n")[0].split()) or type(cause).__name__
    message = f"database {url.database or url.host}: {line}"
    for password in filter(None, (url.password, *url.normalized_query.get("password", ()))):
        message = message.replace(password, "***")
    return message


def _check_kind(kind: str) -> None:
    if kind not in SANCTION_KINDS:
        raise StoreError(f"a sanction is {' or '.join(SANCTION_KINDS)}, not {kind!r}")
