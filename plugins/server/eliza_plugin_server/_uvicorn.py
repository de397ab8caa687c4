"""uvicorn, in a process that is not its own."""

import asyncio
import socket
from collections.abc import Generator
from contextlib import contextmanager

import anyio
import uvicorn
from starlette.types import ASGIApp

_GRACE_SECONDS = 1.0


class GuestServer(uvicorn.Server):
    """Leaves signals and logging alone. To end it, cancel `serve` and call `close`."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                log_config=None,
                lifespan="off",
                ws="none",
                workers=1,
                proxy_headers=False,
                server_header=False,
            )
        )

    @contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        with anyio.CancelScope(shield=True):  # Half started, it could not be shut down.
            await super().startup(sockets)

    async def close(self) -> None:
        """Give open responses a moment, then hang up on the clients that have stalled."""
        if not self.started:
            return
        with anyio.move_on_after(_GRACE_SECONDS):
            await self.shutdown()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        if requests := self.server_state.tasks:
            await asyncio.wait(requests, timeout=_GRACE_SECONDS)
