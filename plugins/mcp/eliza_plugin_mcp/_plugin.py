"""One server as a plugin: a service that keeps it connected. The SDK is not imported yet."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar, TypeVar, cast

import anyio
import anyio.to_thread

from eliza_core import ActionError, Candidate, ConfigError, ElizaError, Plugin, Service, Wish

from ._config import Entry, Server
from ._secrets import Secrets

if TYPE_CHECKING:
    from mcp import Client

    from ._session import Session

T = TypeVar("T")

_FIRST_RETRY_SECONDS = 0.25
_LONGEST_RETRY_SECONDS = 60.0
_HEALTHY_SECONDS = 60.0
_RECONNECT_SECONDS = 20.0


class _WrongEntryError(ConfigError):
    """Offered in place of a plugin, which is then `needs-config`."""

    def __init__(self, entry: Entry, fault: ConfigError) -> None:
        super().__init__(fault.problem, remedy=fault.remedy)
        self.entry = entry


def plugin_for(entry: Entry) -> Plugin | ConfigError:
    try:
        service = type("Connection", (Connection,), {"entry": entry, "server": entry.read()})
    except ConfigError as fault:
        return _WrongEntryError(entry, fault)
    return Plugin(name=entry.id, description=f"The MCP server {entry.name}.", services=[service])


def entry_of(candidate: Candidate) -> Entry:
    if isinstance(candidate.plugin, _WrongEntryError):
        return candidate.plugin.entry
    return cast("type[Connection]", cast(Plugin, candidate.plugin).services[0]).entry


def wish_for(candidate: Candidate) -> Wish:
    entry = entry_of(candidate)
    if entry.is_enabled:
        return Wish(id=entry.id, reason=f"it is an MCP server in {entry.source}")
    return Wish(
        id=entry.id,
        wanted=False,
        reason=f"it is switched off in {entry.source}",
        remedy='Remove "disabled" or "enabled" from its block.',
    )


class Connection(Service):
    """Connects in the background, and again after each loss. One task owns every session."""

    service_type = "mcp"
    entry: ClassVar[Entry]
    server: ClassVar[Server]

    async def start(self) -> None:
        self.secrets = Secrets(self.runtime, self.server)
        self.secrets.register()
        self._session: Session | None = None
        self._fault: ElizaError | None = None
        self._is_awaited = False
        self._changed = anyio.Event()
        self._stack = AsyncExitStack()
        tasks = await self._stack.enter_async_context(anyio.create_task_group())
        self._stack.callback(tasks.cancel_scope.cancel)
        tasks.start_soon(self._stay_connected)

    async def wait_ready(self) -> None:
        self._is_awaited = True
        try:
            while not self._open_session():
                if self._fault:
                    raise self._fault
                await self._changed.wait()
        except anyio.get_cancelled_exc_class():
            if self._session:  # The runtime knows only that its deadline has passed.
                self._warn(self._session.explain(ElizaError("the server has not answered yet")))
            raise
        self._is_awaited = False

    async def stop(self) -> None:
        await self._stack.aclose()

    async def call(self, request: Callable[[Client], Awaitable[T]]) -> T:
        """Send a request. It is sent again only if the server refused it for a lost session."""
        from ._session import SessionLostError

        try:
            return await (await self._connected()).call(request)
        except SessionLostError:
            return await (await self._connected()).call(request)

    async def _connected(self) -> Session:
        with anyio.move_on_after(_RECONNECT_SECONDS):
            while not (session := self._open_session()):
                await self._changed.wait()
            return session
        raise ActionError(f"{self.entry.name} is not connected, so nothing ran: {self._fault}")

    def _open_session(self) -> Session | None:
        return self._session if self._session and self._session.is_open else None

    async def _stay_connected(self) -> None:
        # The SDK takes a second to import, which would hold up every room.
        await anyio.to_thread.run_sync(
            import_module, "._session", __package__, abandon_on_cancel=True
        )
        from ._session import Session

        delay = _FIRST_RETRY_SECONDS
        while True:
            self._session, began = Session(self), anyio.current_time()
            self._report(await self._session.run(on_open=lambda: self._report(None)))
            if anyio.current_time() - began > _HEALTHY_SECONDS:
                delay = _FIRST_RETRY_SECONDS
            await anyio.sleep(delay)
            delay = min(delay * 2, _LONGEST_RETRY_SECONDS)

    def _report(self, fault: ElizaError | None) -> None:
        self._fault = fault
        if not self._is_awaited:  # Otherwise the plugin's report gives the error.
            self._warn(fault)
        self._changed.set()
        self._changed = anyio.Event()

    def _warn(self, fault: ElizaError | None) -> None:
        self.runtime.set_warning("connection", str(fault) if fault else None)
