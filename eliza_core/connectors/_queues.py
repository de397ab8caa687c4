"""Working through a durable queue: each room in order, and all rooms at once."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TypeVar

import anyio

from .._contracts.errors import BusyError, PermanentError, StorageError
from .._contracts.storage import Job, Storage
from ._faults import Caught, Failures

T = TypeVar("T")

_MAX_AT_ONCE = 1_000
_POLL_SECONDS = 0.5
"""Another process may have put a job, and cannot wake us."""
_RETRY_SECONDS = 0.2
_OUTAGE_SECONDS = 15.0
"""Less than the deadline for a service to stop, which has to wait for this."""


async def _retry_forever(step: Callable[[], Awaitable[T]]) -> T:
    while True:
        with suppress(StorageError):
            return await step()
        await anyio.sleep(_RETRY_SECONDS)


class WorkQueue:
    def __init__(self, storage: Storage, name: str, failures: Failures) -> None:
        self._storage = storage
        self._failures = failures
        self._name = name
        self._changed = anyio.Event()
        self._retry_lock = anyio.Lock()
        self._draining = anyio.Lock(fast_acquire=True)
        self._unrecorded: dict[str, Job] = {}

    async def put(self, id_: str, *, room: str, payload: str) -> bool:
        """Store a job. Say False if the queue has seen its id before."""
        is_new = await self._storage.put_job(self._name, Job(id=id_, group=room, payload=payload))
        self._changed.set()
        return is_new

    async def put_with_retry(self, id_: str, *, room: str, payload: str) -> bool:
        """Like `put`, but wait out a short outage of the storage. Those that wait keep order."""
        put = partial(self.put, id_, room=room, payload=payload)
        # Shielded, because an outage also takes the lock under which the caller may be running.
        with anyio.move_on_after(_OUTAGE_SECONDS, shield=True):
            if not self._retry_lock.locked():
                with suppress(StorageError):
                    return await put()
            async with self._retry_lock:
                return await _retry_forever(put)
        raise StorageError(
            f"the message was not stored: the storage has failed for {_OUTAGE_SECONDS:g} seconds",
            remedy="Check the database; `eliza doctor` says what is wrong with it.",
        )

    async def finish(self, job: Job) -> None:
        """Record the job as done. If that fails, it is left for `catch_up`."""
        self._unrecorded[job.id] = job
        await self._storage.finish_job(self._name, job)
        del self._unrecorded[job.id]

    async def catch_up(self) -> None:
        """Wait until the storage is back, and record what was finished while it was away."""
        await _retry_forever(self._storage.check)
        for job in list(self._unrecorded.values()):
            await _retry_forever(partial(self.finish, job))

    async def _set_aside(self, job: Job, error: BaseException) -> None:
        """Move a job out of its room's way. It is kept, since nothing else holds its payload."""
        aside = f"{self._name}/failed"
        with suppress(BusyError):
            await self._storage.put_job(aside, Job(id=job.id, group=job.group, payload=job.payload))
        await self.finish(job)
        problem = f"a job of room {job.group} could not be handled, and was moved to {aside}"
        self._failures.add("set aside", problem, error)

    async def drain(self, handle: Callable[[Job], Awaitable[None]]) -> None:
        """Give the waiting jobs to `handle` one by one, and finish each. `BusyError` is a pause."""
        async with self._draining:
            while jobs := await self._storage.claim_jobs(self._name, limit=1):
                with Caught(PermanentError, StorageError) as caught:
                    await handle(jobs[0])
                if isinstance(caught.error, BusyError):
                    await self._storage.release_jobs(self._name)
                    break
                if caught.error is None:
                    await self.finish(jobs[0])
                else:
                    await self._set_aside(jobs[0], caught.error)

    async def keep_draining(self, handle: Callable[[Job], Awaitable[None]]) -> None:
        async with self._claiming():
            while True:
                await self.drain(handle)
                await anyio.sleep(_POLL_SECONDS)

    async def work(self, handle: Callable[[Job], Awaitable[None]]) -> None:
        """Give each job to `handle`, which has to finish it, until cancelled.

        Only a `PermanentError` or a `StorageError` from it reaches the other jobs.
        """
        running: set[str] = set()

        async def run(job: Job) -> None:
            with Caught(PermanentError, StorageError) as caught:
                await handle(job)
            if caught.error is not None:
                await self._set_aside(job, caught.error)
            running.remove(job.id)
            self._changed.set()

        async with self._claiming(), anyio.create_task_group() as group:
            while True:
                self._changed = anyio.Event()
                room_left = _MAX_AT_ONCE - len(running)
                for job in await self._storage.claim_jobs(self._name, limit=room_left):
                    running.add(job.id)
                    group.start_soon(run, job)
                with anyio.move_on_after(_POLL_SECONDS):
                    await self._changed.wait()

    @asynccontextmanager
    async def _claiming(self) -> AsyncIterator[None]:
        # An earlier run may have ended while the storage was out of reach.
        await self._storage.release_jobs(self._name)
        try:
            yield
        finally:
            with anyio.move_on_after(5, shield=True), suppress(StorageError):
                await self._storage.release_jobs(self._name)
