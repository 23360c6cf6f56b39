"""Commits a change to characters of different nodes, and finds out whether one was committed."""

from typing import Any

import sqlalchemy as sa

from ecs_server.store import states
from ecs_server.store.locks import lock_characters, update_characters
from ecs_server.store.records import Rows, StoreError
from ecs_server.store.tables import characters


def make(connection: sa.Connection, deal: int, parts: list[Rows]) -> bool:
    if any(part.epochs is None for part in parts):
        raise StoreError("every part of a deal needs epochs")
    locked = states.lock_parts(connection, parts)
    if any(states.stale_ids(part, locked) for part in parts):
        return False
    states.write(connection, parts, locked)
    # The new epoch fences the saves from before the deal that are still in flight.
    changes = [
        {"character_id": id_, "epoch": row.epoch + 1, "last_deal": deal}
        for id_, row in locked.items()
    ]
    update_characters(connection, changes)
    return True


def settle(
    connection: sa.Connection, deal: int, character_id: int, epoch: int, node: int
) -> dict[str, Any]:
    locked = lock_characters(
        connection, {character_id}, characters.c.holder, characters.c.last_deal
    )
    row = locked[character_id]
    still_held = row.holder == node and row.epoch in (epoch, epoch + 1)
    if still_held and row.epoch == epoch:
        update_characters(connection, [{"character_id": character_id, "epoch": epoch + 1}])
    return {"made": row.last_deal == deal, "epoch": epoch + 1 if still_held else None}
