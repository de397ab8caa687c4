"""Making memories of new messages and collection texts.

It is put off until somebody searches, so that storing a message stays one small write.
"""

from collections import defaultdict
from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

import anyio.lowlevel

from ..._shared.rows import CONVERSATION, searchable_text
from ..._shared.words import words
from ..database import Database, transaction

SHELF_BITS = 32
BATCH_ROWS = 500
_BATCH_CHARACTERS = 256 * 1024
_QUICK_ROWS = 16
_QUICK_BYTES = 8 * 1024


class _Source(NamedTuple):
    """A table whose rows become memories, the column of `memories` for it, and how to read it."""

    table: str
    column: str
    select: str


_SOURCES = (
    _Source(
        "messages",
        "message",
        f"SELECT sequence, (SELECT agent FROM rooms WHERE key = room), room, text, attachments,"
        f" role IN {CONVERSATION}",
    ),
    _Source("collection_texts", "collection_text", "SELECT sequence, agent, NULL, text, NULL, 1"),
)
_BACKLOG = f"""SELECT count(*), total(size) FROM (
    SELECT length(CAST(text || ifnull(attachments, '') AS BLOB)) AS size
    FROM messages WHERE sequence > (SELECT messages FROM indexed)
    UNION ALL SELECT length(CAST(text AS BLOB))
    FROM collection_texts WHERE sequence > (SELECT collection_texts FROM indexed)
    LIMIT {_QUICK_ROWS + 1}
)"""
_BEHIND = """SELECT EXISTS (
    SELECT 1 FROM messages WHERE sequence > (SELECT messages FROM indexed)
    AND room = (SELECT key FROM rooms WHERE agent = ? AND source = ? AND id = ?) LIMIT 1 OFFSET ?
) OR EXISTS (SELECT 1 FROM collection_texts WHERE sequence > (SELECT collection_texts FROM indexed))
"""
# Each batch adds a segment, in which every later search looks for every word. Left to itself,
# FTS5 lets fifteen small ones gather. This writes at most so many pages.
_MERGE = "INSERT INTO memory_words (memory_words, rank) VALUES ('merge', 8)"

_Owner = tuple[str, int | None]
"""An agent and one of its rooms, or None for its collections."""
_Entry = tuple[int, list[str]]
"""A row's sequence number and its words."""


def is_behind(room: tuple[object, ...], spare: int, connection: Connection) -> bool:
    """Say whether a search would miss more than the room's last `spare` messages."""
    return bool(connection.execute(_BEHIND, (*room, spare)).fetchone()[0])


async def catch_up(database: Database) -> None:
    """Index all that was stored before the call. Other work gets its turn between batches."""
    rows, size = await database.read(lambda connection: connection.execute(_BACKLOG).fetchone())
    if not rows:
        return
    slow = rows > _QUICK_ROWS or size > _QUICK_BYTES
    written = _BATCH_CHARACTERS if slow else 4 * _QUICK_BYTES
    while await database.write(_index_batch, size=written, slow=slow):
        slow, written = True, _BATCH_CHARACTERS
        await anyio.lowlevel.checkpoint()


def index_all(connection: Connection) -> None:
    """Index everything, in the caller's transaction."""
    while any(_index(source, connection) for source in _SOURCES):
        pass


def _index_batch(connection: Connection) -> bool:
    """Say whether there may be more to do."""
    with transaction(connection):
        return any(_index(source, connection) for source in _SOURCES)


def _index(source: _Source, connection: Connection) -> bool:
    shelves: defaultdict[_Owner, list[_Entry]] = defaultdict(list)
    last = rows = characters = 0
    is_full = False
    for last, owner, text in _unindexed(source, connection):
        if text.strip():
            shelves[owner].append((last, words(text)))
        rows, characters = rows + 1, characters + len(text)
        if is_full := rows >= BATCH_ROWS or characters >= _BATCH_CHARACTERS:
            break
    for owner, entries in shelves.items():
        _shelve(source, owner, entries, connection)
    if rows:
        connection.execute(f"UPDATE indexed SET {source.table} = ?", (last,))
        connection.execute(_MERGE)
    return is_full


def _unindexed(source: _Source, connection: Connection) -> Iterator[tuple[int, _Owner, str]]:
    """Yield the rows past the mark, with no text for those that need no new memory."""
    rows = connection.execute(
        f"{source.select} AND NOT EXISTS (SELECT 1 FROM memories WHERE {source.column} = sequence)"
        f" FROM {source.table} WHERE sequence > (SELECT {source.table} FROM indexed)"
        " ORDER BY sequence"
    )
    for sequence, agent, room, text, attachments, is_wanted in rows:
        yield sequence, (agent, room), searchable_text(text, attachments) if is_wanted else ""


def _shelve(source: _Source, owner: _Owner, entries: list[_Entry], connection: Connection) -> None:
    find = "SELECT key, issued FROM shelves WHERE agent = ? AND room IS ?"
    if not (found := connection.execute(find, owner).fetchone()):
        connection.execute("INSERT INTO shelves VALUES (NULL, ?, ?, 0)", owner)
        found = connection.execute(find, owner).fetchone()
    shelf, issued = found
    keyed = list(enumerate(entries, start=(shelf << SHELF_BITS) + issued))
    connection.execute(
        "UPDATE shelves SET issued = ? WHERE key = ?", (issued + len(entries), shelf)
    )
    connection.executemany(
        f"INSERT INTO memories (key, agent, {source.column}, length) VALUES (?, ?, ?, ?)",
        [(key, owner[0], sequence, len(held)) for key, (sequence, held) in keyed],
    )
    connection.executemany(
        "INSERT INTO memory_words (rowid, words) VALUES (?, ?)",
        [(key, " ".join(held)) for key, (_, held) in keyed],
    )
