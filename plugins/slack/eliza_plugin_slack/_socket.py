"""Socket Mode: events arrive in envelopes, which Slack repeats until they are acknowledged."""

import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
from slack_sdk.socket_mode.response import SocketModeResponse
from slack_sdk.socket_mode.websockets import SocketModeClient
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from eliza_core import PermanentError
from eliza_core.connectors import RetryLaterError

from ._api import Api

_CLOSE_SECONDS = 1
"""Slack may leave the TCP connection open after the closing handshake."""


class Socket(SocketModeClient):
    """The SDK's client, less its two loops.

    Its reader handles envelopes concurrently, which would reorder a room, and both it and the
    reconnect loop only log their errors, which would hide a revoked token.
    """

    def __init__(self, api: Api, log: logging.Logger, take: Callable[[Any], Awaitable[None]]):
        # The token stays with `api`. The SDK's log has a name of its own, to be silenced by.
        super().__init__(app_token="", logger=log.getChild("sdk"), auto_reconnect_enabled=False)
        self._api = api
        self._log = log
        self._take = take

    async def issue_new_wss_url(self) -> str:
        return str((await self._api.require("apps.connections.open")).body["url"])

    async def receive_messages(self) -> None:
        """Leave the reading to `listen`."""

    async def listen(self) -> None:
        """Hand each event to `take`, in order, until the connection is lost or this fails."""
        try:
            await self._open()
            session = None
            while session is not self.current_session:
                session = self.current_session
                assert session is not None
                await self._read(session)
        finally:
            with anyio.CancelScope(shield=True):
                await self.close()  # type: ignore[no-untyped-call]

    async def _open(self) -> None:
        """Connect with a fresh address, and only then close the connection before."""
        await self.connect_to_new_endpoint(force=True)
        assert self.current_session is not None
        self.current_session.close_timeout = _CLOSE_SECONDS

    async def _read(self, session: ClientConnection) -> None:
        # A connection that was replaced still yields what it had received.
        with suppress(ConnectionClosed):
            async for frame in session:
                match _parse(frame):
                    case {"type": "hello"}:
                        self._log.info("connected")
                    case {"type": "disconnect"} as notice:
                        if session is self.current_session:
                            await self._refresh(notice.get("reason"))
                    case {"envelope_id": str(id_)} as envelope:
                        await self._take(envelope.get("payload"))
                        await self.send_socket_mode_response(SocketModeResponse(id_))
                    case _:
                        self._log.warning("skipped a frame that is no envelope")

    async def _refresh(self, reason: object) -> None:
        if reason == "link_disabled":
            raise PermanentError(
                "Socket Mode has been switched off for this app",
                remedy="Switch it on at the app's page Socket Mode, and restart.",
            )
        if reason not in ("warning", "refresh_requested"):
            raise RetryLaterError(f"Slack ended the connection: {reason}")
        await self._open()


def _parse(frame: str | bytes) -> Any:
    try:
        return json.loads(frame)
    except (ValueError, RecursionError):
        return None
