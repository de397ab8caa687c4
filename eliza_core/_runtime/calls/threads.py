"""Worker threads for sync plugin code.

They are daemons, unlike anyio's, so one that is stuck cannot keep the process from exiting.
"""

import contextvars
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from queue import SimpleQueue
from typing import Any

import anyio

from ..._contracts.errors import PluginError
from .tasks import thread_safe_scheduler

_MAX_IDLE = 16
_MAX_BUSY = 32
_MAX_STUCK = 32

_in_worker = contextvars.ContextVar("eliza_in_worker", default=False)


class ThreadShare:
    """One plugin's use of the pool: the calls that never returned, and a limit for each kind."""

    def __init__(self) -> None:
        self.stuck = 0
        self.kinds: dict[str, anyio.Semaphore] = defaultdict(partial(anyio.Semaphore, _MAX_BUSY))


def in_worker() -> bool:
    """Whether the running code is sync plugin code, or a call that such code waits for."""
    return _in_worker.get()


class _Job:
    def __init__(self, owner: ThreadShare, function: Callable[[], object]) -> None:
        self.owner = owner
        self.function = function
        self.context = contextvars.copy_context()
        self.call_soon = thread_safe_scheduler()
        self.done = anyio.Event()
        self.value: object = None
        self.error: BaseException | None = None
        self.abandoned = False


class _Worker(threading.Thread):
    def __init__(self, on_done: Callable[["_Worker", _Job], None]) -> None:
        super().__init__(name="eliza-plugin", daemon=True)
        self.inbox: SimpleQueue[_Job | None] = SimpleQueue()
        self._on_done = on_done
        self.start()

    def run(self) -> None:
        while job := self.inbox.get():
            job.context.run(_in_worker.set, True)
            try:
                job.value = job.context.run(job.function)
            except BaseException as error:  # noqa: BLE001 - raised again in the caller
                job.error = error
            try:
                job.call_soon(self._on_done, self, job)
            except RuntimeError:
                return  # The event loop has ended.
            del job  # An idle thread should not keep a turn's data alive.


class Workers:
    """A pool that grows on demand. Its bookkeeping happens on the event loop alone."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._own_share = ThreadShare()
        self._closed = False

    async def run_in_turn(
        self,
        owner: ThreadShare,
        kind: str,
        function: Callable[[], object],
        waiting: Callable[[], AbstractContextManager[None]],
    ) -> Any:
        """Like `run`, but first wait, inside `waiting()`, if `owner` has its share of threads.

        Each `kind` of call has a share, so slow actions do not hold up every turn's providers.
        """
        if _in_worker.get():  # Its caller holds a thread, so waiting for another could deadlock.
            return await self.run(function, owner)
        share = owner.kinds[kind]
        try:
            share.acquire_nowait()
        except anyio.WouldBlock:
            with waiting():
                await share.acquire()
        try:
            return await self.run(function, owner)
        finally:
            share.release()

    async def run(self, function: Callable[[], object], owner: ThreadShare | None = None) -> Any:
        """Call `function` in a thread. If cancelled, leave it running and count it as stuck."""
        owner = owner or self._own_share
        if owner.stuck >= _MAX_STUCK:
            raise PluginError(f"{_MAX_STUCK} earlier calls into this plugin have never returned")
        job = _Job(owner, function)
        worker = self._idle.pop() if self._idle else _Worker(self._finish)
        worker.inbox.put(job)
        try:
            await job.done.wait()
        finally:
            if not job.done.is_set():
                job.abandoned = True
                owner.stuck += 1
        if job.error is not None:
            raise job.error
        return job.value

    def _finish(self, worker: _Worker, job: _Job) -> None:
        if job.abandoned:
            job.owner.stuck -= 1
        if self._closed or len(self._idle) >= _MAX_IDLE:
            worker.inbox.put(None)
        else:
            self._idle.append(worker)
        job.done.set()

    def close(self) -> None:
        self._closed = True
        while self._idle:
            worker = self._idle.pop()
            worker.inbox.put(None)
            worker.join()
