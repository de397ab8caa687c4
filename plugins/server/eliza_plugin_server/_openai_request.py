"""Reading the body of a chat completion request."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from attrs import frozen

from eliza_core import Attachment, Message

from ._bodies import bad_request, keys
from ._state import SOURCE


@frozen(kw_only=True)
class Completion:
    """What a client asked for. `room` is None unless it named a lasting one."""

    message: Message
    history: Sequence[Message]
    instructions: str
    room: str | None
    stream: bool


def parse_completion(body: Mapping[str, Any]) -> Completion:
    entries = body.get("messages")
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise bad_request("'messages' must be a list of objects")
    if body.get("n") not in (None, 1):
        raise bad_request("'n' must be 1: the agent gives one answer")
    if not isinstance(body.get("stream"), bool | None):
        raise bad_request("'stream' must be true or false")
    user = keys(body, "user")
    instructions, conversation = [], []
    for entry in entries:
        role = entry.get("role")
        if role in ("system", "developer"):
            instructions.append(Message(text=_content(entry)[0]).text)
        elif role in ("user", "assistant"):
            text, images = _content(entry)
            conversation.append(
                Message(
                    text=text, attachments=images, role=role, source=SOURCE, is_owner=True, **user
                )
            )
        else:
            raise bad_request("a message's 'role' must be system, developer, user or assistant")
    if not conversation or conversation[-1].role != "user" or _is_empty(conversation[-1]):
        raise bad_request("'messages' must end with a message from the user that is not empty")
    return Completion(
        message=conversation[-1],
        history=[message for message in conversation[:-1] if not _is_empty(message)],
        instructions="\n\n".join(instructions),
        room=_lasting_room(body, user.get("user")),
        stream=bool(body.get("stream")),
    )


def _is_empty(message: Message) -> bool:
    return not message.text.strip() and not message.attachments


def _lasting_room(body: Mapping[str, Any], user: str | None) -> str | None:
    metadata = body.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise bad_request("'metadata' must be an object")
    named: str | None = keys(metadata, "conversation_id").get("conversation_id")
    return named or (f"user:{user}" if user else None)


def _content(entry: Mapping[str, Any]) -> tuple[str, list[Attachment]]:
    content = entry.get("content")
    if isinstance(content, str | None):
        return content or "", []
    if not isinstance(content, list):
        raise bad_request("a message's 'content' must be text or a list of parts")
    texts, images = [], []
    for part in content:
        match part:
            case {"type": "text", "text": str(text)}:
                texts.append(text)
            case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
                images.append(_image(url))
            case _:
                raise bad_request("a part of 'content' must be a 'text' or an 'image_url'")
    return "\n".join(texts), images


def _image(url: str) -> Attachment:
    header, _, data = url.partition(",")
    header = header.lower()
    if not (header.startswith("data:image/") and header.endswith(";base64")):
        raise bad_request("an image must be a 'data:image/...;base64,' URL: no other is fetched")
    try:
        decoded = base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise bad_request("an image's data is not valid base64") from None
    return Attachment(data=decoded, media_type=header.removeprefix("data:").partition(";")[0])
