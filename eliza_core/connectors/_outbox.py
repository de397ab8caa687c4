"""Sending: stored first, paced, and tried until the service takes it or never will."""

from __future__ import annotations

import json
from collections.abc import Mapping
from itertools import count
from typing import TYPE_CHECKING, Any

import anyio
from attrs import asdict

from .._contracts.errors import PermanentError, describe
from .._contracts.storage import Job
from .._runtime.backoff import backoff
from ._errors import RetryLaterError, UndeliverableError
from ._pacing import Pacer
from ._queues import WorkQueue, job_id
from ._values import Outgoing

if TYPE_CHECKING:
    from ._connector import Connector

_SEND_SECONDS = 20.0
_TYPING_SECONDS = 4.5
_MAX_UNEXPLAINED = 3
_MAX_RETRY_SECONDS = 24 * 3600


class Outbox:
    def __init__(self, connector: Connector, queue: WorkQueue) -> None:
        self._connector = connector
        self._queue = queue
        self._pacer = Pacer()
        self._runtime = connector.runtime

    async def put(self, key: object, room: str, text: str, context: Mapping[str, Any]) -> None:
        """Store `text` for sending, in parts. A `key` that was used before adds nothing."""
        parts = self._connector.compose(self._runtime.mask(text))
        for number, (part, markup) in enumerate(each for each in parts if each[0].strip()):
            id_ = job_id(key, number)
            outgoing = Outgoing(
                id=id_, room=room, text=part, markup=markup, part=number, context=context
            )
            await self._queue.put(id_, room=room, payload=json.dumps(asdict(outgoing)))

    async def work(self) -> None:
        await self._queue.work(self._deliver)

    async def catch_up(self) -> None:
        await self._queue.catch_up()

    async def keep_typing(self, room: str) -> None:
        """Show the typing indicator until cancelled, unless the service has asked for quiet."""
        while True:
            try:
                if self._pacer.delay(self._connector.pacing_key(room)) <= 0:
                    await self._connector.show_typing(room)
            except RetryLaterError as error:
                self._hold(room, error, error.wait or 0)
            except Exception as error:  # noqa: BLE001 - plugin code, and only a courtesy
                self._runtime.logger.debug("no typing indicator: %s", describe(error))
            await anyio.sleep(_TYPING_SECONDS)

    async def _deliver(self, job: Job) -> None:
        outgoing = Outgoing(**json.loads(job.payload))
        give_up_at = anyio.current_time() + _MAX_RETRY_SECONDS
        unexplained = 0
        for failures in count(1):
            error = await self._try(job, outgoing)
            if error is None:
                self._runtime.set_warning("sending", None)
                return
            unexplained += not _is_passing(error)
            hopeless = unexplained >= _MAX_UNEXPLAINED or anyio.current_time() > give_up_at
            if hopeless or isinstance(error, UndeliverableError):
                text = f"a message to room {outgoing.room} could not be sent: {describe(error)}."
                remedy = getattr(error, "remedy", "")
                self._runtime.set_warning("undelivered", f"{text} {remedy}".strip())
                self._runtime.set_warning("sending", None)
                await self._queue.finish(job)
                return
            self._runtime.set_warning("sending", f"sending is held up: {describe(error)}")
            wait = error.wait if isinstance(error, RetryLaterError) else None
            self._hold(outgoing.room, error, wait or backoff(failures, first=0.25, longest=60))

    async def _try(self, job: Job, outgoing: Outgoing) -> Exception | None:
        connector = self._connector
        key = connector.pacing_key(outgoing.room)
        await self._pacer.wait(key)
        self._pacer.hold(key, connector.room_interval)
        self._pacer.hold(None, connector.account_interval)
        # Shielded, so that an orderly stop never falls between a send and the record of it.
        with anyio.CancelScope(shield=True):
            try:
                with anyio.fail_after(_SEND_SECONDS):
                    await connector.send(outgoing)
            except PermanentError:
                raise
            except Exception as error:  # noqa: BLE001 - plugin code
                return error
            await self._queue.finish(job)
        return None

    def _hold(self, room: str, error: Exception, seconds: float) -> None:
        everywhere = isinstance(error, RetryLaterError) and error.everywhere
        self._pacer.hold(None if everywhere else self._connector.pacing_key(room), seconds)


def _is_passing(error: Exception) -> bool:
    import httpx2

    return isinstance(error, RetryLaterError | OSError | httpx2.TransportError)
