"""Where a stateless client's conversation meets the stored rooms.

An unnamed conversation is known by a fingerprint of all that was said in it. Each answer leaves
a bookmark from that fingerprint to the room, and the one request that goes on from there takes
it. Any other gets a new room, so a room never holds more than its client sent or was told.
"""

import hashlib
import json
import os

from attrs import evolve

from eliza_core import Message, Runtime, Storage, StorageError

from ._openai_request import Completion
from ._state import SOURCE

_SPACE = "server"


async def place(runtime: Runtime, completion: Completion) -> Message:
    """Return the message in its room. If that is empty, the client's history is put there."""
    storage = runtime.storage
    room = completion.room
    if room is None and storage and completion.history:
        room = await _take_bookmark(storage, _fingerprint(completion))
    message = evolve(completion.message, room=room or f"openai:{os.urandom(8).hex()}")
    if storage and not await storage.recent_messages(source=SOURCE, room=message.room, limit=1):
        for index, earlier in enumerate(completion.history[-runtime.get_conversation_length() :]):
            text = runtime.mask(earlier.text)
            await storage.add_message(
                evolve(earlier, id=f"history-{index}", room=message.room, text=text)
            )
    return message


async def leave_bookmark(runtime: Runtime, completion: Completion, room: str, answer: str) -> None:
    if completion.room is None and runtime.storage:
        said = Message(text=answer, role="assistant")
        try:
            key = _fingerprint(completion, completion.message, said)
            await runtime.storage.set_value(_SPACE, key, room)
        except StorageError as error:  # The answer stands, and the next request brings its history.
            runtime.logger.warning("a conversation will go on in a new room: %s", error)


async def _take_bookmark(storage: Storage, key: str) -> str | None:
    async with storage.lock(f"{_SPACE}/bookmarks"):
        if room := await storage.get_value(_SPACE, key):
            await storage.set_value(_SPACE, key, None)
    return room


def _fingerprint(completion: Completion, *later: Message) -> str:
    said = [
        [m.role, m.text.strip(), [hashlib.sha256(a.data).hexdigest() for a in m.attachments]]
        for m in (*completion.history, *later)
    ]
    return hashlib.sha256(json.dumps([completion.instructions, said]).encode()).hexdigest()
