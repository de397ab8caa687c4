"""The long connection: events arrive in frames, which Feishu repeats until acknowledged."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import anyio
from httpx2.websockets import (
    AsyncWebSocketSession,
    WebSocketDisconnect,
    WebSocketInvalidTypeReceived,
    WebSocketNetworkError,
    WebSocketUpgradeError,
)

from eliza_core import Runtime
from eliza_core.connectors import MalformedError, RetryLaterError, dig, read_field

from ._frames import Frame
from ._messages import parse_json

_PING_SECONDS = 120
_ANSWER_SECONDS = 15
_MAX_FRAME_BYTES = 4 * 2**20
_MAX_WAITING_PARTS = 64


class _Socket:
    def __init__(self, runtime: Runtime, session: AsyncWebSocketSession, endpoint: object) -> None:
        self._log = runtime.logger
        self._session = session
        query = dict(parse_qsl(urlsplit(dig(endpoint, str, "URL")).query))
        self._ping = Frame.ping(int(query["service_id"]))
        self._interval = dig(endpoint, int, "ClientConfig", "PingInterval") or _PING_SECONDS
        self._parts: dict[str, dict[str, bytes]] = {}

    async def listen(self, take: Callable[[Any], Awaitable[None]]) -> None:
        """Give each event to `take`, in order, and then acknowledge it."""
        try:
            while True:
                await self._session.send_bytes(self._ping.encode())
                next_ping = anyio.current_time() + self._interval
                # A connection can look open and deliver nothing.
                if not await self._read(take, _ANSWER_SECONDS):
                    raise RetryLaterError("Feishu did not answer a ping")
                while (left := next_ping - anyio.current_time()) > 0:
                    await self._read(take, left)
        except (WebSocketDisconnect, WebSocketNetworkError):
            raise RetryLaterError("the connection to Feishu was lost") from None

    async def _read(self, take: Callable[[Any], Awaitable[None]], seconds: float) -> bool:
        """Handle one frame, and say whether one came in time."""
        try:
            frame = Frame.decode(await self._session.receive_bytes(seconds))
        except TimeoutError:
            return False
        except (MalformedError, WebSocketInvalidTypeReceived) as error:
            self._log.warning("skipped a malformed frame: %s", type(error).__name__)
            return True
        match frame.headers.get("type"):
            case "pong":
                asked = dig(parse_json(frame.payload), int, "PingInterval")
                self._interval = asked or self._interval
            case "event" if (payload := self._join(frame)) is not None:
                await take(parse_json(payload))
                await self._session.send_bytes(frame.acknowledgement().encode())
        return True

    def _join(self, frame: Frame) -> bytes | None:
        """Return the event that this frame completes."""
        if sum(map(len, self._parts.values())) >= _MAX_WAITING_PARTS:
            self._log.warning("dropped events whose other parts did not come")
            self._parts.clear()
        event = frame.headers.get("message_id", "")
        parts = self._parts.setdefault(event, {})
        parts[frame.headers.get("seq", "0")] = frame.payload
        if str(len(parts)) != frame.headers.get("sum", "1"):
            return None
        del self._parts[event]
        return b"".join(parts.get(str(number), b"") for number in range(len(parts)))


@asynccontextmanager
async def open_socket(runtime: Runtime, endpoint: object) -> AsyncIterator[_Socket]:
    try:
        async with runtime.http.websocket(
            read_field(endpoint, "URL", str),
            max_message_size_bytes=_MAX_FRAME_BYTES,
            keepalive_ping_interval_seconds=None,
            timeout=_ANSWER_SECONDS,
        ) as session:
            yield _Socket(runtime, session, endpoint)
    except WebSocketUpgradeError as error:
        said = error.response.headers.get("handshake-msg", f"HTTP {error.response.status_code}")
        raise RetryLaterError(
            f"Feishu refused the connection: {said}",
            remedy="If this lasts, stop other programs that use this app.",
        ) from None
