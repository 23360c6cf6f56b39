"""All that differs between SQLite and PostgreSQL: durability, timeouts, locks, time, upserts."""

import sqlite3
import time
import zlib
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from ecs_server.store.records import StoreError
from ecs_server.store.urls import DRIVERS, check_url

WAIT_SECONDS = 5.0
SCHEMA_LOCK = int.from_bytes(b"ecs-ddl")
ACCOUNT_LOCKS = int.from_bytes(b"ecsa")
UNIX_EPOCH_JULIAN_DAY = 2440587.5


def parse_url(url: str) -> sa.URL:
    check_url(url)
    try:
        parsed = sa.make_url(url)
    except (ValueError, sa.exc.ArgumentError):
        raise StoreError("the database URL is malformed") from None
    return parsed.set(drivername=DRIVERS[parsed.drivername])


def create_engine(url: sa.URL) -> sa.Engine:
    options: dict[str, Any] = {"poolclass": sa.QueuePool, "pool_size": 1, "hide_parameters": True}
    if url.drivername == "sqlite":
        arguments = {"timeout": WAIT_SECONDS, "isolation_level": None, "check_same_thread": False}
        engine = sa.create_engine(url, connect_args=arguments, **options)
        sa.event.listen(engine, "connect", _configure_sqlite)
        sa.event.listen(engine, "begin", _begin_sqlite)
    else:
        engine = sa.create_engine(
            url.set(query={**_libpq_defaults(), **url.query, "client_encoding": "utf8"}),
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            **options,
        )
        sa.event.listen(engine, "connect", _configure_postgres)
    return engine


def upsert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def lock_schema(connection: sa.Connection) -> None:
    """Held until the transaction ends. On SQLite every transaction already excludes the others."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(SCHEMA_LOCK)))


def lock_account(connection: sa.Connection, account: str) -> None:
    """Held like `lock_schema`. Accounts with the same checksum merely take turns."""
    if connection.dialect.name == "postgresql":
        checksum = zlib.crc32(account.encode(errors="surrogatepass")) >> 1  # fits a signed integer
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(ACCOUNT_LOCKS, checksum)))


def database_time(connection: sa.Connection) -> sa.ColumnElement[float]:
    """Unix time as the statement runs, not as its transaction began, which may have waited."""
    if connection.dialect.name == "sqlite":
        return sa.cast((sa.func.julianday("now") - UNIX_EPOCH_JULIAN_DAY) * 86400, sa.Double)
    return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # Switching to WAL ignores the busy timeout when two processes do it at once.
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # macOS's plain fsync stops at the drive's cache
    connection.execute("PRAGMA foreign_keys = ON")


def _begin_sqlite(connection: sa.Connection) -> None:
    # A transaction that began as a reader would fail, not wait, on meeting another writer.
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def _libpq_defaults() -> dict[str, str]:
    return {
        "application_name": "ecs-server",
        "connect_timeout": str(round(WAIT_SECONDS)),
        "tcp_user_timeout": str(round(WAIT_SECONDS * 1000)),
        "keepalives_idle": "2",
        "keepalives_interval": "1",
        "keepalives_count": "3",
    }


def _configure_postgres(connection: Any, _record: object) -> None:
    wait_ms = round(WAIT_SECONDS * 1000)
    connection.execute(f"SET statement_timeout = {wait_ms}")
    connection.execute(f"SET lock_timeout = {wait_ms * 4 // 5}")  # first, to name the cause
    # Frees the rows locked by a server whose machine vanished.
    connection.execute("SET idle_in_transaction_session_timeout = '10s'")
    # That timeout does not run in the middle of a batch. These end such a session in 3 s.
    connection.execute(
        "SET tcp_keepalives_idle = 1; SET tcp_keepalives_interval = 1;"
        " SET tcp_keepalives_count = 2; SET tcp_user_timeout = 3000"
    )
    if connection.execute("SHOW synchronous_commit").fetchone() == ("off",):
        connection.execute("SET synchronous_commit = on")
    connection.commit()
