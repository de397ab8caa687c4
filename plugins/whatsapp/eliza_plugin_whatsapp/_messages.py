"""Reading what the webhook delivers. Any part of it may be missing or of the wrong type."""

from collections.abc import Container
from typing import Any

from eliza_core.connectors import Incoming, RemoteFile, dig

from ._ids import is_id

_FILE_KINDS = ("image", "document", "audio", "video", "sticker")
_FORWARDED = ("forwarded", "frequently_forwarded")
_NOTICES = ("reaction", "system", "request_welcome", "edit", "revoke", "")
_UNREADABLE = {"location": "a location", "contacts": "a contact", "order": "an order"}


class UnreadableError(Exception):
    """Why a message is left alone."""


def read_message(
    message: object, contacts: list[Any], *, since: int, listed: Container[str]
) -> Incoming:
    """Raises `UnreadableError`, also for a message written before the Unix time `since`."""
    id_, kind = dig(message, str, "id"), dig(message, str, "type")
    phone, scoped = dig(message, str, "from"), dig(message, str, "from_user_id")
    # For someone with a username the number comes and goes, so a listed scoped id is kept to.
    user = scoped if not phone or scoped in listed else phone
    if not id_ or not is_id(user):
        raise UnreadableError("it has no id or no sender")
    if dig(message, str, "group_id"):
        raise UnreadableError("groups are not supported")
    if (written := dig(message, str, "timestamp")).isdecimal() and float(written) < since:
        raise UnreadableError("it is older than the connector's first start")
    text, files = _content(dig(message, dict, kind), kind)
    is_forwarded = any(dig(message, bool, "context", key) for key in _FORWARDED)
    return Incoming(
        id=id_,
        room=user,
        user=user,
        user_name=_name(contacts, user),
        text="" if is_forwarded else text,
        files=files,
        forwarded=text if is_forwarded else None,
        unreadable="" if text or files else _UNREADABLE.get(kind, "this kind of message"),
        context={"id": id_, "quotes": bool(dig(message, str, "context", "id"))},
    )


def _content(body: object, kind: str) -> tuple[str, list[RemoteFile]]:
    match kind, body:
        case ("text", {"body": str(text)}) | ("button", {"text": str(text)}):
            return text, []
        case "interactive", {"type": str(choice)} if title := dig(body, str, choice, "title"):
            return title, []
        case _, {"id": str(ref)} if kind in _FILE_KINDS and ref.isalnum():
            media_type = dig(body, str, "mime_type").partition(";")[0] or "application/octet-stream"
            name = dig(body, str, "filename") or kind
            file = RemoteFile(ref=ref, name=name, media_type=media_type)
            return dig(body, str, "caption"), [file]
    if kind in (*_NOTICES, *_FILE_KINDS, "text"):
        raise UnreadableError(f"it is a notice, or malformed (its type is {kind!r})")
    return "", []


def _name(contacts: list[Any], user: str) -> str:
    for contact in contacts:
        if user in (dig(contact, str, "wa_id"), dig(contact, str, "user_id")):
            return dig(contact, str, "profile", "name")
    return ""
