"""Where a stateless client's conversation meets the stored rooms.

An unnamed conversation is known by a fingerprint of all that was said in it. Each answer leaves
a bookmark from that fingerprint to the room, and the one request that goes on from there takes
it. Any other gets a new room, so a room never holds more than its client sent or was told.

A `/stop` comes before there is an answer, so it is matched with the turns that are running.
"""

import hashlib
import json
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from attrs import evolve

from eliza_core import BusyError, Message, Runtime, Storage, StorageError

from ._openai_request import Completion
from ._state import SOURCE, SPACE, ApiState


@asynccontextmanager
async def in_room(state: ApiState, completion: Completion) -> AsyncIterator[Message]:
    """Give the message in its room. If that is empty, the client's history is put there."""
    if running := _room_to_stop(state, completion):
        yield evolve(completion.message, room=running)
        return
    runtime = state.runtime
    storage = runtime.storage if completion.stored else None
    room = completion.room
    if room is None and storage and completion.history:
        room = await _take_bookmark(storage, _fingerprint(completion, completion.history))
    message = evolve(completion.message, room=room or f"openai:{os.urandom(8).hex()}")
    if storage and completion.history and await _is_empty(storage, message.room):
        recent = completion.history[-runtime.get_conversation_length() :]
        await runtime.add_history(
            [evolve(each, id=f"history-{n}", room=message.room) for n, each in enumerate(recent)]
        )
    if completion.stored and completion.room is None:
        said = (completion.history, [*completion.history, completion.message])
        state.answering[message.id] = message.room, {_fingerprint(completion, s) for s in said}
    try:
        yield message
    except BusyError:
        if storage and room is None:  # Nobody knows this room, and each retry would fill another.
            await storage.forget(source=SOURCE, room=message.room)
        raise
    finally:
        state.answering.pop(message.id, None)


def _room_to_stop(state: ApiState, completion: Completion) -> str | None:
    """A client may leave out the unanswered message, or keep it and even a part of its answer."""
    is_stop = completion.actions and completion.message.text.strip().lower() == "/stop"
    if not is_stop or not completion.stored or completion.room or not completion.history:
        return None
    keys = {_fingerprint(completion, completion.history)}
    if completion.history[-1].role == "assistant":
        keys.add(_fingerprint(completion, completion.history[:-1]))
    return next((room for room, own in reversed(state.answering.values()) if keys & own), None)


async def leave_bookmark(runtime: Runtime, completion: Completion, room: str, answer: str) -> None:
    if completion.stored and completion.room is None and runtime.storage:
        said = Message(text=answer, role="assistant")
        try:
            key = _fingerprint(completion, [*completion.history, completion.message, said])
            await runtime.storage.set_value(SPACE, key, room)
        except StorageError as error:  # The answer stands, and the next request brings its history.
            runtime.logger.warning("a conversation will go on in a new room: %s", error)


async def _is_empty(storage: Storage, room: str) -> bool:
    return not await storage.recent_messages(source=SOURCE, room=room, limit=1)


async def _take_bookmark(storage: Storage, key: str) -> str | None:
    async with storage.lock(f"{SPACE}/bookmarks"):
        if room := await storage.get_value(SPACE, key):
            await storage.set_value(SPACE, key, None)
    return room


def _fingerprint(completion: Completion, messages: Sequence[Message]) -> str:
    said = [
        [m.role, m.text.strip(), [hashlib.sha256(a.data).hexdigest() for a in m.attachments]]
        for m in messages
    ]
    user = [completion.user] if completion.user else []
    return hashlib.sha256(json.dumps([completion.instructions, said, *user]).encode()).hexdigest()
