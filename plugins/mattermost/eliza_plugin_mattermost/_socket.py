"""The server's WebSocket, which announces each post once and wants no acknowledgement."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any

from httpx2.websockets import (
    AsyncWebSocketSession,
    WebSocketDisconnect,
    WebSocketInvalidTypeReceived,
    WebSocketNetworkError,
    WebSocketUpgradeError,
)

from eliza_core import Runtime
from eliza_core.connectors import JsonApi, RetryLaterError, dig

from ._posts import Post

_QUIET_SECONDS = 30
_MAX_EVENT_BYTES = 4 * 2**20


class _Socket:
    def __init__(self, runtime: Runtime, session: AsyncWebSocketSession) -> None:
        self._log = runtime.logger
        self._session = session
        self._numbers = count(1)

    async def wait_for_hello(self) -> None:
        while dig(await self._next_event(), str, "event") != "hello":
            pass

    async def next_post(self) -> Post:
        while True:
            match await self._next_event():
                case {"event": "posted", "data": {"post": str(encoded)} as data}:
                    return Post(
                        dig(self._parse(encoded), dict),
                        dig(data, str, "channel_type"),
                        dig(data, str, "sender_name").removeprefix("@"),
                    )
                # After its token is revoked, a socket stays open and only fails the pings.
                case {"status": "FAIL"}:
                    raise RetryLaterError("Mattermost no longer accepts the socket's session")

    async def _next_event(self) -> Any:
        try:
            with suppress(TimeoutError):
                return self._parse(await self._session.receive_text(_QUIET_SECONDS))
            await self._session.send_json({"seq": next(self._numbers), "action": "ping"})
            return self._parse(await self._session.receive_text(_QUIET_SECONDS))
        except TimeoutError:
            raise RetryLaterError("Mattermost did not answer a ping") from None
        except (WebSocketDisconnect, WebSocketInvalidTypeReceived, WebSocketNetworkError):
            raise RetryLaterError("the connection to Mattermost was lost") from None

    def _parse(self, text: str) -> Any:
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            self._log.warning("skipped an event that is not JSON")
            return None


@asynccontextmanager
async def open_socket(runtime: Runtime, api: JsonApi) -> AsyncIterator[_Socket]:
    """Yield a socket on which every later post will be announced."""
    try:
        async with runtime.http.websocket(
            api.url("websocket"),
            headers=api.headers,
            max_message_size_bytes=_MAX_EVENT_BYTES,
            keepalive_ping_interval_seconds=None,
            timeout=_QUIET_SECONDS,
        ) as session:
            socket = _Socket(runtime, session)
            await socket.wait_for_hello()
            yield socket
    except WebSocketUpgradeError as error:
        raise RetryLaterError(
            f"{api.root} answered HTTP {error.response.status_code}, not with a socket",
            remedy="If this lasts, let the proxy before Mattermost pass WebSocket upgrades.",
        ) from None
