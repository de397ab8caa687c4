"""Receiving: screened, stored, and then answered exactly once."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from itertools import count
from typing import TypeVar

import anyio
from attrs import define, evolve, field

from .._contracts.errors import (
    BusyError,
    MessageError,
    ModelError,
    NotRunningError,
    StorageError,
    describe,
)
from .._contracts.limits import MAX_ATTACHMENT_BYTES, MAX_MESSAGE_BYTES
from .._contracts.messages import Attachment, Message, Reply
from .._contracts.storage import Job, job_id
from .._runtime.actions.commands import command_name
from .._runtime.calls.tasks import backoff
from ._access import Access, AccessLevel
from ._audience import Audience
from ._dialect import Dialect
from ._faults import Caught, Failures
from ._outbox import APOLOGY, Outbox
from ._queues import WorkQueue
from ._rights import Senders
from ._values import Incoming, RemoteFile

T = TypeVar("T")

_MAX_CRASHES = 5
_MAX_FILES = 10
_MAX_TURNS_WITH_FILES = 16
"""Each holds its files in memory until it ends."""
_MAX_NAME = 256
_MAX_QUOTE = 100_000
_DOWNLOAD_SECONDS = 60.0
_TOO_LONG = "Sorry, the message is longer than 1 MB. Send it in parts."
_UNREADABLE = "Sorry, I cannot read that ({}). Please send it as text."


@define
class _Work:
    """A message that is being answered. Its turn begins once its files are `fetched`."""

    incoming: Incoming
    is_owner: bool
    arrived_at: float
    fetching: anyio.CancelScope = field(factory=anyio.CancelScope)
    fetched: anyio.Event = field(factory=anyio.Event)

    async def skip_files(self) -> None:
        """Stop the downloads, and wait until its turn begins."""
        self.fetching.cancel()
        await self.fetched.wait()


class Inbox:
    def __init__(
        self,
        connector: Dialect,
        queue: WorkQueue,
        outbox: Outbox,
        access: Access,
        senders: Senders,
        audience: Audience,
        failures: Failures,
    ) -> None:
        self._connector = connector
        self._queue = queue
        self._outbox = outbox
        self._access = access
        self._senders = senders
        self._audience = audience
        self._failures = failures
        self._with_files = anyio.Semaphore(_MAX_TURNS_WITH_FILES)
        self._waiting = 0
        self._answering: dict[str, _Work] = {}
        self._runtime = connector.runtime

    async def put(self, incoming: Incoming) -> None:
        if not incoming._is_readable and not incoming.unreadable:
            self._ignore(incoming, "it has no text and no file")
            return
        if not (level := await self._admit(incoming)):
            return
        id_, mask = job_id(incoming.room, incoming.id), self._runtime.mask
        if not incoming._is_readable and not incoming.is_group:
            self._ignore(incoming, "nothing in it can be read")
            await self._tell(("error", id_), incoming, _UNREADABLE.format(incoming.unreadable))
            return
        incoming = incoming._merged()
        if len(incoming.text) > MAX_MESSAGE_BYTES:
            self._ignore(incoming, "it is longer than 1 MB")
            await self._tell(("error", id_), incoming, _TOO_LONG)
            return
        kept = evolve(
            incoming,
            text=mask(incoming.text),
            quote=mask(incoming.quote)[:_MAX_QUOTE],
            user_name=mask(incoming.user_name)[:_MAX_NAME],
            files=incoming.files[:_MAX_FILES],
        )
        lane = job_id("stop", incoming.room) if self._may_stop(incoming, level) else incoming.room
        if not await self._queue.put_with_retry(id_, room=lane, payload=kept._dump()):
            self._ignore(incoming, "it was delivered before")

    def _may_stop(self, incoming: Incoming, level: AccessLevel) -> bool:
        """Say whether it is a `/stop` that need not wait behind the room's other messages."""
        if (command_name(incoming.text) or "").lower() != "stop":
            return False
        running = self._answering.get(incoming.room)
        is_own = running is not None and running.incoming.user == incoming.user
        return level is AccessLevel.OWNER or not incoming.is_group or is_own

    async def work(self) -> None:
        await self._queue.work(self._handle)

    async def catch_up(self) -> None:
        await self._queue.catch_up()

    async def _admit(self, incoming: Incoming) -> AccessLevel | None:
        level = self._access.level(incoming)
        if level is AccessLevel.BLOCKED:
            self._ignore(incoming, "its group, or this kind of chat, is disabled")
        elif level is AccessLevel.STRANGER:
            why = "anonymous" if incoming.anonymous else f"not in {self._access.owners_key}"
            self._ignore(incoming, f"its sender is {why}")
            if not incoming.anonymous:
                notice = self._access.notice(incoming)
                await self._tell(("stranger", incoming.user), incoming, notice)
        elif self._access.lacks_mention(incoming):
            self._ignore(incoming, "its group requires a mention")
        else:
            return level
        return None

    async def _tell(self, key: object, refused: Incoming, text: str) -> None:
        """Say why a message is refused, if it was meant for the agent and the outbox has room."""
        if not refused._is_addressed:
            return
        if self._audience.is_public(refused.room):
            # No warning, since anyone could fill the log with those.
            self._runtime.logger.info("not posted in the public room %r: %r", refused.room, text)
        else:
            with suppress(BusyError):
                await self._outbox.answer(key, refused.room, Reply(text=text), refused.context)

    def _ignore(self, incoming: Incoming, why: str) -> None:
        self._runtime.logger.info(
            "ignored message %r from %r in room %r: %s",
            incoming.id,
            incoming.user,
            incoming.room,
            why,
        )

    async def _handle(self, job: Job) -> None:
        incoming, arrived_at = Incoming._load(job.payload)
        # Asked again, because the lists may have changed since the message was stored.
        if level := await self._admit(incoming):
            await self._retry(partial(self._senders.keep, incoming), StorageError)
            if job.group != incoming.room and (running := self._answering.get(incoming.room)):
                await running.skip_files()  # So that this `/stop` finds a turn to stop.
            work = self._answering[job.group] = _Work(
                incoming, level is AccessLevel.OWNER, arrived_at
            )
            try:
                kind, reply = await self._answer(job, work)
            finally:
                work.fetched.set()
                del self._answering[job.group]
            await self._outbox.drain_unprompted()
            room, context = incoming.room, incoming.context
            await self._retry(
                partial(self._outbox.answer, (kind, job.id), room, reply, context), BusyError
            )
        await self._queue.finish(job)

    async def _answer(self, job: Job, work: _Work) -> tuple[str, Reply]:
        """Return "reply" and the reply, or "error" and what the sender is told instead."""
        incoming, addressed = work.incoming, work.incoming._is_addressed
        if job.crashes >= _MAX_CRASHES:
            self._ignore(incoming, f"the process has died {job.crashes} times while answering it")
            return "error", Reply(text=APOLOGY if addressed else "", is_notice=True)
        async with anyio.create_task_group() as group:
            if addressed:
                group.start_soon(self._outbox.keep_typing, incoming.room)
            with Caught() as caught:
                reply = await self._turn(work)
            group.cancel_scope.cancel()
        if caught.error is None:
            return "reply", reply
        text = self._explain(caught.error, incoming, work.is_owner)
        return "error", Reply(text=text if addressed else "", is_notice=True)

    def _explain(self, error: BaseException, incoming: Incoming, is_owner: bool) -> str:
        """Record why a turn has failed, and return as much of it as the sender may know."""
        if not isinstance(error, MessageError | ModelError):
            self._failures.add("unanswered", f"a turn in room {incoming.room} has failed", error)
            return APOLOGY
        self._runtime.logger.warning("no answer in room %r: %s", incoming.room, error)
        may_know = (is_owner and not incoming.is_group) or isinstance(error, MessageError)
        return f"Sorry, {error}" if may_know else APOLOGY

    async def _turn(self, work: _Work) -> Reply:
        remote = work.incoming.files[:_MAX_FILES]
        files = [Attachment(name=each.name, media_type=each.media_type) for each in remote]
        async with AsyncExitStack() as stack:
            with work.fetching:
                if remote:
                    await stack.enter_async_context(self._with_files)
                files = [await self._attachment(each) for each in remote]
            work.fetched.set()
            take = partial(self._runtime.handle_message, self._message(work, files))
            return await self._retry(take, BusyError, NotRunningError, StorageError)

    async def _retry(self, step: Callable[[], Awaitable[T]], *retryable: type[Exception]) -> T:
        """Repeat `step` while it raises one of `retryable`. The report shows that meanwhile."""
        is_waiting = False
        try:
            for failures in count(1):
                try:
                    result = await step()
                    break
                except retryable as error:
                    # An orderly stop refuses turns too, and is nothing to warn of.
                    if not is_waiting and not isinstance(error, NotRunningError):
                        is_waiting, self._waiting = True, self._waiting + 1
                        text = f"answers are held up: {describe(error)}"
                        self._runtime.set_warning("answering", text)
                await anyio.sleep(backoff(failures, first=0.25, longest=30))
        finally:
            self._waiting -= is_waiting
            if is_waiting and not self._waiting:
                self._runtime.set_warning("answering", None)
        return result

    def _message(self, work: _Work, files: list[Attachment]) -> Message:
        incoming = work.incoming
        return Message(
            text=incoming.text,
            quote=incoming.quote,
            source=self._connector.service_type,
            room=incoming.room,
            # Another account's ids may repeat ours in the same room.
            id=f"{self._connector.account}:{incoming.id}",
            user=incoming.user,
            user_name=incoming.user_name,
            attachments=files,
            is_group=incoming.is_group,
            mentioned=incoming.mentioned,
            is_owner=work.is_owner,
            created_at=work.arrived_at,
        )

    async def _attachment(self, file: RemoteFile) -> Attachment:
        data, trouble = b"", ""
        if (file.size or 0) <= MAX_ATTACHMENT_BYTES:
            with Caught() as caught, anyio.fail_after(_DOWNLOAD_SECONDS):
                data = await self._connector.download(file)
            if caught.error is not None:
                why = describe(caught.error)
                self._runtime.logger.warning("%r was not downloaded: %s", file.name, why)
                trouble = "It could not be downloaded."
        if max(len(data), file.size or 0) > MAX_ATTACHMENT_BYTES:
            data, trouble = b"", "It is larger than 20 MB, and was not read."
        return Attachment(
            data=data, media_type=file.media_type, name=file.name, description=trouble
        )
