"""One turn at a time in each room, in order of arrival."""

from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

import anyio
from attrs import define, field

from .._contracts.errors import BusyError, MessageError, NotRunningError
from .._contracts.messages import Message

MAX_PER_ROOM = 1_000
MAX_IN_ALL = 10_000


@define(eq=False)
class _Ticket:
    called: anyio.Event = field(factory=anyio.Event)
    scope: anyio.CancelScope = field(factory=anyio.CancelScope)


_enclosing: ContextVar[tuple[_Ticket, ...]] = ContextVar("eliza_turns", default=())
"""The turns that the running code is part of."""


class Rooms:
    def __init__(self) -> None:
        self._queues: dict[tuple[str, str], deque[_Ticket]] = {}
        self._waiting = 0
        self._emptied = anyio.Event()

    @asynccontextmanager
    async def turn(self, message: Message) -> AsyncIterator[None]:
        """Hold the message's room. The place in the queue is taken before anything is awaited."""
        key = (message.source, message.room)
        self._admit(message, self._queues.get(key, deque()))
        queue = self._queues.setdefault(key, deque())
        ticket = _Ticket()
        queue.append(ticket)
        self._waiting += 1
        token = _enclosing.set((*_enclosing.get(), ticket))
        try:
            with ticket.scope:
                if len(queue) > 1:
                    await ticket.called.wait()
                yield
        finally:
            _enclosing.reset(token)
            self._leave(key, ticket)
        if ticket.scope.cancelled_caught:
            raise NotRunningError(
                "the runtime stopped before this turn was finished",
                remedy="Offer the message again after a restart.",
            )

    async def drain(self, seconds: float) -> None:
        """Let the accepted turns finish, and cancel those that are left after `seconds`."""
        await self._wait_until_empty(seconds)
        for queue in self._queues.values():
            for ticket in queue:
                ticket.scope.cancel()
        await self._wait_until_empty(seconds)

    async def _wait_until_empty(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            while self._waiting:
                self._emptied = anyio.Event()
                await self._emptied.wait()

    def _admit(self, message: Message, queue: deque[_Ticket]) -> None:
        if queue and queue[0] in _enclosing.get():
            raise MessageError(
                f"a turn in room {message.room!r} was started from inside a turn of that room",
                remedy="Use another room, or ask the model with use_model().",
            )
        if len(queue) >= MAX_PER_ROOM or self._waiting >= MAX_IN_ALL:
            raise BusyError(
                f"the message was not accepted: {len(queue)} are waiting in its room, and "
                f"{self._waiting} in all",
                remedy="Send it again later.",
            )

    def _leave(self, key: tuple[str, str], ticket: _Ticket) -> None:
        queue = self._queues[key]
        queue.remove(ticket)
        if queue:
            queue[0].called.set()
        else:
            del self._queues[key]
        self._waiting -= 1
        if not self._waiting:
            self._emptied.set()
