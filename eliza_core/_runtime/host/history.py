"""The runtime's use of its storage, which is plugin code like any other."""

import math
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Any, Literal, TypeVar

import anyio
from attrs import evolve

from ..._contracts.character import Character
from ..._contracts.core_settings import CONVERSATION_LENGTH, PLUGIN_TIMEOUT
from ..._contracts.errors import PLUGIN_FAULTS, LockedError, StorageError
from ..._contracts.messages import Message
from ..._contracts.setting import Setting
from ..._contracts.storage import Storage, room_lock_name
from ..calls.boundary import Boundary, CallError, CallSite, ignore, wrong_type
from ..calls.slot import Slot
from .window import SLACK, stepped

T = TypeVar("T")

_LAST_TRY_SECONDS = 1.0
_LENGTH_IF_SET = Setting(CONVERSATION_LENGTH.key, default=0)


def _as_storage(value: object) -> Storage:
    if not isinstance(value, Storage):
        raise wrong_type(value, "a Storage")
    return value


def answer_to(
    message: Message,
    text: str,
    *,
    role: Literal["assistant", "action"],
    author: Character,
    **more: Any,
) -> Message:
    """Build a message of the agent's own that belongs to the turn of `message`."""
    return Message(
        text=text,
        role=role,
        reply_to=message.id,
        source=message.source,
        room=message.room,
        is_group=message.is_group,
        user=author.id,
        user_name=author.name,
        **more,
    )


class Mark(StrEnum):
    """What a message of the agent's stands for. It begins the id, which any storage keeps."""

    FAILED = "failed-"
    """The reply to a command that failed."""
    NEW = "new-"
    """The reply to `/new`, after which a conversation begins."""
    ASKED = "asked-"
    """A call that did not run, since it waits for approval."""
    STOPPED = "stopped-"
    """The end of a turn that `/stop` cut short."""
    ERROR = "error-"
    """The end of a turn that raised. It can be taken again."""

    def on(self, message: Message) -> Message:
        return evolve(message, id=self + message.id)

    def is_on(self, message: Message) -> bool:
        return message.reply_to is not None and message.id.startswith(self)


class History:
    """The rooms' messages. With no storage nothing is kept. Failures are `StorageError`s."""

    def __init__(self, boundary: Boundary) -> None:
        self.storage: Storage | None = None
        self.moves_in_steps = False
        self._to_close: Storage | None = None
        self._boundary = boundary
        self._seconds = boundary.seconds(PLUGIN_TIMEOUT)
        self._site: CallSite

    async def open(self, slot: Slot) -> None:
        """Take the storage that `slot` offers. Raises `CallError`."""
        assert slot.plugin.storage is not None
        site = self._site = CallSite(slot, "storage", "", PLUGIN_TIMEOUT, quiet=True)
        opening = site._replace(name="open")
        call = self._boundary.call
        storage = await call(site, slot.plugin.storage, slot.runtime, convert=_as_storage)
        self._to_close = storage  # Also if opening it fails, or is cancelled halfway.
        await call(opening, storage.open, convert=ignore)
        self.storage = storage
        self.moves_in_steps = not slot.runtime.get_setting(_LENGTH_IF_SET)

    async def close(self) -> None:
        self.storage = None
        if storage := self._to_close:
            site = CallSite(self.slot, "storage", "close", PLUGIN_TIMEOUT)
            with suppress(CallError):  # The boundary has logged it.
                await self._boundary.call(site, storage.close, convert=ignore)

    async def with_room_lock(self, message: Message, turn: Callable[[], Awaitable[T]]) -> T:
        """Take `turn` under the room's lock.

        The wait may outlast the deadline only while the storage says that the lock is held, as it
        is during a long turn in another process.
        """
        if self.storage is None:
            return await turn()
        outcome: list[T | Exception] = []

        async def locked(storage: Storage, scope: anyio.CancelScope) -> None:
            async with storage.room_lock(source=message.source, room=message.room):
                scope.deadline = math.inf
                try:
                    outcome.append(await turn())
                except Exception as error:  # noqa: BLE001 - raised below, as no fault of the lock's
                    outcome.append(error)
                finally:
                    scope.deadline = anyio.current_time() + self._seconds

        began, seconds, last_try = time.time(), self._seconds, False
        while not outcome:
            try:
                with anyio.move_on_after(seconds) as scope:
                    await locked(self.storage, scope)
            except PLUGIN_FAULTS as error:
                failure = self._failed("room_lock", began, error)
                if not outcome:
                    raise failure from failure.__cause__
            else:
                if not scope.cancelled_caught and outcome:
                    self.slot.set_warning("storage room_lock", None)
                elif outcome:
                    self._failed("room_lock", began, None)
                elif await self._is_held(message):
                    seconds, last_try = self._seconds, False
                elif last_try:
                    raise self._failed("room_lock", began, None)
                else:  # Its holder may have let go just now.
                    seconds, last_try = min(self._seconds, _LAST_TRY_SECONDS), True
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    async def add(self, message: Message) -> bool:
        return await self._use("add_message", lambda storage: storage.add_message(message), True)

    async def update(self, message: Message) -> None:
        await self._use("update_message", lambda storage: storage.update_message(message), None)

    async def of_turn(self, message: Message) -> Sequence[Message]:
        return await self._use("turn_messages", lambda storage: storage.turn_messages(message), ())

    async def ending_with(self, message: Message, length: int) -> list[Message]:
        """Return the conversation's window: `length` messages or more, the last being `message`.

        It is shorter only if the conversation is.
        """
        limit = length + SLACK if self.moves_in_steps else length
        source, room = message.source, message.room
        recent: Sequence[Message] = await self._use(
            "recent_messages",
            lambda storage: storage.recent_messages(source=source, room=room, limit=limit),
            (),
        )
        if message.quote and any(each.id == message.id and not each.quote for each in recent):
            warning = "its storage keeps no quotes, so a model sees each only once. Update it."
            self.slot.set_warning("quotes", warning)
        start = max((at + 1 for at, each in enumerate(recent) if Mark.NEW.is_on(each)), default=0)
        recent = [*(other for other in recent[start:] if other.id != message.id), message]
        return stepped(recent[-limit:], length)

    async def calls_of(self, turns: Sequence[Message]) -> Sequence[Message]:
        """Return the `action` messages of these turns, which are of one room."""
        if not (turns and self.storage and self.storage.keeps_details):
            return ()
        source, room, ids = turns[0].source, turns[0].room, [each.id for each in turns]
        return await self.call(
            "action_messages",
            lambda storage: storage.action_messages(source=source, room=room, turns=ids),
        )

    async def add_call(self, call: Message) -> None:
        if self.storage and not self.storage.keeps_details:
            warning = "its storage keeps no details, so a model sees no earlier action. Update it."
            self.slot.set_warning("details", warning)
        await self.add(call)

    @property
    def slot(self) -> Slot:
        """The plugin whose storage is in use."""
        return self._site.slot

    async def _is_held(self, message: Message) -> bool:
        async def probe(storage: Storage) -> bool:
            try:
                async with storage.lock(room_lock_name(message.source, message.room), wait=False):
                    return False
            except LockedError:
                return True

        return await self._use("lock", probe, False)

    async def _use(self, name: str, operation: Callable[[Storage], Awaitable[T]], without: T) -> T:
        return await self.call(name, operation) if self.storage is not None else without

    async def call(self, name: str, operation: Callable[[Storage], Awaitable[T]]) -> T:
        """Run `operation`, which calls the storage's method `name`."""
        assert self.storage is not None
        slot, began, error = self.slot, time.time(), None
        # In the caller's own task, unlike other plugin calls: every turn comes here three times.
        try:
            with anyio.move_on_after(self._seconds):
                result = await operation(self.storage)
                slot.set_warning(f"storage {name}", None)
                return result
        except PLUGIN_FAULTS as raised:
            error = raised
        failure = self._failed(name, began, error)
        raise failure from failure.__cause__

    def _failed(self, name: str, began: float, error: BaseException | None) -> StorageError:
        """Note in the plugin's report that the method `name` raised `error`, or ran late."""
        site, failure = self._site._replace(name=name), self._boundary.failure(self._site, error)
        span = site.span(began, time.time() - began, failure.cause)
        site.slot.set_warning(str(site), str(failure), log=False, call=span)
        raised = StorageError(f"plugin {site.slot.id}: {failure.problem}", remedy=failure.remedy)
        raised.__cause__ = failure.__cause__
        return raised
