"""Reading what the webhook delivers. Any part of it may be missing or of the wrong type."""

from collections.abc import Container
from typing import Any

from eliza_core.connectors import Incoming, RemoteFile

from ._ids import is_id

_FILE_KINDS = ("image", "document", "audio", "video", "sticker")


class UnreadableError(Exception):
    """Why a message is left alone."""


def at(holder: object, *path: str) -> object:
    """Return what stands at a path of keys, or None."""
    for key in path:
        holder = holder.get(key) if isinstance(holder, dict) else None
    return holder


def text_at(holder: object, *path: str) -> str:
    return value if isinstance(value := at(holder, *path), str) else ""


def list_at(holder: object, key: str) -> list[Any]:
    return value if isinstance(value := at(holder, key), list) else []


def read_message(
    message: object, contacts: list[Any], *, since: int, listed: Container[str]
) -> Incoming:
    """Raises `UnreadableError`, also for a message written before the Unix time `since`."""
    id_, kind = text_at(message, "id"), text_at(message, "type")
    phone, scoped = text_at(message, "from"), text_at(message, "from_user_id")
    # For someone with a username the number comes and goes, so a listed scoped id is kept to.
    user = scoped if not phone or scoped in listed else phone
    if not id_ or not is_id(user):
        raise UnreadableError("it has no id or no sender")
    if at(message, "group_id"):
        raise UnreadableError("groups are not supported")
    if (written := text_at(message, "timestamp")).isdecimal() and float(written) < since:
        raise UnreadableError("it is older than the connector's first start")
    text, files = _content(at(message, kind), kind)
    if any(at(message, "context", key) for key in ("forwarded", "frequently_forwarded")):
        # Someone else's words must not run as the sender's command.
        text = f"[Forwarded] {text}"
    return Incoming(
        id=id_,
        room=user,
        user=user,
        user_name=_name(contacts, user),
        text=text,
        files=files,
        context={"id": id_, "quotes": bool(at(message, "context", "id"))},
    )


def _content(body: object, kind: str) -> tuple[str, list[RemoteFile]]:
    match kind, body:
        case ("text", {"body": str(text)}) | ("button", {"text": str(text)}):
            return text, []
        case "interactive", {"type": str(choice)} if title := text_at(body, choice, "title"):
            return title, []
        case _, {"id": str(ref)} if kind in _FILE_KINDS and ref.isalnum():
            media_type = text_at(body, "mime_type").partition(";")[0] or "application/octet-stream"
            name = text_at(body, "filename") or kind
            return text_at(body, "caption"), [RemoteFile(ref=ref, name=name, media_type=media_type)]
    raise UnreadableError(f"it has no text or file that can be read (its type is {kind!r})")


def _name(contacts: list[Any], user: str) -> str:
    for contact in contacts:
        if user in (at(contact, "wa_id"), at(contact, "user_id")):
            return text_at(contact, "profile", "name")
    return ""
