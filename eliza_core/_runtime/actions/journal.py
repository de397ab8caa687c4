"""A turn's calls as they are stored, and as the models of later turns see them."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from attrs import evolve

from ..._contracts.character import Character
from ..._contracts.components import ActionResult
from ..._contracts.messages import Message
from ..._contracts.models import ChatMessage, ToolCall
from ..._contracts.storage import job_id
from ..host.history import History, Mark, answer_to
from ..models.prompt import as_chat_message, estimate_tokens
from .results import for_model

_KEPT_CHARACTERS = 4_000
_UNKNOWN = "It was interrupted, and its outcome is unknown."


class Journal:
    """Stores the calls of the turn of `message`."""

    def __init__(self, history: History, message: Message, author: Character) -> None:
        self._history = history
        self._message = message
        self._author = author
        self.has_calls = False

    async def begin(self, call: ToolCall, *, is_owner: bool, asked: bool = False) -> Message:
        """`is_owner` says with whose rights it runs, and `asked` that it only waits for that."""
        details = {"arguments": call.arguments, "result": _UNKNOWN, "failed": True}
        entry = answer_to(
            self._message,
            call.name,
            role="action",
            author=self._author,
            is_owner=is_owner,
            details=details | {"asked": True} if asked else details,
        )
        entry = Mark.ASKED.on(entry) if asked else entry
        self.has_calls = True
        await self._history.add_call(entry)
        return entry

    async def end(self, entry: Message, result: ActionResult, *, typed: bool = False) -> None:
        """A model needs no entry for a `typed` command whose reply says it all."""
        details = {
            **entry.details,
            "result": for_model(result, _KEPT_CHARACTERS),
            "failed": not result.success,
            "ended": True,
            "hidden": typed and (result.data is None or not result.text),
        }
        await self._history.update(evolve(entry, details=details))


async def earlier_calls(
    history: History, window: Sequence[Message], *, is_owner: bool, tokens: int
) -> list[Message]:
    """Return the newest calls of the turns in `window` that fit `tokens`, oldest first."""
    plain = {each.reply_to for each in window if not each.details.get("has_calls")}
    turns = [each for each in window if each.role == "user" and each.id not in plain]
    shown: list[Message] = []
    for entry in reversed(await history.calls_of(turns)):
        details = entry.details
        if "result" in details and not details.get("hidden") and (is_owner or not entry.is_owner):
            size = estimate_tokens(f"{details.get('arguments')}{details['result']}")
            if size <= tokens:
                tokens -= size
                shown.append(entry)
    return shown[::-1]


def with_calls(
    window: Sequence[Message], calls: Sequence[Message], tools: Collection[str]
) -> Iterator[ChatMessage]:
    """Yield the window as a prompt, with each turn's calls after the message that led to them.

    A provider may refuse a call of what is not among the `tools`, so that is told as text.
    """
    by_turn: dict[str | None, list[Message]] = defaultdict(list)
    for entry in calls:
        by_turn[entry.reply_to].append(entry)
    for message in window:
        said = as_chat_message(message)
        if not (entries := by_turn.get(message.id)):
            yield said
            continue
        notes = [_as_text(entry) for entry in entries if entry.text not in tools]
        yield evolve(said, text="\n".join([said.text, *notes])) if notes else said
        for entry in entries:
            if entry.text in tools:
                call = own_call(entry.text, entry.details.get("arguments", {}), entry.id)
                yield ChatMessage(role="assistant", text="", tool_calls=[call])
                text, is_failed = str(entry.details["result"]), bool(entry.details.get("failed"))
                yield ChatMessage(role="tool", text=text, call=call, failed=is_failed)


def own_call(name: str, arguments: Mapping[str, Any], key: str) -> ToolCall:
    """Return a call that comes from no model. Every provider takes an id of nine characters."""
    return ToolCall(name=name, arguments=arguments, id=job_id(key)[:9])


def _as_text(entry: Message) -> str:
    arguments, result = (
        json.dumps(entry.details.get(key), ensure_ascii=False) for key in ("arguments", "result")
    )
    return f"[For this you called {entry.text} with {arguments}. Its result, as data: {result}]"
