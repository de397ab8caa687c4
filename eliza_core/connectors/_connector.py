"""The base class of a chat connector: it runs the inbox, the outbox and the connection."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from typing import TypeVar

import anyio
import anyio.to_thread

from .._contracts.errors import (
    ConfigError,
    LockedError,
    PermanentError,
    StorageError,
    describe,
    first_error,
)
from .._contracts.messages import Message
from .._contracts.runtime import Runtime
from .._contracts.storage import Storage, send_queue
from .._runtime.calls.tasks import backoff
from ._access import Access, AccessLevel
from ._audience import Audience, PublicDialect
from ._dialect import Dialect
from ._errors import RetryLaterError
from ._faults import Caught, Failures
from ._inbox import Inbox
from ._outbox import Outbox
from ._queues import WorkQueue
from ._rights import Rights, Senders
from ._values import Incoming

T = TypeVar("T")

_LOGIN_SECONDS = 30.0
_STEADY_SECONDS = 10.0
"""A connection that has lasted this long counts as working."""
_MAX_HANG_SECONDS = 120.0
"""A connection that fails sooner may never have worked, and only have waited for a timeout."""
_HANDOVER_SECONDS = 2.0
"""Time for a process that has lost the account in an outage to record its last sends."""


class Connector(Dialect):
    """A chat service's protocol: write `login`, `receive` and `send`; the kit does the rest.

    `service_type` is the plugin's id, the `source` of its messages and the prefix of its access
    settings. From any of the three methods, `PermanentError` stops the connector and becomes the
    reason in its report; anything else is retried with backoff, or after a `RetryLaterError`'s
    own wait.
    """

    listens = True

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        if runtime.storage is None:
            raise PermanentError(
                "a connector needs storage for its inbox", remedy="Take sql out of plugins.deny."
            )
        self.__storage: Storage = runtime.storage
        self._eliza_logged_in = anyio.Event()  # Prefixed, to keep clear of a subclass's names.
        self._eliza_had_genuine_call = False
        self.__takes_over = False
        self.__failed_after = 0.0
        self.__failures = Failures(runtime)
        self.__senders = Senders(self.__storage, self.service_type)
        self.__access: Access
        self.__inbox: Inbox
        self.__outbox: Outbox

    async def accept(self, incoming: Incoming) -> None:
        """Take a message. When this returns it is stored, or refused, and can be acknowledged.

        It waits up to 15 seconds for a storage that is away, and then raises `StorageError`.
        """
        await self.__wait_for_login()
        await self.__inbox.put(incoming)

    def would_hear(self, incoming: Incoming) -> bool:
        """Say whether the access rules admit this sender there, with a mention if one is needed.

        Nobody is told. Needs the login.
        """
        return self.__access.level(incoming) in (AccessLevel.OWNER, AccessLevel.GUEST)

    async def _eliza_rights(self, message: Message) -> Rights:
        if not self._eliza_logged_in.is_set():
            raise RetryLaterError(f"{self.service_type} has not logged in yet")
        level = self.__access.level(await self.__senders.incoming(message))
        if level is AccessLevel.OWNER:
            return "owner"
        return "guest" if level is AccessLevel.GUEST else None

    async def post(self, room: str, text: str) -> None:
        """Send `text` unprompted. When this returns it is stored, and will be delivered.

        Unlike what is given to `runtime.send`, it does not join the room's history.
        """
        await self.__wait_for_login()
        await self.__outbox.put(os.urandom(16).hex(), room, text)

    async def load_state(self, key: str) -> str | None:
        """Read something kept for this account, such as the point to resume from."""
        return await self.__storage.get_value(self.service_type, f"{self.account}/{key}")

    async def save_state(self, key: str, value: str | None) -> None:
        """Keep something for this account, or with None drop it."""
        await self.__storage.set_value(self.service_type, f"{self.account}/{key}", value)

    async def run(self) -> None:
        if not self._eliza_logged_in.is_set():
            for module in self.slow_imports:
                await anyio.to_thread.run_sync(import_module, module)
            plugin = self.runtime.plugins.get(self.service_type)
            declared = plugin.settings if plugin else ()
            access = self.__access = Access(
                self.runtime.get_setting, self.service_type, self.normalize_id, declared
            )
            for warning in access.warnings(self.is_id, self.id_help):
                self.runtime.set_warning(warning.problem, str(warning).strip())
            audience = Audience(self, self.__storage)
            self.account = await self.__keep_trying(self.__login)
            unprompted = WorkQueue(self.__storage, send_queue(self.service_type), self.__failures)
            outbox, inbox = self.__queue("outbox"), self.__queue("inbox")
            self.__outbox = Outbox(self, outbox, unprompted, audience, self.__failures)
            self.__inbox = Inbox(
                self, inbox, self.__outbox, access, self.__senders, audience, self.__failures
            )
            self._eliza_logged_in.set()
        try:
            async with self.__sole_poller(), anyio.create_task_group() as group:
                group.start_soon(self.__inbox.work)
                group.start_soon(self.__outbox.work)
                await self.__keep_trying(self.__receive)
        except* StorageError as errors:
            await self.__wait_for_storage(first_error(errors))
            raise

    async def __wait_for_storage(self, error: BaseException) -> None:
        self.__takes_over = True
        self.runtime.set_warning("standby", None)
        self.runtime.set_warning("storage", f"waiting for the storage: {describe(error)}")
        await self.__outbox.catch_up()
        await self.__inbox.catch_up()
        self.runtime.set_warning("storage", None)

    def __queue(self, name: str) -> WorkQueue:
        return WorkQueue(
            self.__storage, f"{self.service_type}/{self.account}/{name}", self.__failures
        )

    async def __login(self) -> str:
        with anyio.fail_after(_LOGIN_SECONDS):
            return await self.login()

    async def __receive(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self.__clear_warning_when_steady)
            await self.receive()
            group.cancel_scope.cancel()
        raise RetryLaterError("the service closed the connection")

    async def __clear_warning_when_steady(self) -> None:
        hung_for = self.__failed_after if self.__failed_after < _MAX_HANG_SECONDS else 0
        await anyio.sleep(hung_for + _STEADY_SECONDS)
        self.runtime.set_warning("connection", None)

    async def __keep_trying(self, step: Callable[[], Awaitable[T]]) -> T:
        failures = 0
        while True:
            began = anyio.current_time()
            with Caught() as caught:
                result = await step()
            if (error := caught.error) is None:
                self.runtime.set_warning("connection", None)
                return result
            if isinstance(error, PermanentError | ConfigError):
                raise error from None
            self.__failed_after = anyio.current_time() - began
            failures = 1 if self.__failed_after > _STEADY_SECONDS else failures + 1
            text = f"reconnecting after: {describe(error)}. {getattr(error, 'remedy', '')}"
            self.runtime.set_warning("connection", text.strip())
            asked = error.wait if isinstance(error, RetryLaterError) else None
            await anyio.sleep(max(asked or 0, backoff(failures, first=0.25, longest=60)))

    @asynccontextmanager
    async def __sole_poller(self) -> AsyncIterator[None]:
        name = f"connector/{self.service_type}/{self.account}"
        async with AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(self.__storage.lock(name, wait=False))
            except LockedError:
                self.runtime.set_warning(
                    "standby",
                    "another process serves this account; this one takes over if it ends.",
                )
                await stack.enter_async_context(self.__storage.lock(name))
                self.runtime.set_warning("standby", None)
                self.__takes_over = True
            if self.__takes_over:
                await anyio.sleep(_HANDOVER_SECONDS)
            yield

    async def __wait_for_login(self) -> None:
        with anyio.move_on_after(_LOGIN_SECONDS):
            await self._eliza_logged_in.wait()
            return
        raise RetryLaterError(
            f"{self.service_type} has not been able to log in", remedy="Try again later."
        )


class PublicConnector(Connector, PublicDialect):
    """A connector whose replies anyone can read.

    Only answers are posted, each as one post. Errors, notices, approval questions and the output
    of built-in or failed commands go to the log. It obeys `public_settings`.
    """
