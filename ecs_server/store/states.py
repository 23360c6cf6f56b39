"""Reads and writes the state of characters, fenced by their epochs."""

import itertools
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import sqlalchemy as sa

from ecs_server.store import packing
from ecs_server.store.engines import upsert
from ecs_server.store.locks import Locked, lock_characters, rows_by_id, update_characters
from ecs_server.store.records import Rows, StoreError
from ecs_server.store.tables import characters, layouts, sanctions

_NEVER_SAVED = {"dormant_columns": "{}", "document": "{}"}
_SELECT_CHARACTERS = sa.select(characters, layouts.c.description.label("layout")).outerjoin(layouts)


def lock_or_create(connection: sa.Connection, account: str, character: str) -> sa.Row[Any]:
    find = (
        _SELECT_CHARACTERS.where(characters.c.account == account)
        .where(characters.c.name == character)
        .with_for_update(of=characters)
    )
    # Locking waits out a commit that a killed server had already sent. It has a statement
    # to itself, since a join that had to wait would not see a layout added meanwhile.
    if connection.execute(find).first() is None:
        connection.execute(
            upsert(connection, characters).on_conflict_do_nothing(),
            {"account": account, "name": character, **_NEVER_SAVED},
        )
    return connection.execute(find).one()


def describe(connection: sa.Connection, row: sa.Row[Any]) -> dict[str, Any]:
    """What a login needs to know of a row from `lock_or_create`."""
    imposed = connection.execute(sanctions.select().where(sanctions.c.account == row.account))
    return {
        "id": row.id,
        "epoch": row.epoch,
        "saved": None if row.layout is None else _saved_state(row),
        "sanctions": {s.kind: {"until": s.until, "reason": s.reason} for s in imposed},
    }


def save(connection: sa.Connection, parts: list[Rows]) -> list[int]:
    locked = lock_parts(connection, parts)
    all_stale: set[int] = set()
    current = []
    for part in parts:
        stale = stale_ids(part, locked)
        all_stale |= stale
        if not stale:
            current.append(part)
        elif not part.together:
            current.append(_without(part, stale))
    write(connection, current, locked)
    return sorted(all_stale)


def lock_parts(connection: sa.Connection, parts: list[Rows]) -> Locked:
    ids = {int(id_) for part in parts for id_ in part.documents}
    ids.update(*(part.ids.tolist() for part in parts))
    return lock_characters(connection, ids, characters.c.layout_id)


def stale_ids(part: Rows, locked: Locked) -> set[int]:
    if part.epochs is None:
        return set()
    ids = part.ids.tolist()
    if part.epochs.shape != part.ids.shape or part.documents.keys() - ids:
        raise StoreError("each character of a fenced part needs one epoch")
    epochs = zip(ids, part.epochs.tolist(), strict=True)
    return {id_ for id_, epoch in epochs if locked[id_].epoch != epoch}


def write(connection: sa.Connection, parts: list[Rows], locked: Locked) -> None:
    """Writes whatever the epochs are. `locked` is from `lock_parts`."""
    filled = [part for part in parts if len(part.ids)]
    layout_ids = {id_: row.layout_id for id_, row in locked.items()}
    runs = [(layout, list(alike)) for layout, alike in itertools.groupby(filled, packing.layout_of)]
    _add_layouts(connection, {layout for layout, _ in runs}, set(layout_ids.values()))
    for layout, alike in runs:
        _save_states(connection, layout, alike, layout_ids)
    documents = {int(id_): text for part in parts for id_, text in part.documents.items()}
    changes = [
        {"character_id": id_, "document": _checked_document(id_, text)}
        for id_, text in documents.items()
    ]
    update_characters(connection, changes)


def _without(part: Rows, ids: set[int]) -> Rows:
    kept = np.array([id_ not in ids for id_ in part.ids.tolist()])
    return Rows(
        part.ids[kept],
        part.space[kept],
        part.position[kept],
        part.yaw[kept],
        {key: column[kept] for key, column in part.columns.items()},
        {id_: text for id_, text in part.documents.items() if id_ not in ids},
    )


def _add_layouts(connection: sa.Connection, needed: set[str], known_ids: set[int | None]) -> None:
    # In order, since an insert waits for another node's uncommitted insert of the same layout.
    for layout_id, layout in sorted((packing.id_of_layout(layout), layout) for layout in needed):
        if layout_id not in known_ids:
            connection.execute(
                upsert(connection, layouts).on_conflict_do_nothing(),
                {"id": layout_id, "description": layout},
            )


def _checked_document(character_id: int, text: str) -> str:
    """Refuses now what would make the character impossible to load later."""
    try:
        is_object = isinstance(json.loads(text), dict)
    except ValueError:
        is_object = False
    if not is_object:
        raise StoreError(f"the document of character {character_id} is not a JSON object")
    return text.encode(errors="backslashreplace").decode()  # lone surrogates become JSON escapes


def _saved_state(row: sa.Row[Any]) -> dict[str, Any]:
    return {
        "space": row.space,
        **packing.unpack_pose(row.pose),
        "columns": _all_columns(row),
        "document": json.loads(row.document),
    }


def _all_columns(row: sa.Row[Any]) -> dict[str, Any]:
    dormant: dict[str, Any] = json.loads(row.dormant_columns)
    return dormant | packing.unpack_columns(row.layout, row.packed_columns)


def _save_states(
    connection: sa.Connection, layout: str, parts: Iterable[Rows], layout_ids: dict[int, int | None]
) -> None:
    """Saves parts that share a layout, and notes that layout in `layout_ids`."""
    layout_id = packing.id_of_layout(layout)
    latest = {
        character_id: {
            "character_id": character_id,
            "space": space,
            "pose": pose,
            "layout_id": layout_id,
            "packed_columns": packed,
        }
        for part in parts
        for character_id, space, pose, packed in zip(
            part.ids.tolist(),
            part.space.tolist(),
            packing.pack_poses(part),
            packing.pack_columns(part),
            strict=True,
        )
    }
    if changing := [id_ for id_ in latest if layout_ids[id_] != layout_id]:
        saved_before = [id_ for id_ in changing if layout_ids[id_] is not None]
        _keep_unmentioned_columns(connection, saved_before, layout)
        layout_ids.update(dict.fromkeys(changing, layout_id))
    update_characters(connection, list(latest.values()))


def _keep_unmentioned_columns(connection: sa.Connection, ids: list[int], layout: str) -> None:
    mentioned = {key for key, *_ in json.loads(layout)}
    changes = []
    for row in rows_by_id(connection, _SELECT_CHARACTERS, ids):
        dormant = {key: value for key, value in _all_columns(row).items() if key not in mentioned}
        changes.append({"character_id": row.id, "dormant_columns": json.dumps(dormant)})
    update_characters(connection, changes)
