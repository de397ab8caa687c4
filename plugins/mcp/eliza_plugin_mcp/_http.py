"""HTTP clients for the SDK that send through `runtime.http`, and OAuth with the runtime's store."""

import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, aclosing
from functools import partial
from typing import Any

import anyio
import httpx2
from mcp.client.oauth import (
    AuthorizationHandler,
    OAuthApp,
    RegisteredClient,
    ServerSettings,
    StoreKey,
    UserAuth,
)

from eliza_core import Runtime

from ._config import Server
from ._stdio import MAX_MESSAGE_BYTES, TOO_LARGE

_PREFIX = "oauth/"


def http_client(
    runtime: Runtime, *, rewrite_auth: Callable[[str, str], str] | None = None, **options: Any
) -> httpx2.AsyncClient:
    """Return a client with headers and auth of its own. `rewrite_auth` maps `Authorization`."""
    client = httpx2.AsyncClient(
        transport=_ThroughRuntime(runtime, rewrite_auth),
        trust_env=False,
        timeout=httpx2.Timeout(30, read=None),  # Streams idle, and calls have their own deadline.
        **options,
    )
    if "User-Agent" not in httpx2.Headers(options.get("headers")):
        client.headers["User-Agent"] = runtime.http.headers["User-Agent"]
    return client


class _ThroughRuntime(httpx2.AsyncBaseTransport):
    def __init__(self, runtime: Runtime, rewrite_auth: Callable[[str, str], str] | None) -> None:
        self._runtime = runtime
        self._rewrite_auth = rewrite_auth

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if self._rewrite_auth and (value := request.headers.get("Authorization")):
            request.headers["Authorization"] = self._rewrite_auth("Authorization", value)
        response = await self._runtime.http.send(request, stream=True)
        kind = response.headers.get("Content-Type", "").lower()
        if response.is_success and kind.startswith("text/event-stream"):
            return response  # The SDK limits each event.
        headers = response.headers.copy()
        for name in ("Content-Encoding", "Content-Length"):
            headers.pop(name, None)
        return httpx2.Response(response.status_code, headers=headers, stream=_Limited(response))


class _Limited(httpx2.AsyncByteStream):
    """The decompressed body of a response that the SDK reads whole."""

    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async with aclosing(self._response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                if (size := size + len(chunk)) > MAX_MESSAGE_BYTES:
                    raise httpx2.ReadError(TOO_LARGE)
                yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()


async def has_logged_in(runtime: Runtime) -> bool:
    return bool(await runtime.store.items(_PREFIX))


async def oauth(
    runtime: Runtime, server: Server, handler: AuthorizationHandler | None = None
) -> UserAuth:
    """Return what sends and refreshes the stored tokens. Only with a `handler` can it log in."""
    given, client = server.oauth, None

    def auth_with(client: RegisteredClient | None) -> UserAuth:
        settings = ServerSettings(
            client=client,
            scopes=given.scopes,
            redirect_uri=given.redirect_uri,
            allow_fixed_redirect_uri=bool(given.redirect_uri),
        )
        app = OAuthApp(
            "Eliza",
            store=_TokenStore(runtime),
            authorization_handler=handler,
            server_settings={server.url: settings},
            http_client_factory=partial(http_client, runtime),
        )
        return app.auth(server.url, user_id="owner")

    if given.client_id:
        # The login settles who gets the client's secret. A server cannot name another later.
        if handler:
            found = await auth_with(None).discover()
            await runtime.store.set("issuer", found.authorization_server.issuer)
        if issuer := await runtime.store.get("issuer"):
            client = RegisteredClient(
                issuer=issuer, client_id=given.client_id, client_secret=given.client_secret
            )
    return auth_with(client)


class _TokenStore:
    """The SDK claims a refresh with `compare_and_set`, so one process at a time makes it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._own_lock = anyio.Lock()

    async def get(self, key: StoreKey, /) -> str | None:
        kept = await self._runtime.store.get(f"{_PREFIX}{key}")
        return kept["value"] if kept and time.time() < (kept["until"] or math.inf) else None

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        store = self._runtime.store
        async with self._lock():
            if await self.get(key) != (expected and self._real(expected)):
                return False
            if value is None:
                await store.delete(f"{_PREFIX}{key}")
            else:
                until = None if ttl is None else time.time() + ttl
                await store.set(f"{_PREFIX}{key}", {"value": self._real(value), "until": until})
            return True

    def _lock(self) -> AbstractAsyncContextManager[None]:
        storage = self._runtime.storage
        return storage.lock(f"{self._runtime.plugin_id}/oauth") if storage else self._own_lock

    def _real(self, value: str) -> str:
        """The sandbox swaps a token that comes back unchanged, and its stand-in lasts one run."""
        return self._runtime.reveal(value, reason="storing OAuth tokens")
