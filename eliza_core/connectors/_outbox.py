"""Sending: stored first, paced, and tried until the service takes it or never will."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import anyio
import anyio.to_thread
from attrs import evolve

from .._contracts.errors import PermanentError, describe
from .._contracts.files import load_file
from .._contracts.limits import MEGABYTE
from .._contracts.messages import Approval, Attachment, Reply
from .._contracts.storage import Job, job_id
from .._runtime.calls.tasks import backoff
from ._audience import Audience
from ._dialect import Dialect
from ._errors import RetryLaterError, UndeliverableError
from ._faults import Caught, Failures
from ._pacing import Pacer
from ._queues import WorkQueue
from ._splitting import split_text
from ._values import Outgoing

APOLOGY = "Sorry, I could not answer that. Please try again later."

_COMPOSE_SECONDS = 30.0
_MAX_ON_LOOP = 2_000
"""A longer text is composed in a thread."""
_SEND_SECONDS = 20.0
_UPLOAD_SECONDS = 300.0
_TYPING_SECONDS = 4.5
_MAX_UNEXPLAINED = 3
_MAX_RETRY_SECONDS = 24 * 3600


class Outbox:
    """`unprompted` holds what the agent says first, as plain text. Any process may add to it."""

    def __init__(
        self,
        connector: Dialect,
        queue: WorkQueue,
        unprompted: WorkQueue,
        audience: Audience,
        failures: Failures,
    ) -> None:
        self._connector = connector
        self._queue = queue
        self._unprompted = unprompted
        self._audience = audience
        self._failures = failures
        self._composing = anyio.CapacityLimiter(2)
        self._pacer = Pacer()
        self._runtime = connector.runtime

    async def put(self, key: object, room: str, text: str) -> None:
        """Store `text` for sending, in parts. A `key` that was used before adds nothing."""
        await self._store(self._parts(key, room, await self._compose(text), {}))

    async def answer(
        self, key: object, room: str, reply: Reply, context: Mapping[str, Any]
    ) -> None:
        """Like `put`, with files. A text that cannot be composed becomes an apology."""
        if reply.is_notice and self._audience.withholds(room, reply.text):
            return
        parts = await self._formatted(key, room, reply.text, context)
        if parts and reply.approvals:
            parts[-1] = evolve(parts[-1], approvals=[each.id for each in reply.approvals])
        await self._store(parts)
        for number, file in enumerate(reply.attachments, len(parts)):
            id_ = job_id(key, "file", number)
            outgoing = Outgoing(id=id_, room=room, text="", part=number, context=context)
            if why := self._upload_blocker(file, outgoing):
                await self._store(await self._file_notice(outgoing, file, why))
            else:
                named = evolve(file, name=file.name or "file")
                await self._queue.put(id_, room=room, payload=outgoing._dump(named))

    async def drain_unprompted(self) -> None:
        """Move what the agent has said first into the outbox, so that a reply comes after it."""
        await self._unprompted.drain(self._put_unprompted)

    async def _put_unprompted(self, job: Job) -> None:
        said = json.loads(job.payload)
        reply = Reply(
            text=said["text"],
            attachments=map(load_file, said["files"]),
            approvals=tuple(Approval(**each) for each in said["details"].get("approvals", ())),
            is_notice="is_notice" in said["details"],
        )
        await self.answer(("said", job.id), job.group, reply, {})

    def _upload_blocker(self, file: Attachment, outgoing: Outgoing) -> str | None:
        limit = self._connector.max_upload_bytes
        if not limit:
            return "files cannot be sent here"
        if outgoing.part and self._audience.takes_one_post(outgoing.room):
            return "it would be a second post"
        if len(file.data) > limit:
            return f"the limit here is {limit / MEGABYTE:.3g} MB"
        return None if file.data else "it is empty"

    async def _file_notice(self, outgoing: Outgoing, file: Attachment, why: str) -> list[Outgoing]:
        text = f"I could not send the file {file.name or 'that I made'}: {why}."
        if self._audience.withholds(outgoing.room, text):
            return []
        parts = await self._formatted(outgoing.id, outgoing.room, text, outgoing.context)
        return [evolve(each, part=outgoing.part + each.part) for each in parts]

    async def _formatted(
        self, key: object, room: str, text: str, context: Mapping[str, Any]
    ) -> list[Outgoing]:
        """What cannot be composed does not go as it is, since `compose` may be what escapes it."""
        if not text.strip():
            return []
        for wording in (text, APOLOGY):
            with Caught() as caught:
                parts = self._parts(key, room, await self._compose(wording), context)
                for part in parts:
                    json.dumps(part.markup)
            if caught.error is None:
                return parts
            if wording is text:
                problem = f"a reply to room {room} could not be formatted"
                self._failures.add("unformatted", problem, caught.error)
                if self._audience.withholds(room, APOLOGY):
                    return []
        plain = split_text(APOLOGY, self._connector.max_length, len)
        return self._parts(key, room, [(part, None) for part in plain], context)

    async def _compose(self, text: str) -> list[tuple[str, Any]]:
        def compose() -> list[tuple[str, Any]]:
            return self._connector.compose(self._runtime.mask(text))

        if len(text) <= _MAX_ON_LOOP:
            return compose()
        async with self._composing:
            with anyio.fail_after(_COMPOSE_SECONDS):
                return await anyio.to_thread.run_sync(compose, abandon_on_cancel=True)

    async def _store(self, parts: Sequence[Outgoing]) -> None:
        for part, payload in [(part, part._dump()) for part in parts]:
            await self._queue.put(part.id, room=part.room, payload=payload)

    async def work(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._unprompted.keep_draining, self._put_unprompted)
            await self._queue.work(self._deliver)

    async def catch_up(self) -> None:
        await self._queue.catch_up()
        await self._unprompted.catch_up()

    async def keep_typing(self, room: str) -> None:
        """Show the typing indicator until cancelled, unless the service has asked for quiet."""
        while True:
            with Caught() as caught:
                try:
                    if self._pacer.delay(self._connector.pacing_key(room)) <= 0:
                        await self._connector.show_typing(room)
                except RetryLaterError as error:
                    self._hold(room, error, error.wait or 0)
            if caught.error is not None:
                self._runtime.logger.debug("no typing indicator: %s", describe(caught.error))
            await anyio.sleep(_TYPING_SECONDS)

    async def _deliver(self, job: Job) -> None:
        outgoing, file = Outgoing._load(job.payload)
        give_up_at = anyio.current_time() + _MAX_RETRY_SECONDS
        unexplained = 0
        for failures in count(1):
            error = await self._try(job, outgoing, file)
            if error is None:
                self._runtime.set_warning("sending", None)
                return
            unexplained += not _is_retryable(error)
            gives_up = unexplained >= _MAX_UNEXPLAINED or anyio.current_time() > give_up_at
            if gives_up or isinstance(error, UndeliverableError):
                problem = f"a message to room {outgoing.room} could not be sent"
                self._failures.add("undelivered", problem, error)
                self._runtime.set_warning("sending", None)
                if file:
                    await self._store(await self._file_notice(outgoing, file, "it was refused"))
                await self._queue.finish(job)
                return
            text = f"sending is held up: {describe(error)}. {getattr(error, 'remedy', '')}"
            self._runtime.set_warning("sending", text.strip())
            wait = error.wait if isinstance(error, RetryLaterError) else None
            self._hold(outgoing.room, error, wait or backoff(failures, first=0.25, longest=60))

    async def _try(
        self, job: Job, outgoing: Outgoing, file: Attachment | None
    ) -> BaseException | None:
        connector = self._connector
        key = connector.pacing_key(outgoing.room)
        await self._pacer.wait(key)
        self._pacer.hold(key, connector.room_interval)
        self._pacer.hold(None, connector.account_interval)
        if not await self._audience.should_send(outgoing):
            await self._queue.finish(job)
            return None
        # Shielded, so that an orderly stop never falls between a send and the record of it.
        # An upload may take longer than a stop can wait.
        with anyio.CancelScope(shield=file is None) as scope:
            seconds = _UPLOAD_SECONDS if file else _SEND_SECONDS
            with Caught(PermanentError) as caught, anyio.fail_after(seconds):
                await (connector.upload(outgoing, file) if file else connector.send(outgoing))
            scope.shield = True
            if caught.error is None:
                await self._queue.finish(job)
        return caught.error

    def _hold(self, room: str, error: BaseException, seconds: float) -> None:
        everywhere = isinstance(error, RetryLaterError) and error.everywhere
        self._pacer.hold(None if everywhere else self._connector.pacing_key(room), seconds)

    def _parts(
        self, key: object, room: str, composed: list[tuple[str, Any]], context: Mapping[str, Any]
    ) -> list[Outgoing]:
        return [
            Outgoing(
                id=job_id(key, number),
                room=room,
                text=text,
                markup=markup,
                part=number,
                context=context,
            )
            for number, (text, markup) in enumerate(self._audience.fitted(room, composed))
        ]


def _is_retryable(error: BaseException) -> bool:
    import httpx2

    return isinstance(error, RetryLaterError | OSError | httpx2.TransportError)
