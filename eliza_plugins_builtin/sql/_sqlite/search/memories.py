"""What an agent can search for: the messages of a room, and its collections."""

import heapq
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from sqlite3 import Connection

from eliza_core import Memory, Message

from ..._shared.ranking import Ranking
from ..._shared.rows import CONVERSATION, is_key, to_column, to_count, to_name, whole_texts
from ..._shared.words import telling_words
from ..database import Database, transaction
from .cache import MessageCache
from .indexing import catch_up, is_behind
from .text import lengths, shelves_of
from .vectors import VectorIndex, save

_QUICK_MEMORIES = 64
_QUICK_MATCHES = 4000
"""About a millisecond of work, of which the trip to a thread would add a third."""

_MEMORIES = """SELECT memories.key, message,
    (SELECT text FROM collection_texts WHERE sequence = collection_text)
    FROM json_each(?) CROSS JOIN memories ON memories.key = value"""
_PLACE = """SELECT room, sequence FROM messages
    WHERE room = (SELECT key FROM rooms WHERE agent = ? AND source = ? AND id = ?) AND id = ?"""
_BESIDE = f"SELECT sequence FROM messages WHERE room = ? AND role IN {CONVERSATION} AND sequence"
_BEFORE = f"{_BESIDE} < ? ORDER BY sequence DESC LIMIT ?"
_AFTER = f"{_BESIDE} > ? ORDER BY sequence LIMIT ?"
# Two ranges of the index, where `!=` would read all of it.
_UNEMBEDDED = """SELECT key FROM memories WHERE agent = ?1 AND embedding < ?2 UNION ALL
    SELECT key FROM memories WHERE agent = ?1 AND embedding > ?2 LIMIT ?3"""
_IN_COLLECTION = "FROM collection_texts WHERE agent = ? AND collection = ?"


class Memories:
    """The memory methods of `Storage`, for one agent."""

    def __init__(self, database: Database, *, agent: str) -> None:
        self._database = database
        self._agent = agent
        self._index = VectorIndex()
        self._ranking = Ranking()
        self._cache = MessageCache()
        self._seen: tuple[Connection, int] | None = None

    def messages_changed(self) -> None:
        """Call this from the work that updates or deletes a message."""
        self._cache.clear()

    async def set_collection(self, name: str, texts: Sequence[str]) -> None:
        work = partial(self._set_collection, to_name(name), texts)
        await self._database.write(work, size=sum(map(len, texts)), slow=True)

    async def search_text(
        self, query: str, source: str, room: str, limit: int, known: int
    ) -> list[Memory]:
        telling = telling_words(query)
        if not telling or limit < 1:
            return []
        place = (self._agent, to_column(source), to_column(room))
        if await self._database.read(partial(is_behind, place, known)):
            await catch_up(self._database)
        shelves = await self._database.read(partial(shelves_of, place))

        def find(connection: Connection) -> list[Memory]:
            with self._reading(connection):
                best = self._ranking.best(telling, shelves, limit, partial(lengths, connection))
                return self._load(best, connection)

        matches = self._ranking.most_matches(telling, shelves)
        return await self._database.read(
            find, slow=limit > _QUICK_MEMORIES or matches > _QUICK_MATCHES
        )

    async def search_vectors(
        self, vector: Sequence[float], model: str, source: str, room: str, limit: int
    ) -> list[Memory]:
        place, model = (self._agent, to_column(source), to_column(room)), to_name(model)

        def find(connection: Connection) -> list[Memory]:
            cosines: dict[int, float] = {}
            with self._reading(connection):
                for shelf in shelves_of(place, connection):
                    cosines |= self._index.score(vector, model, shelf.key, limit, connection)
                best = heapq.nlargest(limit, zip(cosines.values(), cosines, strict=True))
                return self._load({key: cosine for cosine, key in best}, connection)

        return await self._database.read(find, slow=True)

    async def around(
        self, source: str, room: str, ids: Sequence[str], reach: int
    ) -> list[tuple[list[Message], list[Message]]]:
        reach = to_count(reach)
        place = (self._agent, to_column(source), to_column(room))

        def find(connection: Connection) -> list[tuple[list[Message], list[Message]]]:
            def side(query: str, at: tuple[int, int] | None) -> list[Message]:
                rows = connection.execute(query, (*at, reach)) if at else ()
                return [self._cache.get(sequence, connection)[0] for (sequence,) in rows]

            with self._reading(connection):
                places = [
                    connection.execute(_PLACE, (*place, to_column(id_))).fetchone() for id_ in ids
                ]
                return [(side(_BEFORE, at), side(_AFTER, at)) for at in places]

        return await self._database.read(find, slow=2 * reach * len(ids) > _QUICK_MEMORIES)

    async def unembedded(self, model: str, width: int, limit: int) -> list[Memory]:
        values = (self._agent, f"{width}:{to_name(model)}", to_count(limit))

        def find(connection: Connection) -> list[Memory]:
            with self._reading(connection):
                keys = connection.execute(_UNEMBEDDED, values)
                return self._load({key: 0.0 for (key,) in keys}, connection)

        await catch_up(self._database)
        return await self._database.read(find, slow=limit > _QUICK_MEMORIES)

    async def save_vectors(self, vectors: Mapping[str, Sequence[float]], model: str) -> None:
        by_key = {int(key): vector for key, vector in vectors.items() if is_key(key)}
        numbers = sum(map(len, by_key.values()))
        work = partial(save, by_key, to_name(model), self._agent)
        await self._database.write(work, size=8 * numbers, slow=numbers > 4096)

    @contextmanager
    def _reading(self, connection: Connection) -> Iterator[None]:
        """Read one state, without what was cached before another connection's last commit."""
        with transaction(connection, writes=False):
            seen = (connection, connection.execute("PRAGMA data_version").fetchone()[0])
            if seen != self._seen:
                self._seen = seen
                self._cache.clear()
            yield

    def _load(self, scores: Mapping[int, float], connection: Connection) -> list[Memory]:
        """Return the memories of these keys, in their order."""
        memories = []
        for key, sequence, stored in connection.execute(_MEMORIES, (json.dumps(list(scores)),)):
            message, text = self._cache.get(sequence, connection) if sequence else (None, stored)
            memories.append(Memory(key=str(key), text=text, message=message, score=scores[key]))
        return memories

    def _set_collection(self, name: str, texts: Sequence[str], connection: Connection) -> None:
        place = (self._agent, name)
        wanted = dict.fromkeys(whole_texts(texts))
        with transaction(connection):
            stored = dict(connection.execute(f"SELECT text, sequence {_IN_COLLECTION}", place))
            connection.executemany(
                "DELETE FROM collection_texts WHERE sequence = ?",
                [(sequence,) for text, sequence in stored.items() if text not in wanted],
            )
            connection.executemany(
                "INSERT INTO collection_texts (agent, collection, text) VALUES (?, ?, ?)",
                [(*place, text) for text in wanted if text not in stored],
            )
