"""Scoring memories by the words that they share with a query.

FTS5's own ranking reads every match in the database, and weighs a word by all rooms together.
Here a word is weighed by its shelf, and the work for it is bounded however large that grows.
"""

import heapq
import json
import math
from collections import defaultdict
from collections.abc import Sequence
from sqlite3 import Connection

from attrs import frozen

from ._indexing import SHELF_BITS

MATCHES_PER_WORD = 500
_COMMON_SHARE = 0.25
_NEVER_COMMON = 20
"""A word with so few matches is telling, even if that is the whole room."""
_FINALISTS = 20

_MATCHES = """SELECT json_group_array(rowid) FROM (
    SELECT rowid FROM memory_words WHERE memory_words MATCH ? AND rowid >= ? AND rowid < ?
    ORDER BY rowid DESC LIMIT ?
)"""
_LENGTHS = "SELECT key, length FROM memories WHERE key IN (SELECT value FROM json_each(?))"


@frozen
class Shelf:
    """The memories of one room, or of the collections. `size` counts deleted ones too."""

    key: int
    size: int


def score_words(
    words: Sequence[str], shelves: Sequence[Shelf], limit: int, connection: Connection
) -> dict[int, float]:
    """Return scores by memory key, among them the best `limit`."""
    scores: defaultdict[int, float] = defaultdict(float)
    total = sum(shelf.size for shelf in shelves)
    for shelf in shelves:
        for count, keys in _telling_matches(words, shelf, connection):
            weight = math.log1p(total / count)
            for key in keys:
                scores[key] += weight
    if not scores:
        return {}
    best = heapq.nlargest(limit + _FINALISTS, zip(scores.values(), scores, strict=True))
    lengths = connection.execute(_LENGTHS, (json.dumps([key for _, key in best]),))
    # A very long text has most words, and is about few of them.
    return {key: scores[key] / (1 + math.log1p(length / 20) / 4) for key, length in lengths}


def _telling_matches(
    words: Sequence[str], shelf: Shelf, connection: Connection
) -> list[tuple[float, set[int]]]:
    """Return, for each word that is not common, about how many memories have it, and which."""
    start = shelf.key << SHELF_BITS
    end = start + shelf.size

    def having(*all_of: str) -> list[int]:
        expression = " AND ".join(f'"{word}"' for word in all_of)
        values = (expression, start, end, MATCHES_PER_WORD)
        keys: list[int] = json.loads(connection.execute(_MATCHES, values).fetchone()[0])
        return keys

    found: dict[str, tuple[float, set[int]]] = {}
    for word in words:
        keys = having(word)
        count: float = len(keys)
        if count == MATCHES_PER_WORD:
            count *= shelf.size / (end - min(keys))
        if keys and count <= max(_NEVER_COMMON, _COMMON_SHARE * shelf.size):
            found[word] = (count, set(keys))
    # Of a frequent word only the newest matches were read. Add the older that are most promising.
    rarest = min(found, key=lambda word: found[word][0], default="")
    for word, (count, matches) in found.items():
        if count > MATCHES_PER_WORD and word != rarest:
            both = having(rarest, word)
            matches.update(both)
            found[rarest][1].update(both)
    return list(found.values())
