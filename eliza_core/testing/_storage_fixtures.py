"""What the parts of the storage contract share."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

import pytest

from .._contracts.messages import DEFAULT_ROOM, LOCAL_SOURCE, Message
from .._contracts.storage import Storage

Opener = Callable[[str], Awaitable[Storage]]

AGENT = "ada"
HERE: dict[str, Any] = {"source": LOCAL_SOURCE, "room": DEFAULT_ROOM}
AWKWARD = (
    "before\0after",
    "before\0other",
    "before\\0after",
    "👩‍👩‍👧 🙂 é ß 猫 \u202e",
    "lone \ud800 surrogate",
    "lone \ud801 surrogate",
    "'); DROP TABLE messages; -- \" \\ %s %(x)s $1 ? _ %",
    'NEAR(a b) AND "c OR d* NOT ^e -f words:g {h} + !i & (j | k) <-> l:*',
    "007",
    "7",
    "Case",
    "case",
    "case ",
    "",
    # A megabyte that does not compress to nothing, twice with only the end to tell them apart.
    *(" ".join(map(str, range(100_000, 250_000))) + end for end in (" one", " two")),
)
"""Texts that a chat service can deliver and a database may choke on, or take for one another."""


class Fixtures:
    """Open storages, made by the subclass's `make_storage`."""

    pytestmark = pytest.mark.anyio

    @pytest.fixture
    async def open_storage(self, make_storage: Callable[[str], Storage]) -> AsyncIterator[Opener]:
        """Opens one more storage for an agent, and closes it after the test."""
        async with AsyncExitStack() as stack:

            async def open_one(agent: str) -> Storage:
                storage = make_storage(agent)
                await storage.open()
                stack.push_async_callback(storage.close)
                return storage

            yield open_one

    @pytest.fixture
    async def storage(self, open_storage: Opener) -> Storage:
        """An open storage of `AGENT`."""
        return await open_storage(AGENT)


async def say(storage: Storage, *texts: str) -> list[Message]:
    """Add a message for each text to the default room."""
    messages = [Message(text=text) for text in texts]
    for message in messages:
        await storage.add_message(message)
    return messages
