"""Reading a Discord message into the kit's `Incoming`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from eliza_core.connectors import Incoming, MalformedError, RemoteFile, dig, read_field

Json = dict[str, Any]

_PLAIN, _REPLY = 0, 19
_SLASH_COMMAND_USED = 2, 1
"""The type of the interaction, and that of its command."""
_MENTION = re.compile(r"<@[!&]?([0-9]+)>")


def is_id(text: str) -> bool:
    return re.fullmatch(r"[0-9]{1,20}", text) is not None


def id_of(holder: object, name: str = "id") -> str:
    """Return a field that is an id, and so is safe in a path."""
    if not is_id(value := read_field(holder, name, str)):
        raise MalformedError(f"`{name}` is no id")
    return value


def reason_to_ignore(message: Json) -> str | None:
    if read_field(message, "author", dict).get("bot") or message.get("webhook_id"):
        return "its sender is a bot"
    if read_field(message, "type", int) not in (_PLAIN, _REPLY):
        return "it is a notice from Discord"
    return None


def read_message(
    message: Json, *, bot: str, roles: Mapping[str, str], places: Sequence[str]
) -> Incoming:
    """`roles` has the names of the bot's own roles, by id.

    `places` are the ids of the room's channel and server. A DM has none.
    """
    author, member = read_field(message, "author", dict), read_field(message, "member", dict, {})
    named = {id_of(user): _name(user) for user in read_field(message, "mentions", list, [])}
    named |= {
        id_: roles[id_] for id_ in roles if id_ in read_field(message, "mention_roles", list, [])
    }
    ours = {bot, *roles}
    earlier = read_field(message, "referenced_message", dict, {})
    forwarded = _forwarded(message)
    return Incoming(
        id=id_of(message),
        room=id_of(message, "channel_id"),
        user=id_of(author),
        user_name=read_field(member, "nick", str, "") or _name(author),
        text=_text(message, named, ours),
        is_group=bool(places),
        within=places,
        mentioned=bool(ours & named.keys()) or dig(earlier, str, "author", "id") == bot,
        files=[
            _file(file)
            for each in (message, *forwarded)
            for file in read_field(each, "attachments", list, [])
        ],
        quote=_as_quote(earlier),
        forwarded="\n".join(map(_whole, forwarded)) if forwarded else None,
        preview=_embeds(message),
        unreadable="a poll" if message.get("poll") else "",
        context={"reply_to": id_of(message)} if places else {},
    )


def command_name(interaction: object) -> str:
    """Return the name of the slash command that was used, or nothing for another interaction."""
    kinds = dig(interaction, int, "type"), dig(interaction, int, "data", "type")
    return dig(interaction, str, "data", "name") if kinds == _SLASH_COMMAND_USED else ""


def read_command(interaction: Json, places: Sequence[str]) -> Incoming:
    """Return the use of a slash command as the message `/name arguments`."""
    member = read_field(interaction, "member", dict, {})
    user = read_field(member or interaction, "user", dict)
    arguments = (dig(each, str, "value") for each in dig(interaction, list, "data", "options"))
    return Incoming(
        id=id_of(interaction),
        room=id_of(interaction, "channel_id"),
        user=id_of(user),
        user_name=read_field(member, "nick", str, "") or _name(user),
        text=" ".join([f"/{command_name(interaction)}", *arguments]),
        is_group=bool(places),
        within=places,
        mentioned=True,
    )


def _name(user: object) -> str:
    return read_field(user, "global_name", str, "") or read_field(user, "username", str)


def _words(message: Json) -> str:
    stickers = (
        read_field(each, "name", str) for each in read_field(message, "sticker_items", list, [])
    )
    return read_field(message, "content", str, "") or " ".join(f"[Sticker: {s}]" for s in stickers)


def _forwarded(message: Json) -> list[Json]:
    snapshots = read_field(message, "message_snapshots", list, [])
    return [read_field(each, "message", dict) for each in snapshots]


def _embeds(message: Json) -> str:
    lines = []
    for embed in dig(message, list, "embeds"):
        lines += [dig(embed, str, key) for key in ("title", "url", "description")]
        lines += [
            f"{dig(field, str, 'name')}: {dig(field, str, 'value')}"
            for field in dig(embed, list, "fields")
        ]
    return "\n".join(filter(None, lines))


def _whole(message: Json) -> str:
    return "\n".join(filter(None, [_words(message), _embeds(message)]))


def _as_quote(message: Json) -> str:
    parts = [message, *_forwarded(message)]
    files = (dig(file, str, "filename") for p in parts for file in dig(p, list, "attachments"))
    poll = "[a poll]" if message.get("poll") else ""
    return "\n".join(filter(None, [*map(_whole, parts), *(f"[{name}]" for name in files), poll]))


def _text(message: Json, named: Mapping[str, str], ours: set[str]) -> str:
    """Return the text, less the bot's mention where that opens it, and with names for the rest."""
    text = _words(message)
    if (opening := _MENTION.match(text)) and opening[1] in ours:
        text = text[opening.end() :].lstrip(" ,:\n") or text
    return _MENTION.sub(lambda at: f"@{named[at[1]]}" if at[1] in named else at[0], text)


def _file(file: object) -> RemoteFile:
    media_type = read_field(file, "content_type", str, "application/octet-stream")
    return RemoteFile(
        ref=read_field(file, "url", str),
        name=read_field(file, "filename", str, ""),
        media_type=media_type.partition(";")[0],
        size=read_field(file, "size", int, 0),
    )
