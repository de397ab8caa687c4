"""Tasks that belong to the runtime, not to whoever started them."""

from collections.abc import Awaitable, Callable
from logging import Logger
from typing import Any, Generic, TypeVar

import anyio

from .loop import detach

T = TypeVar("T")

_CLEAN_UP_SECONDS = 0.5


class Task(Generic[T]):
    """A running coroutine. When `done` is set it has a `value` or an `error`, or was cancelled."""

    value: T

    def __init__(self, job: Callable[[], Awaitable[T]], owner: set["Task[Any]"]) -> None:
        self.done = anyio.Event()
        self.error: BaseException | None = None
        self.returned = False
        self._job = job
        self._owner = owner
        self._scope = anyio.CancelScope()
        owner.add(self)
        self._native = detach(self._run)

    async def _run(self) -> None:
        try:
            with self._scope:
                self.value = await self._job()
                self.returned = True
        except BaseException as error:  # noqa: BLE001 - handed to whoever waits
            self.error = error
        finally:
            self._owner.discard(self)
            self.done.set()

    def cancel(self) -> None:
        self._scope.cancel()


async def abandon(*tasks: Task[Any]) -> None:
    """Cancel `tasks` and give them a moment to clean up. Any that will not end is left behind."""
    running = [task for task in tasks if not task.done.is_set()]
    if not running:
        return
    for task in running:
        task.cancel()
    with anyio.move_on_after(_CLEAN_UP_SECONDS, shield=True):
        for task in running:
            await task.done.wait()


class Tasks:
    """The owner of a set of tasks."""

    def __init__(self, logger: Logger) -> None:
        self._logger = logger
        self._running: set[Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, job: Callable[[], Awaitable[T]]) -> Task[T]:
        """Start a task whose outcome the caller will collect."""
        return Task(job, self._running)

    def start_unwatched(self, job: Callable[[], Awaitable[object]]) -> Task[None]:
        """Start a task that nobody waits for. Its failure is logged."""

        async def logged() -> None:
            try:
                await job()
            except Exception:
                self._logger.exception("a background task of the runtime failed")

        return self.start(logged)

    async def wait(self) -> None:
        """Return when no task is running."""
        while self._running:
            await next(iter(self._running)).done.wait()

    async def close(self) -> None:
        await abandon(*self._running)
