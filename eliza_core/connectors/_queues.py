"""Working through a durable queue: each room in order, and all rooms at once."""

import hashlib
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from .._contracts.errors import StorageError
from .._contracts.storage import Job, Storage

_MAX_AT_ONCE = 1_000
_POLL_SECONDS = 0.5
"""Another process may have put a job, and cannot wake us."""


def job_id(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


class WorkQueue:
    def __init__(self, storage: Storage, name: str) -> None:
        self._storage = storage
        self._name = name
        self._changed = anyio.Event()

    async def put(self, id_: str, *, room: str, payload: str) -> bool:
        """Store a job. Say False if the queue has seen its id before."""
        is_new = await self._storage.put_job(self._name, Job(id=id_, group=room, payload=payload))
        self._changed.set()
        return is_new

    async def finish(self, job: Job) -> None:
        await self._storage.finish_job(self._name, job)

    async def work(self, handle: Callable[[Job], Awaitable[None]]) -> None:
        """Give each job to `handle`, which has to finish it, until cancelled."""
        running: set[str] = set()

        async def run(job: Job) -> None:
            await handle(job)
            running.remove(job.id)
            self._changed.set()

        # An earlier run may have ended while the storage was out of reach.
        await self._storage.release_jobs(self._name)
        try:
            async with anyio.create_task_group() as group:
                while True:
                    self._changed = anyio.Event()
                    room_left = _MAX_AT_ONCE - len(running)
                    for job in await self._storage.claim_jobs(self._name, limit=room_left):
                        running.add(job.id)
                        group.start_soon(run, job)
                    with anyio.move_on_after(_POLL_SECONDS):
                        await self._changed.wait()
        finally:
            with anyio.move_on_after(5, shield=True), suppress(StorageError):
                await self._storage.release_jobs(self._name)
