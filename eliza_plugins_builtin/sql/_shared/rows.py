"""Messages and texts as the tables hold them, and back."""

import json
from collections.abc import Iterable
from typing import Any

from eliza_core import Attachment, Message, StorageError

CONVERSATION = ("user", "assistant")
ROLES = (*CONVERSATION, "blocked", "action")
LARGEST_INTEGER = 2**63 - 1
COLUMNS = (
    "id, role, user_id, user_name, is_group, mentioned, is_owner, reply_to, created_at,"
    " attachments, text, extras"
)
EXTRAS = ("quote", "automated", "details")
"""The fields that few messages have. They share a JSON column, so one more needs no migration."""


def to_column(text: str) -> str | bytes:
    """Return `text`, or its bytes if it has a lone surrogate, which SQLite's text cannot hold."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")
    return text


def from_column(value: str | bytes) -> str:
    """Undo `to_column`."""
    return value if isinstance(value, str) else value.decode("utf-8", "surrogatepass")


def to_name(text: str) -> str:
    """Return a name that is only compared, never read back, with lone surrogates escaped."""
    return text.encode("utf-8", "backslashreplace").decode()


def to_count(number: int) -> int:
    """Return a number that `LIMIT` and `OFFSET` take."""
    return max(0, min(number, LARGEST_INTEGER))


def to_forget(
    source: str, room: str | None, user: str | None
) -> tuple[str, str | None, str | None]:
    """Return the arguments of `forget` as a `Message` stores them. Refuse a whole source."""
    if room is None and user is None:
        raise StorageError("forget() was not told what", remedy="Give a room, a user or both.")
    return _as_stored(source), room and _as_stored(room), user and _as_stored(user)


def to_ties(source: str | None, room: str | None, user: str | None) -> dict[str, str | None]:
    """Return what an item is tied to, in the form that `forget` looks for."""
    ties = {"source": source, "room": room, "user": user}
    return {name: tie and _as_stored(tie) for name, tie in ties.items()}


def _as_stored(name: str) -> str:
    return to_name(name).replace("\0", "\\x00")


def whole_texts(texts: Iterable[str]) -> list[str]:
    """Return a collection's texts as they are stored, without lone surrogates."""
    return [text.encode("utf-8", "replace").decode() for text in texts]


def is_key(key: str) -> bool:
    """Say whether `key` could be a memory's."""
    return key.isdecimal() and len(key) < len(str(LARGEST_INTEGER))


def searchable_text(text: str, attachments: str | None) -> str:
    """Return a stored message's text, with a line for each attachment that has a description."""
    if not attachments:
        return text
    described = [each["description"] for each in json.loads(attachments)]
    return "\n".join(filter(None, [text, *described]))


def encode_attachments(message: Message) -> str | None:
    """Return the attachments as JSON, without their bytes, or None if there are none."""
    if not message.attachments:
        return None
    return json.dumps(
        [
            {"media_type": each.media_type, "name": each.name, "description": each.description}
            for each in message.attachments
        ]
    )


def extras_of(message: Message) -> dict[str, Any]:
    """Return those of `EXTRAS` that are set."""
    return {name: value for name in EXTRAS if (value := getattr(message, name))}


def encode_extras(message: Message) -> str | None:
    """Return the column `extras`, which is None for most messages."""
    extras = extras_of(message)
    # A lone surrogate can stand only inside a string, where its escape means the same.
    return to_name(json.dumps(extras, ensure_ascii=False)) if extras else None


def _decode_extras(column: str | None) -> dict[str, Any]:
    """Pass over a later release's keys, and over damage, which must not cost the message."""
    try:
        stored = json.loads(column) if column else None
    except ValueError:
        return {}
    if not isinstance(stored, dict):
        return {}
    return {name: stored[name] for name in EXTRAS if name in stored}


def to_row(message: Message) -> tuple[object, ...]:
    """Return the values of `COLUMNS`."""
    return (
        message.id,
        message.role,
        message.user,
        message.user_name,
        int(message.is_group),
        int(message.mentioned),
        int(message.is_owner),
        message.reply_to,
        message.created_at,
        encode_attachments(message),
        message.text,
        encode_extras(message),
    )


def from_row(row: tuple[Any, ...], *, source: str, room: str) -> Message:
    """Return the message that the values of `COLUMNS` stand for."""
    id_, role, user, name, is_group, mentioned, is_owner, reply_to, created_at = row[:-3]
    files, text, extras = row[-3:]
    return Message(
        text=text,
        room=room,
        user=user,
        user_name=name,
        id=id_,
        source=source,
        attachments=[Attachment(**each) for each in json.loads(files)] if files else (),
        is_group=bool(is_group),
        mentioned=bool(mentioned),
        is_owner=bool(is_owner),
        role=role,
        reply_to=reply_to,
        created_at=created_at,
        **_decode_extras(extras),
    )
