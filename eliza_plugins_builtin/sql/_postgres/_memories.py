"""What an agent can search for: the messages of a room, and its collections."""

from collections.abc import Mapping, Sequence
from functools import partial
from uuid import UUID

from eliza_core import Memory, Message

from .._shared.ranking import Ranking
from .._shared.rows import COLUMNS, is_key, searchable_text, to_count, to_name, whole_texts
from .._shared.words import telling_words
from ._entries import (
    ADD_TEXT,
    FROM_ROOM,
    MESSAGE,
    NEWEST_FIRST,
    OLDEST_FIRST,
    embedding_key,
    read_message,
    text_values,
    vector_values,
)
from ._link import Link, Row
from ._pool import Pool
from ._text import digest, lock_key
from ._words import filled_shelves, lengths

_PGVECTOR_WIDTHS = range(1, 16_001)
_NEWEST = 500
"""How many vectors of a shelf are compared without pgvector, where each takes far longer."""


def _reading(found: str) -> str:
    """Make a query for keys and scores into one for the memories themselves."""
    columns = ", ".join(f"m.{name}" for name in COLUMNS.split(", "))
    return f"""WITH found AS MATERIALIZED ({found})
        SELECT found.key, score, c.text, {columns}, source, room
        FROM found JOIN memories USING (key)
        LEFT JOIN messages AS m ON m.sequence = message
        LEFT JOIN collection_texts AS c ON c.sequence = collection_text
        WHERE shelf = ANY (%(shelves)s::uuid[]) OR %(shelves)s::uuid[] IS NULL
        ORDER BY score DESC, found.key DESC"""


_BEST = "ORDER BY score DESC, key DESC LIMIT %(limit)s"
_SCORED = _reading(
    "SELECT unnest(%(keys)s::bigint[]) AS key, unnest(%(scores)s::float8[]) AS score"
)
# Exact, with no index on the vectors: an approximate one finds the nearest of all rooms first,
# and a room's own may not be among them.
_BY_PGVECTOR = f"""SELECT key,
    {{0}}.inner_product(vector::{{0}}.vector, (SELECT %(vector)s::real[]::{{0}}.vector)) AS score
    FROM memories WHERE shelf = ANY (%(shelves)s::uuid[]) AND embedding = %(embedding)s {_BEST}"""
_BY_ARRAYS = _reading(f"""SELECT key, (
        SELECT coalesce(sum(a * b), 0)
        FROM (SELECT unnest(vector) AS a, unnest(%(vector)s::float8[]) AS b) AS pairs
    ) AS score
    FROM unnest(%(shelves)s::uuid[]) AS own, LATERAL (
        SELECT key, vector FROM memories WHERE shelf = own AND embedding = %(embedding)s
        ORDER BY key DESC LIMIT {_NEWEST}
    ) AS newest {_BEST}""")
# Two ranges of the index, where `<>` would read all of it.
_RANGE = """(SELECT key, 0::float8 AS score FROM memories
    WHERE agent = %(agent)s AND embedding {} %(embedding)s ORDER BY embedding LIMIT %(limit)s)"""
_UNEMBEDDED = _reading(f"{_RANGE.format('<')} UNION ALL {_RANGE.format('>')} LIMIT %(limit)s")
_BESIDE = f"SELECT sequence - at AS distance, {MESSAGE} {FROM_ROOM.format('%(room)s')} AND sequence"
_AROUND = f"""SELECT number, beside.*
    FROM unnest(%(ids)s::uuid[]) WITH ORDINALITY AS each (own, number),
    LATERAL (SELECT sequence AS at FROM messages WHERE id_key = own OFFSET 0) AS middle,
    LATERAL (
        ({_BESIDE} < at {NEWEST_FIRST} LIMIT %(reach)s)
        UNION ALL ({_BESIDE} > at {OLDEST_FIRST} LIMIT %(reach)s)
    ) AS beside ORDER BY abs(distance)"""
_SAVE = """UPDATE memories
    SET embedding = %(embedding)s, model = %(model)s, vector = %(vector)s::real[]
    WHERE key = %(key)s AND agent = %(agent)s"""
_STORED = "SELECT key FROM collection_texts WHERE collection_key = %(key)s"
_REMOVE = "DELETE FROM collection_texts WHERE key = ANY (%(keys)s::uuid[])"


class Memories:
    """The memory methods of `Storage`, for one agent. `pgvector` is that extension's schema."""

    def __init__(self, pool: Pool, *, agent: str) -> None:
        self.pgvector: str | None = None
        self._pool = pool
        self._agent = agent
        self._ranking = Ranking()

    async def set_collection(self, name: str, texts: Sequence[str]) -> None:
        place = (self._agent, to_name(name))

        def replace(link: Link) -> None:
            wanted = {digest(*place, text): text for text in whole_texts(texts)}
            with link.transaction(slow=True):
                turn = lock_key("collection", *place)
                link.run("SELECT pg_advisory_xact_lock(%(key)s::bigint)", key=turn)
                stored = {key for (key,) in link.run(_STORED, key=digest(*place))}
                link.run(_REMOVE, keys=list(stored - wanted.keys()))
                new = (text for key, text in wanted.items() if key not in stored)
                link.run_many(ADD_TEXT, (text_values(*place, text) for text in new))

        await self._pool.do(replace, slow=True)

    async def search_text(self, query: str, source: str, room: str, limit: int) -> list[Memory]:
        if not (words := telling_words(query)) or limit < 1:
            return []
        own = self._shelves(source, room)

        def find(link: Link) -> list[Row]:
            best = self._ranking.best(
                words, filled_shelves(link, own), limit, partial(lengths, link)
            )
            if not best:
                return []
            return link.run(_SCORED, shelves=own, keys=list(best), scores=list(best.values()))

        return [_memory(row) for row in await self._pool.do(find)]

    async def search_vectors(
        self, vector: Sequence[float], model: str, source: str, room: str, limit: int
    ) -> list[Memory]:
        query = _BY_ARRAYS
        if self.pgvector and len(vector) in _PGVECTOR_WIDTHS:
            query = _reading(_BY_PGVECTOR.format(self.pgvector))
        shelves = self._shelves(source, room)
        return await self._find(query, shelves, limit, **vector_values(vector, model))

    async def around(
        self, source: str, room: str, ids: Sequence[str], reach: int
    ) -> list[tuple[list[Message], list[Message]]]:
        place, reach = (self._agent, source, room), to_count(reach)
        keys = [digest(*place, id_) for id_ in ids]
        sides: list[tuple[list[Message], list[Message]]] = [([], []) for _ in ids]
        for row in await self._pool.run(_AROUND, room=digest(*place), ids=keys, reach=reach):
            number, distance = row[:2]
            before, after = sides[number - 1]
            (before if distance < 0 else after).append(read_message(row[2:]))
        return sides

    async def unembedded(self, model: str, width: int, limit: int) -> list[Memory]:
        embedding = embedding_key(model, width)
        return await self._find(_UNEMBEDDED, None, limit, agent=self._agent, embedding=embedding)

    async def save_vectors(self, vectors: Mapping[str, Sequence[float]], model: str) -> None:
        # In the order of their keys, so that two processes cannot deadlock.
        by_key = sorted((int(key), vector) for key, vector in vectors.items() if is_key(key))

        def save(link: Link) -> None:
            rows = ({"key": k, "agent": self._agent} | vector_values(v, model) for k, v in by_key)
            with link.transaction():
                link.run_many(_SAVE, rows)

        await self._pool.do(save)

    def _shelves(self, source: str, room: str) -> list[UUID]:
        return [digest(self._agent), digest(self._agent, source, room)]

    async def _find(
        self, query: str, shelves: list[UUID] | None, limit: int, **values: object
    ) -> list[Memory]:
        limit = to_count(limit)
        rows = await self._pool.run(query, shelves=shelves, limit=limit, **values)
        return [_memory(row) for row in rows]


def _memory(row: Row) -> Memory:
    key, score, text = row[:3]
    if text is not None:
        return Memory(key=str(key), text=text, score=score)
    *_, attachments, text, _, _, _ = row
    text = searchable_text(text, attachments)
    return Memory(key=str(key), text=text, message=read_message(row[3:]), score=score)
