"""Looking up words in the full-text index, for `Ranking`."""

import json
from collections.abc import Iterable, Sequence
from sqlite3 import Connection

from .indexing import SHELF_BITS

_SHELVES = """SELECT key, issued FROM shelves WHERE agent = ?1 AND room IS NULL UNION ALL
    SELECT key, issued FROM shelves
    WHERE room = (SELECT key FROM rooms WHERE agent = ?1 AND source = ?2 AND id = ?3)"""
_MATCHES = """SELECT json_group_array(rowid) FROM (
    SELECT rowid FROM memory_words WHERE memory_words MATCH ? AND rowid >= ? AND rowid < ?
    ORDER BY rowid DESC LIMIT ?
)"""
_LENGTHS = (
    "SELECT memories.key, length FROM json_each(?) CROSS JOIN memories ON memories.key = value"
)


class SqliteShelf:
    """A `Shelf` whose memories are a range of keys."""

    def __init__(self, key: int, size: int, connection: Connection) -> None:
        self.key = key
        self.size = size
        self._connection = connection

    def having(self, words: Sequence[str], limit: int, also: str | None = None) -> list[list[int]]:
        bounds = (self._end - self.size, self._end, limit)
        expressions = (f'"{also}" AND "{word}"' if also else f'"{word}"' for word in words)
        return [
            json.loads(self._connection.execute(_MATCHES, (each, *bounds)).fetchone()[0])
            for each in expressions
        ]

    def since(self, keys: Sequence[int]) -> list[int]:
        return [self._end - key for key in keys]

    @property
    def _end(self) -> int:
        return (self.key << SHELF_BITS) + self.size


def shelves_of(room: tuple[object, ...], connection: Connection) -> list[SqliteShelf]:
    """Return the collections' shelf and that of an agent, source and room, where they exist."""
    return [SqliteShelf(key, size, connection) for key, size in connection.execute(_SHELVES, room)]


def lengths(connection: Connection, keys: list[int]) -> Iterable[tuple[int, int]]:
    return connection.execute(_LENGTHS, (json.dumps(keys),))
