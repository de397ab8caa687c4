"""What the agent says: stored in its room with its files, and if need be queued for a connector."""

import json
from collections.abc import Sequence
from logging import Logger

from attrs import evolve

from ..._contracts.catalog import SOURCES_WITHOUT_CONNECTOR
from ..._contracts.files import dump_file, load_file
from ..._contracts.limits import MAX_BYTES_SENT
from ..._contracts.messages import Attachment, Message
from ..._contracts.storage import Job, job_id, send_queue
from .history import History
from .registry import Registry
from .store import Items, RoomStore

_MAX_KEPT = 200
"""How many of a room's messages keep their files' bytes, however small those are."""


class Sending:
    def __init__(self, history: History, items: Items, registry: Registry, logger: Logger) -> None:
        self._history = history
        self._items = items
        self._registry = registry
        self._logger = logger

    async def store(self, said: Message, *, to: str | None = None) -> bool:
        """Add `said` to its room, if it is new. Its files are forgotten with the user `to`."""
        if said.attachments:
            await self._keep_files(said, to)
        return await self._history.add(said)

    async def deliver(self, said: Message) -> None:
        """Queue `said` for its connector, unless that has been done before."""
        source = said.source
        if source in SOURCES_WITHOUT_CONNECTOR or self._history.storage is None:
            return
        if source not in self._registry.reports:
            self._logger.warning("a message waits for the connector %r, unknown here", source)
        files = list(map(dump_file, said.attachments))
        payload = json.dumps({"text": said.text, "files": files, "details": said.details})
        job = Job(id=job_id(said.room, said.id), group=said.room, payload=payload)
        await self._history.call(
            "put_job", lambda storage: storage.put_job(send_queue(source), job)
        )

    async def files_of(self, said: Message) -> Sequence[Attachment]:
        if not said.attachments:
            return ()
        kept = await RoomStore(self._items, said).get(f"files/{job_id(said.id)}")
        if kept is None:
            return [evolve(file, data=b"") for file in said.attachments]
        return [load_file(file) for file in kept]

    async def _keep_files(self, said: Message, user: str | None) -> None:
        """The sizes are stored apart, so that finding what to drop reads no file."""
        room, key = RoomStore(self._items, said), job_id(said.id)
        size = sum(len(file.data) for file in said.attachments)
        await room.set(f"sizes/{key}", [said.created_at, key, size], user=user)
        await room.set(f"files/{key}", list(map(dump_file, said.attachments)), user=user)
        total = 0
        for count, (_, key, size) in enumerate(sorted(await room.values("sizes/"), reverse=True)):
            total += size
            if total > MAX_BYTES_SENT or count >= _MAX_KEPT:
                await room.set(f"files/{key}", None)
                await room.set(f"sizes/{key}", None)
