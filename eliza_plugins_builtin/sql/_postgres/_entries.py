"""The SQL that stores and reads messages and collection texts, and its values."""

import re
import unicodedata
from array import array
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from eliza_core import Message

from .._shared.rows import COLUMNS, CONVERSATION, from_row, searchable_text, to_name, to_row
from .._shared.signatures import unit
from .._shared.words import words
from ._link import Row
from ._text import digest

_INDEXED_WORDS = 10_000
_WORD_LENGTH = 100
_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_NAMES = COLUMNS.split(", ")
_FLAGS = ("is_group", "mentioned", "is_owner")
_NO_VECTOR = {"embedding": UUID(int=0), "model": None, "vector": None}

_MEMORY = """%(agent)s, %(shelf)s, %(words)s::text[], %(length)s, %(embedding)s, %(model)s,
    %(vector)s::real[]"""
MESSAGE = f"{COLUMNS}, source, room"
# Worded for the planner. Given `room_key =`, it may walk the primary key through other rooms.
# Given `role IN` and no statistics, it expects so few rows that it sorts the whole room.
FROM_ROOM = f"""FROM messages WHERE room_key BETWEEN {{0}} AND {{0}}
    AND array_position(ARRAY{list(CONVERSATION)}, role) IS NOT NULL"""
OLDEST_FIRST = "ORDER BY room_key, sequence"
NEWEST_FIRST = "ORDER BY room_key DESC, sequence DESC"
REMEMBER_MESSAGE = f"SELECT remember(%(sequence)s, NULL, {_MEMORY})"
ADD_MESSAGE = f"""WITH new AS (
    INSERT INTO messages (room_key, id_key, reply_key, agent, {MESSAGE})
    VALUES (%(shelf)s, %(id_key)s, %(reply_key)s, %(agent)s,
        {", ".join(f"%({name})s" for name in MESSAGE.split(", "))})
    ON CONFLICT DO NOTHING RETURNING sequence
) SELECT remember(sequence, NULL, {_MEMORY}) FROM new"""
ADD_TEXT = f"""WITH new AS (
    INSERT INTO collection_texts (key, collection_key, agent, collection, text)
    VALUES (%(key)s, %(collection_key)s, %(agent)s, %(collection)s, %(text)s)
    ON CONFLICT DO NOTHING RETURNING sequence
) SELECT remember(NULL, sequence, {_MEMORY}) FROM new"""


def message_values(agent: str, message: Message) -> dict[str, Any]:
    """Return the values of `ADD_MESSAGE`."""
    row: dict[str, Any] = dict(zip(_NAMES, to_row(message), strict=True))
    place = (agent, message.source, message.room)
    text = searchable_text(message.text, row["attachments"])
    return {
        **row,
        **{flag: bool(row[flag]) for flag in _FLAGS},
        **_memory_values(text if message.role in CONVERSATION else ""),
        "agent": agent,
        "source": message.source,
        "room": message.room,
        "shelf": digest(*place),
        "id_key": digest(*place, message.id),
        "reply_key": None if message.reply_to is None else digest(*place, message.reply_to),
    }


def text_values(agent: str, collection: str, text: str) -> dict[str, Any]:
    """Return the values of `ADD_TEXT`."""
    return {
        **_memory_values(text),
        "agent": agent,
        "shelf": digest(agent),
        "key": digest(agent, collection, text),
        "collection_key": digest(agent, collection),
        "collection": collection,
        "text": text,
    }


def vector_values(vector: Sequence[float], model: str) -> dict[str, Any]:
    """Return the columns of a memory that has this vector."""
    return {
        "embedding": embedding_key(model, len(vector)),
        "model": to_name(model),
        # Rounded here, since the server refuses a number that is too small for a `real`.
        "vector": array("f", unit(vector)).tolist(),
    }


def embedding_key(model: str, width: int) -> UUID:
    return digest(to_name(model), str(width))


def index_word(word: str) -> str:
    """Return the word without accents, and short enough for the index."""
    return (word if word.isascii() else _without_accents(word))[:_WORD_LENGTH]


def read_message(row: Row) -> Message:
    """Return the message that the values of `MESSAGE` stand for."""
    return from_row(row[:-2], source=row[-2], room=row[-1])


def _memory_values(text: str) -> dict[str, Any]:
    found = words(text)
    indexed = [index_word(word) for word in list(dict.fromkeys(found))[:_INDEXED_WORDS]]
    return {"words": indexed if text.strip() else None, "length": len(found)} | _NO_VECTOR


def _without_accents(word: str) -> str:
    start = word[: 2 * _WORD_LENGTH]  # Normalising a run of marks takes quadratic time.
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", start)))
