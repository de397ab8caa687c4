"""Receiving: screened, stored, and then answered exactly once."""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING

import anyio
from attrs import evolve

from .._contracts.errors import (
    BusyError,
    MessageError,
    ModelError,
    NotRunningError,
    StorageError,
    describe,
)
from .._contracts.limits import MAX_ATTACHMENT_BYTES
from .._contracts.messages import Attachment, Message
from .._contracts.storage import Job
from .._runtime.backoff import backoff
from ._access import Access, Standing
from ._outbox import Outbox
from ._queues import WorkQueue, job_id
from ._values import Incoming, RemoteFile

if TYPE_CHECKING:
    from ._connector import Connector

_MAX_CRASHES = 5
_MAX_FILES = 10
_DOWNLOAD_SECONDS = 60.0
_APOLOGY = "Sorry, I could not answer that. Please try again later."


class Inbox:
    def __init__(
        self, connector: Connector, queue: WorkQueue, outbox: Outbox, access: Access
    ) -> None:
        self._connector = connector
        self._queue = queue
        self._outbox = outbox
        self._access = access
        self._runtime = connector.runtime

    async def put(self, incoming: Incoming) -> None:
        if not incoming.text.strip() and not incoming.files:
            self._ignore(incoming, "it has no text and no file")
        elif await self._admit(incoming):
            id_ = job_id(incoming.room, incoming.id)
            payload = evolve(incoming, text=self._runtime.mask(incoming.text))._dump()
            if not await self._queue.put_patiently(id_, room=incoming.room, payload=payload):
                self._ignore(incoming, "it was delivered before")

    async def work(self) -> None:
        await self._queue.work(self._handle)

    async def catch_up(self) -> None:
        await self._queue.catch_up()

    async def _admit(self, incoming: Incoming) -> Standing | None:
        standing = self._access.standing(incoming)
        if standing is Standing.SHUT_OUT:
            self._ignore(incoming, "the policy for this kind of chat is `disabled`")
            return None
        if standing is Standing.STRANGER:
            key = self._access.owners_key
            why = "anonymous" if incoming.anonymous else f"not in {key}"
            self._ignore(incoming, f"its sender is {why}")
            if (incoming.mentioned or not incoming.is_group) and not incoming.anonymous:
                text = (
                    "This agent talks only to people whom its owner has allowed. "
                    f"Ask the owner to add your id, {incoming.user}, to {key}."
                )
                await self._outbox.put(
                    ("stranger", incoming.user), incoming.room, text, incoming.context
                )
            return None
        return standing

    def _ignore(self, incoming: Incoming, why: str) -> None:
        self._runtime.logger.info(
            "ignored message %r from %r in room %r: %s",
            incoming.id,
            incoming.user,
            incoming.room,
            why,
        )

    async def _handle(self, job: Job) -> None:
        incoming = Incoming._load(job.payload)
        # Asked again, because the lists may have changed since the message was stored.
        if standing := await self._admit(incoming):
            kind, text = await self._answer(job, incoming, is_owner=standing is Standing.OWNER)
            await self._outbox.put((kind, job.id), incoming.room, text, incoming.context)
        await self._queue.finish(job)

    async def _answer(self, job: Job, incoming: Incoming, *, is_owner: bool) -> tuple[str, str]:
        """Return ("reply", text), or ("error", text) with what the sender is told instead."""
        addressed = incoming.mentioned or not incoming.is_group
        if job.crashes >= _MAX_CRASHES:
            self._ignore(incoming, f"the process has died {job.crashes} times while answering it")
            return "error", _APOLOGY if addressed else ""
        async with anyio.create_task_group() as group:
            if addressed:
                group.start_soon(self._outbox.keep_typing, incoming.room)
            try:
                outcome = "reply", await self._turn(await self._message(incoming, is_owner))
            except (MessageError, ModelError) as error:
                self._runtime.logger.warning("no answer in room %r: %s", incoming.room, error)
                may_know = (is_owner and not incoming.is_group) or isinstance(error, MessageError)
                text = f"Sorry, {error}" if may_know else _APOLOGY
                outcome = "error", text if addressed else ""
            group.cancel_scope.cancel()
        return outcome

    async def _turn(self, message: Message) -> str:
        for failures in count(1):
            try:
                reply = await self._runtime.handle_message(message)
                break
            except (BusyError, NotRunningError, StorageError) as error:
                self._runtime.logger.info("room %r has to wait: %s", message.room, error)
                await anyio.sleep(backoff(failures, first=0.25, longest=30))
        return reply.text

    async def _message(self, incoming: Incoming, is_owner: bool) -> Message:
        return Message(
            text=incoming.text,
            source=self._connector.service_type,
            room=incoming.room,
            # Another account's ids may repeat ours in the same room.
            id=f"{self._connector.account}:{incoming.id}",
            user=incoming.user,
            user_name=incoming.user_name,
            attachments=[await self._attachment(file) for file in incoming.files[:_MAX_FILES]],
            is_group=incoming.is_group,
            mentioned=incoming.mentioned,
            is_owner=is_owner,
        )

    async def _attachment(self, file: RemoteFile) -> Attachment:
        data, trouble = b"", ""
        try:
            if (file.size or 0) <= MAX_ATTACHMENT_BYTES:
                with anyio.fail_after(_DOWNLOAD_SECONDS):
                    data = await self._connector.download(file)
        except Exception as error:  # noqa: BLE001 - plugin code; a file never costs the reply
            self._runtime.logger.warning("%r was not downloaded: %s", file.name, describe(error))
            trouble = "It could not be downloaded."
        if max(len(data), file.size or 0) > MAX_ATTACHMENT_BYTES:
            data, trouble = b"", "It is larger than 20 MB, and was not read."
        return Attachment(
            data=data, media_type=file.media_type, name=file.name, description=trouble
        )
