"""Reading chat messages and whispers into the kit's `Incoming`, and making replies safe."""

import re
from collections.abc import Container
from typing import Any

from eliza_core.connectors import Incoming, dig

from ._token import Grant

CHAT = "channel.chat.message"
WHISPER = "user.whisper.message"

# Whitespace, control characters, lone surrogates, and the four letters that are invisible.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\u115f\u1160\u3164\uffa0]+")
_CODE_BLOCK = re.compile(r"(?ms)^```.*?^```")
_INNER_SPACES = re.compile(r"(?<=\S) {2,}+(?=\S)")


class NotForUsError(Exception):
    """A message that the agent leaves alone, and why."""


def read_notification(payload: object, bot: Grant, other_bots: Container[str]) -> Incoming:
    """Raises `NotForUsError`, and `ValueError` for a malformed one."""
    match payload:
        case {
            "event": {
                "message_id": str(),
                "broadcaster_user_id": str(),
                "chatter_user_id": str(),
                "chatter_user_login": str(login),
                "message": {"text": str()},
            } as event
        }:
            incoming = _chat_message(dict(event), bot)
        case {
            "event": {
                "whisper_id": str(id_),
                "from_user_id": str(user),
                "from_user_login": str(login),
                "whisper": {"text": str(text)},
            }
        }:
            incoming = Incoming(
                id=id_, room=f"whisper:{user}", user=user, user_name=login, text=text
            )
        case _:
            raise ValueError("it is neither a whole chat message nor a whole whisper")
    if incoming.user == bot.user_id:
        raise NotForUsError("it is from the bot's own account")
    if login in other_bots:
        raise NotForUsError(f"its sender, {login}, is a bot")
    return incoming


def _chat_message(event: dict[Any, Any], bot: Grant) -> Incoming:
    channel = event["broadcaster_user_id"]
    if event.get("source_broadcaster_user_id") not in (None, channel):
        raise NotForUsError("it was written in another channel of a shared chat")
    match event.get("badges"):
        case list(badges) if any(_has(badge, "set_id", "bot-badge") for badge in badges):
            raise NotForUsError("its sender has the bot badge")
    text, name = event["message"]["text"], rf"(?i)(?<!\w)@{re.escape(bot.login)}(?!\w)"
    is_reply = _has(event.get("reply"), "parent_user_id", bot.user_id)
    mentioned = is_reply or re.search(name, text) is not None
    if text.startswith("!") and not mentioned:
        raise NotForUsError("it is a command for another bot")
    if opening := re.match(rf"{name}[\s,:]*", text):
        text = text[opening.end() :] or text
    return Incoming(
        id=event["message_id"],
        # A channel has its streamer's id. Unmarked, allowing one would allow the other.
        room=f"channel:{channel}",
        user=event["chatter_user_id"],
        user_name=event["chatter_user_login"],
        text=text,
        is_group=True,
        mentioned=mentioned,
        quote=dig(event, str, "reply", "parent_message_body"),
        context={"reply_to": event["message_id"]},
    )


def _has(holder: object, key: str, value: str) -> bool:
    return isinstance(holder, dict) and holder.get(key) == value


def mark_spaces(markdown: str) -> str:
    """Chat shows several spaces as one, but in a command that is to be approved they count."""

    def marked(block: re.Match[str]) -> str:
        return _INNER_SPACES.sub(lambda spaces: "␣" * len(spaces[0]), block[0])

    return _CODE_BLOCK.sub(marked, markdown)


def one_line(text: str) -> str:
    return _BLANKS.sub(" ", text).strip()


def defuse(message: str) -> str:
    """Keep a message from being a command. Bots choose their own prefixes, so no sign may lead."""
    return message if message[0].isalnum() else f"» {message}"
