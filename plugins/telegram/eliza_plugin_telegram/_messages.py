"""Reading a Telegram message into the kit's `Incoming`."""

import re

from attrs import evolve, frozen

from eliza_core.connectors import Incoming, MalformedError, dig, read_field

from ._content import Json, opens_with_quote, read_content, written

_MAX_COMMAND = 128
"""More than a command and a bot's name take. Entities overlap, so none is read to its end."""
_NOTICES = re.compile(
    "pinned_message|connected_website|.*(gift|payment)|forum_topic_.*"
    "|.*_(allowed|changed|set|shared|triggered)"
)
"""The fields by which Telegram tells of an event in a private chat."""
_UNREADABLE_QUOTE = "[A message that cannot be read]"


class NotForUsError(Exception):
    """A message that the agent leaves alone, and why."""


@frozen
class Bot:
    id: int
    username: str


def address(room: str) -> Json:
    """Return the parameters that send to a room, which is `CHAT` or `CHAT:TOPIC`."""
    chat, _, topic = room.partition(":")
    return {"chat_id": chat, "message_thread_id": int(topic) if topic else None}


def locate(message: Json, sender: Json) -> Incoming:
    """Return an empty message from `sender`, in the room of `message` and answered under it."""
    chat = read_field(message, "chat", dict)
    chat_id, message_id = read_field(chat, "id", int), read_field(message, "message_id", int)
    is_group = read_field(chat, "type", str) != "private"
    # A plain reply has a thread id too, and is no room of its own.
    in_topic = message.get("is_topic_message")
    topic = f":{read_field(message, 'message_thread_id', int)}" if in_topic else ""
    names = (read_field(sender, key, str, "") for key in ("title", "first_name", "last_name"))
    return Incoming(
        id=str(message_id),
        room=f"{chat_id}{topic}",
        user=str(read_field(sender, "id", int)),
        user_name=" ".join(filter(None, names)),
        is_group=is_group,
        group=str(chat_id) if is_group else "",
        context={"reply_to": message_id} if is_group else {},
    )


def read_message(message: Json, bot: Bot) -> Incoming:
    """Raises `MalformedError` and `NotForUsError`."""
    # For someone who writes as a group or a channel, `from` is a stand-in that all of them share.
    anonymous = "sender_chat" in message
    sender = read_field(message, "sender_chat" if anonymous else "from", dict)
    if sender.get("is_bot"):
        raise NotForUsError("its sender is a bot")
    empty = locate(message, sender)
    content, is_forwarded = read_content(message), "forward_origin" in message
    text, named = ("", False) if is_forwarded else _addressed(content.text, message, bot)
    if text and opens_with_quote(message):
        text = f"> {text}"  # Quoted words are never a command.
    if not (empty.is_group or content.as_quote() or any(map(_NOTICES.fullmatch, message))):
        content.unreadable = "this kind of message"
    earlier = dig(message, dict, "reply_to_message")
    # Every message in a topic counts as a reply to the one that opened the topic.
    earlier = {} if "forum_topic_created" in earlier else earlier
    return evolve(
        empty,
        text=text,
        mentioned=named or dig(earlier, int, "from", "id") == bot.id,
        anonymous=anonymous,
        files=content.files,
        quote=_quote(message, earlier),
        forwarded=content.text if is_forwarded else None,
        unreadable=content.unreadable,
    )


def _quote(message: Json, earlier: Json) -> str:
    if chosen := dig(message, str, "quote", "text"):
        return chosen
    elsewhere = dig(message, dict, "external_reply")
    try:
        quote = read_content(earlier or elsewhere).as_quote()
    except MalformedError:
        return _UNREADABLE_QUOTE
    return quote or (_UNREADABLE_QUOTE if elsewhere else "")


def _addressed(text: str, message: Json, bot: Bot) -> tuple[str, bool]:
    """Return `text`, less the bot's name where that opens it, and whether the bot is named."""
    handle = f"@{bot.username}".lower()
    named = "rich_message" in message and bool(re.search(rf"(?i){re.escape(handle)}\b", text))
    source, entities = written(message)
    units = source.encode("utf-16-le", "surrogatepass")
    for entity in entities:
        start, length = read_field(entity, "offset", int), read_field(entity, "length", int)
        stop = start + min(length, _MAX_COMMAND)
        word = units[2 * start : 2 * stop].decode("utf-16-le", "replace").lower()
        match entity.get("type"):
            case "text_mention":
                named |= read_field(entity, "user", dict).get("id") == bot.id
            case "mention" if word == handle:
                named = True
                if start == 0:
                    text = text[length:].lstrip(" ,:\n") or text
            case "bot_command" if word.endswith(handle):
                named = True
                if start == 0:
                    text = text[: length - len(handle)] + text[length:]
            case "bot_command" if start == 0 and "@" in word:
                raise NotForUsError("it is a command for another bot")
    return text, named
