"""One connection to a server, from the handshake to its loss. Importing this imports the SDK."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, Literal, TypeVar

import anyio
import httpx2
from mcp import Client, types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from eliza_core import ActionError, ElizaError, StorageError

from ._http import has_logged_in, http_client, oauth
from ._plugin import Connection
from ._stdio import MAX_MESSAGE_BYTES, Program
from ._tools import Tools

T = TypeVar("T")

_Mode = Literal["newest", "handshake", "sse"]
"""The newest protocol is found by a probe, which kills some old servers and hangs others."""

_STDERR_SHOWN = 1500
_ANSWER_SECONDS = 30.0
_RELISTEN_SECONDS = 5.0
_REFRESH_PAUSE_SECONDS = 0.2

# They print tracebacks for faults that reach us as exceptions anyway.
for _name in ("mcp.client", "mcp.shared", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class SessionLostError(ActionError):
    """The server refused a request because it has lost the session, so nothing ran."""


def _unknown_outcome(problem: str) -> ActionError:
    return ActionError(
        f"{problem}, and the call may or may not have run", remedy="Check before trying it again."
    )


async def _answer(
    request: types.JSONRPCRequest, send: Callable[[SessionMessage], Awaitable[None]]
) -> None:
    """Answer a ping, and refuse the rest. The SDK would keep a task for each unread answer."""
    answer: types.JSONRPCMessage = types.JSONRPCResponse(jsonrpc="2.0", id=request.id, result={})
    if request.method != "ping":
        error = types.ErrorData(code=types.METHOD_NOT_FOUND, message="Method not found")
        answer = types.JSONRPCError(jsonrpc="2.0", id=request.id, error=error)
    with anyio.move_on_after(_ANSWER_SECONDS):
        return await send(SessionMessage(answer))
    raise ElizaError("the server sends requests, and does not read the answers")


class Session:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._runtime = connection.runtime
        self._server = connection.server
        self._tools = Tools(connection)
        self._client: Client | None = None
        self._program: Program | None = None
        self._lost = anyio.Event()
        self._stale = anyio.Event()

    @property
    def is_open(self) -> bool:
        return self._client is not None and not self._lost.is_set()

    async def run(self, *, on_open: Callable[[], None]) -> ElizaError:
        """Connect, keep the actions current until the connection is lost, and return why it is."""
        faults, remembered = [], None
        with suppress(StorageError):  # It is only a cache.
            remembered = await self._runtime.store.get("way")
        for mode in sorted(self._modes(), key=lambda mode: mode != remembered):
            try:
                await self._serve(mode, on_open)
            except Exception as error:  # noqa: BLE001 - the server is another's program
                faults.append(self.explain(error))
            else:
                faults.append(self.explain(ElizaError("the connection was lost")))
            finally:
                self._lost.set()
            if self._client:
                return faults[-1]
        return faults[0]

    async def call(self, request: Callable[[Client], Awaitable[T]]) -> T:
        """Raises `ActionError`."""
        assert self._client
        name = self._connection.entry.name
        try:
            return await request(self._client)
        except SessionNotFoundError as error:
            self._lost.set()
            raise SessionLostError(f"{name} has lost the session, so nothing ran") from error
        except ConnectionClosedError as error:
            raise _unknown_outcome(
                f"the connection to {name} broke ({self._cause(error)})"
            ) from error
        except ValidationError as error:
            raise _unknown_outcome(f"the answer of {name} is malformed") from error
        except (MCPError, OAuthError) as error:
            raise ActionError(f"{name}: {self._cause(error)}") from error

    def explain(self, error: BaseException) -> ElizaError:
        """Put a fault into words, with what the server's process had to say."""
        cause, program = self._cause(error), self._program
        problem = cause.problem
        if program and program.status:
            problem = f"the server ended with status {program.status} ({problem})"
        if program and (text := program.stderr.decode(errors="replace").strip()):
            problem += f". Its stderr ends with:\n{self._runtime.mask(text)[-_STDERR_SHOWN:]}"
        remedy = f"Check the server {self._connection.entry.name}. It is tried again by itself."
        return ElizaError(problem, remedy=cause.remedy or remedy)

    def _cause(self, error: BaseException) -> ElizaError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, AuthorizationRequiredError):
            return self._refusal()
        if isinstance(error, ElizaError):
            return error
        if isinstance(error, ConnectionClosedError) and error.__cause__:
            return self._cause(error.__cause__)
        return ElizaError(str(error) or type(error).__name__)

    def _refusal(self) -> ElizaError:
        login = f"run `eliza mcp login {self._connection.entry.name}`."
        if self._server.headers:
            remedy = f"Check its headers, or {login}"
            return ElizaError("the server refused the credentials", remedy=remedy)
        return ElizaError("the server needs a login", remedy=f"To log in, {login}")

    def _modes(self) -> list[_Mode]:
        if self._server.command:
            return ["newest", "handshake"]
        return ["sse"] if self._server.type == "sse" else ["newest", "handshake", "sse"]

    async def _serve(self, mode: _Mode, on_open: Callable[[], None]) -> None:
        self._lost, seconds = anyio.Event(), self._server.connection_timeout_ms / 1000
        client = Client(
            self._watched(mode),
            mode="auto" if mode == "newest" else "legacy",
            message_handler=self._on_message,
            middleware=[self._tools.drop_malformed],
            validate_tool_results=False,  # The call has run by then, and its result still counts.
        )
        with anyio.move_on_after(seconds) as connecting:
            async with client, anyio.create_task_group() as tasks:
                await self._tools.refresh(client)
                connecting.deadline = float("inf")
                used_handshake = mode == "newest" and client.session.initialize_result
                with suppress(StorageError):
                    await self._runtime.store.set("way", "handshake" if used_handshake else mode)
                self._client = client
                on_open()
                tasks.start_soon(self._listen, client)
                tasks.start_soon(self._refresh_when_stale, client)
                await self._lost.wait()
                tasks.cancel_scope.cancel()
        if connecting.cancel_called:
            raise ElizaError(
                f"the server did not answer within {seconds:g} s",
                remedy="If it is that slow to start, raise its connectionTimeoutMs.",
            )

    @asynccontextmanager
    async def _watched(self, mode: _Mode) -> AsyncIterator[Any]:
        """The transport, relayed so that we notice its end. The SDK tells only a caller."""
        transport = self._stdio() if self._server.command else self._http(mode)
        sink, relayed = anyio.create_memory_object_stream[Any]()

        async def relay(incoming: Any, outgoing: Any) -> None:
            with sink, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for each in incoming:
                    if isinstance(request := getattr(each, "message", None), types.JSONRPCRequest):
                        await _answer(request, outgoing.send)
                    else:
                        await sink.send(each)
            self._lost.set()

        with sink, relayed:
            async with transport as (incoming, outgoing), anyio.create_task_group() as tasks:
                tasks.start_soon(relay, incoming, outgoing)
                yield relayed, outgoing
                tasks.cancel_scope.cancel()

    def _stdio(self) -> AbstractAsyncContextManager[Any]:
        server, connection = self._server, self._connection
        env = connection.entry.inherited_env() | connection.secrets.env()
        self._program = Program([server.command, *map(str, server.args)], env=env, cwd=server.cwd)
        return self._program.run()

    @asynccontextmanager
    async def _http(self, mode: _Mode) -> AsyncIterator[Any]:
        runtime, url, secrets = self._runtime, self._server.url, self._connection.secrets
        headers = httpx2.Headers(secrets.headers())
        uses_oauth = "Authorization" not in headers and await has_logged_in(runtime)

        async def inspect(response: httpx2.Response) -> None:
            status, request = response.status_code, response.request
            if status == 401 and not uses_oauth:
                raise self._refusal()
            # Many servers answer a session that they have lost with 400 in place of 404.
            if status == 400 and request.method == "POST" and MCP_SESSION_ID in request.headers:
                self._lost.set()

        http = http_client(
            runtime,
            rewrite_auth=secrets.header if uses_oauth else None,
            headers=headers,
            auth=await oauth(runtime, self._server) if uses_oauth else None,
            event_hooks={"response": [inspect]},
        )
        if mode == "sse":
            transport = sse_client(
                url,
                httpx_client_factory=lambda *_, **__: http,
                max_sse_event_size=MAX_MESSAGE_BYTES,
            )
        else:
            transport = streamable_http_client(
                url,
                http_client=http,
                keep_open_on_network_error=True,
                max_sse_event_size=MAX_MESSAGE_BYTES,
            )
        async with transport as streams:
            yield streams

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stale.set()

    async def _listen(self, client: Client) -> None:
        """Ask for changes, which older servers send unasked."""
        while True:
            try:
                async with client.listen(tools_list_changed=True) as changes:
                    if not changes.honored.tools_list_changed:
                        return
                    self._stale.set()  # What changed before this moment is not replayed.
                    async for _ in changes:
                        self._stale.set()
            except (SubscriptionLost, ConnectionClosedError):
                self._stale.set()  # If the server is gone, the refresh ends the session.
            except (ListenNotSupportedError, MCPError):
                return
            await anyio.sleep(_RELISTEN_SECONDS)

    async def _refresh_when_stale(self, client: Client) -> None:
        while True:
            await self._stale.wait()
            self._stale = anyio.Event()
            with anyio.fail_after(self._server.connection_timeout_ms / 1000):
                await self._tools.refresh(client)
            await anyio.sleep(_REFRESH_PAUSE_SECONDS)
