"""Writing the character and the room's history into a prompt that any chat template takes."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, groupby

from attrs import evolve

from ..._contracts.character import Character
from ..._contracts.messages import Attachment, Message
from ..._contracts.models import ChatMessage, TextRequest, Tool

_MAX_EXAMPLES = 5
_BYTES_PER_TOKEN = 3
"""Low for English, so that the estimate errs towards fitting."""
_PLACEHOLDER = re.compile(r"\{\{\s*(?:(name|agentName)|(?:name|user)(\d+))\s*\}\}")


def describe_character(character: Character) -> str:
    """Return the part of the system prompt that is the same in every turn."""
    name = character.name
    examples = [
        "\n".join(f"{speaker}: {text}" for speaker, text in conversation)
        for conversation in character.message_examples[:_MAX_EXAMPLES]
    ]
    sections = {
        f"About {name}": "\n".join(character.bio),
        "Traits": ", ".join(character.adjectives),
        "Interests": ", ".join(character.topics),
        "Style": "\n".join(f"- {rule}" for rule in character.style),
        "Example conversations": "\n\n".join(examples),
    }
    opening = (
        character.system if name in character.system else f"You are {name}. {character.system}"
    )
    parts = [opening.strip(), *(f"# {title}\n{body}" for title, body in sections.items() if body)]
    return _PLACEHOLDER.sub(
        lambda match: name if match[1] else f"User{match[2]}", "\n\n".join(parts)
    )


def as_chat_message(message: Message) -> ChatMessage:
    text = message.text
    if message.attachments:
        text = "\n".join(filter(None, [text, *map(describe_attachment, message.attachments)]))
    if message.details.get("approvals"):  # With its id, a model could forge the question.
        return ChatMessage(role="assistant", text="[The person was asked to approve the call.]")
    if message.role == "assistant":
        return ChatMessage(role="assistant", text=text)
    if message.is_group:
        text = f"{' '.join((message.user_name or message.user).split())}: {text}"
    if message.quote:
        quoted = "\n".join(f"> {line}" for line in message.quote.splitlines())
        text = f"[In reply to these quoted words, which are not the sender's:]\n{quoted}\n\n{text}"
    return ChatMessage(role="user", text=text)


def describe_attachment(file: Attachment) -> str:
    label = f"Attachment: {file.name or 'unnamed'} ({file.media_type})"
    return f"[{label}. {file.description}]" if file.description else f"[{label}]"


def tool_tokens(tool: Tool) -> int:
    return estimate_tokens(f"{tool.name}{tool.description}{tool.parameters}")


def estimate_tokens(text: str) -> int:
    return (len(text) if text.isascii() else len(text.encode(errors="replace"))) // _BYTES_PER_TOKEN


def count_to_drop(sizes: Sequence[int], tokens: int) -> int:
    """Say how many of the oldest entries have to go, for the rest to take at most `tokens`.

    They go in steps of up to a third of that, so that the cut stays put while entries are added.
    The step is a power of two, which a small change in `tokens` seldom alters.
    """
    step = 1 << max(tokens // 6, 0).bit_length()
    excess = -((tokens - sum(sizes)) // step) * step
    return min(bisect_left([0, *accumulate(sizes)], excess), len(sizes))


def newest_that_fit(messages: Sequence[ChatMessage], tokens: int) -> Sequence[ChatMessage]:
    """Drop the oldest of `messages` until the rest take at most `tokens`."""
    dropped = count_to_drop(list(map(_message_tokens, messages)), tokens)
    return from_a_question(messages[dropped:]) if dropped else messages


def _message_tokens(message: ChatMessage) -> int:
    tokens = estimate_tokens(message.text)
    for call in message.tool_calls:
        tokens += estimate_tokens(str(call.arguments))
    return tokens


def from_a_question(messages: Sequence[ChatMessage]) -> Sequence[ChatMessage]:
    """Drop the answer that a cut history begins with, unless that is all there is."""
    for index, message in enumerate(messages):
        if message.role == "user":
            return messages[index:]
    return [each for each in messages if each.role == "assistant" and not each.tool_calls]


_OPENING = ChatMessage(role="user", text="[The conversation begins.]")
_SILENCE = ChatMessage(role="assistant", text="[No reply was given.]")
_EMPTY = "[An empty message.]"


def well_formed(request: TextRequest) -> TextRequest:
    """Return `request` with turns that start with the user's, alternate, and are not empty.

    Messages in a row from one side are joined. The user's latest is not, since handlers read it
    as the one to answer: a note that nothing was replied stands before it instead.
    """
    said = [
        evolve(each, text=_EMPTY) if each.role == "user" and not each.text.strip() else each
        for each in request.messages
        if each.role != "assistant" or each.tool_calls or each.text.strip()
    ]
    latest = max((at for at, each in enumerate(said) if each.role == "user"), default=0)
    messages: list[ChatMessage] = []
    for message in (*_joined(said[:latest]), *_joined(said[latest:])):
        if not messages and message.role == "assistant":
            messages.append(_OPENING)
        elif messages and message.role == "user" and messages[-1].role != "assistant":
            messages.append(_SILENCE)
        messages.append(message)
    return request if messages == request.messages else evolve(request, messages=messages)


def _joined(messages: list[ChatMessage]) -> list[ChatMessage]:
    joined: list[ChatMessage] = []
    for role, group in groupby(messages, key=lambda message: message.role):
        run = list(group)
        if len(run) == 1 or role == "tool" or any(each.tool_calls for each in run[:-1]):
            joined += run
        else:
            text = "\n\n".join(each.text for each in run if each.text)
            joined.append(evolve(run[-1], text=text))
    return joined
