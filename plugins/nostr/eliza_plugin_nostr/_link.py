"""One open WebSocket to a relay: subscriptions, publishing (NIP-01) and logging in (NIP-42)."""

import json
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import count
from typing import Any, TypeVar

import anyio
from httpx2.websockets import AsyncWebSocketSession, WebSocketInvalidTypeReceived

from eliza_core import ElizaError

from ._crypto import Identity, verify
from ._events import Event, ForgedError, Json, Kind

T = TypeVar("T")

MAX_EVENTS = 10_000
MAX_BACKLOG = 64 * 2**20
"""How many events, and how many characters of them, may wait in memory for each subscription."""
_MAX_FRAME = 128 * 2**10
"""A longer one is skipped unread. Ending the connection would only fetch it again."""
_ANSWER_SECONDS = 30.0
_AUTH_SECONDS = 5.0


class RefusedError(ElizaError):
    """A relay said no. `prefix` is the word before the colon, which NIP-01 fixes."""

    def __init__(self, reason: object) -> None:
        super().__init__(f"it answered {str(reason)[:200]!r}")
        self.prefix = str(reason).partition(":")[0]

    @property
    def is_final(self) -> bool:
        return self.prefix in ("auth-required", "blocked", "invalid", "mute", "pow", "restricted")


class _Frames:
    """What a relay has sent about one subscription or event, until it is read."""

    def __init__(self) -> None:
        self.sender, self.receiver = anyio.create_memory_object_stream[str](MAX_EVENTS)
        self.taken = 0
        """The characters read so far."""
        self._given = 0

    def put(self, text: str) -> None:
        """A full buffer ends the connection, and the next one fetches what was missed."""
        if self._given - self.taken > MAX_BACKLOG:
            raise anyio.WouldBlock
        self._given += len(text)
        self.sender.send_nowait(text)

    async def receive(self) -> Any:
        text = await self.receiver.receive()
        self.taken += len(text)
        return json.loads(text)


class Link:
    """Its methods work while `read` runs."""

    def __init__(
        self, socket: AsyncWebSocketSession, url: str, identity: Identity, logger: logging.Logger
    ) -> None:
        self._socket = socket
        self._url = url
        self._identity = identity
        self._logger = logger
        self._numbers = count()
        self._waiting: dict[str, _Frames] = {}
        self._auth_id: str | None = None
        self._auth_answered = anyio.Event()

    async def read(self) -> None:
        """Hand each frame to whoever waits for it, until the connection fails."""
        try:
            while True:
                with suppress(ValueError, RecursionError, WebSocketInvalidTypeReceived):
                    await self._dispatch(await self._socket.receive_text())
        finally:
            for waiter in self._waiting.values():
                waiter.sender.close()

    async def publish(self, event: Json) -> None:
        """Return once the relay has the event, whether from now or from before."""

        async def attempt() -> None:
            with self._frames_about(event["id"]) as frames, anyio.fail_after(_ANSWER_SECONDS):
                await self._socket.send_json(["EVENT", event])
                _, _, accepted, *reason = await frames.receive()
            refusal = RefusedError(reason[0] if reason else "")
            if accepted is not True and refusal.prefix != "duplicate":
                raise refusal

        await self._authorized(attempt)

    async def query(self, wanted: Json) -> list[Event]:
        """Return stored events: as many of the newest as the relay cares to send."""
        async with self.subscribe(wanted) as (stored, _):
            return stored

    @asynccontextmanager
    async def subscribe(self, wanted: Json) -> AsyncIterator[tuple[list[Event], _Frames]]:
        """Give the stored events, and the frames from which `next_event` reads new ones."""
        name = f"s{next(self._numbers)}"

        async def attempt() -> list[Event]:
            stored: list[Event] = []
            with anyio.fail_after(_ANSWER_SECONDS):
                await self._socket.send_json(["REQ", name, wanted])
                while len(stored) < MAX_EVENTS and (event := await self.next_event(frames)):
                    stored.append(event)
                    if frames.taken > MAX_BACKLOG:
                        break
            return stored

        with self._frames_about(name) as frames:
            yield await self._authorized(attempt), frames
        await self._socket.send_json(["CLOSE", name])

    async def next_event(self, frames: _Frames) -> Event | None:
        """Return the next genuine event, or None where the stored ones end."""
        while True:
            match await frames.receive():
                case ["EOSE", *_]:
                    return None
                case ["CLOSED", _, *reason]:
                    raise RefusedError(reason[0] if reason else "")
                case ["EVENT", _, raw]:
                    try:
                        return verify(raw)
                    except ForgedError as error:
                        self._logger.warning("skipped an event from %s: %s", self._url, error)

    async def _authorized(self, attempt: Callable[[], Awaitable[T]]) -> T:
        # Some relays withhold private messages without a word until the login is through.
        if self._auth_id:
            with anyio.move_on_after(_AUTH_SECONDS):
                await self._auth_answered.wait()
        try:
            return await attempt()
        except RefusedError as error:
            if error.prefix != "auth-required":
                raise
        with anyio.fail_after(_AUTH_SECONDS):
            await self._auth_answered.wait()
        return await attempt()

    async def _dispatch(self, frame: str) -> None:
        if len(frame) > _MAX_FRAME:
            self._logger.warning("skipped a frame of %d characters from %s", len(frame), self._url)
            return
        match json.loads(frame):
            case ["AUTH", str(challenge)]:
                tags = [["relay", self._url], ["challenge", challenge.encode().decode()]]
                event = self._identity.sign(Kind.AUTH, "", tags, int(time.time()))
                self._auth_id = event["id"]
                if self._auth_answered.is_set():
                    self._auth_answered = anyio.Event()
                await self._socket.send_json(["AUTH", event])
            case ["OK", str(about), accepted, *reason] if about == self._auth_id:
                if accepted is not True:
                    self._logger.warning("%s refused the login: %.200r", self._url, reason)
                self._auth_answered.set()
            case ["NOTICE", str(text)]:
                self._logger.info("%s says %r", self._url, text[:200])
            case ["EVENT" | "EOSE" | "CLOSED", str(about), *_] | ["OK", str(about), _, *_]:
                if waiter := self._waiting.get(about):
                    waiter.put(frame)

    @contextmanager
    def _frames_about(self, name: str) -> Iterator[_Frames]:
        frames = self._waiting[name] = _Frames()
        try:
            with frames.sender, frames.receiver:
                yield frames
        finally:
            self._waiting.pop(name, None)
