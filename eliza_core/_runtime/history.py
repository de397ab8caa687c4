"""The runtime's use of its storage, which is plugin code like any other."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Literal, TypeVar

import anyio
from attrs import evolve

from .._contracts.character import Character
from .._contracts.deadlines import PLUGIN_TIMEOUT
from .._contracts.errors import StorageError
from .._contracts.messages import Message
from .._contracts.storage import Storage
from .boundary import Boundary, CallError, Site, ignore, wrong_type
from .slots import Slot

T = TypeVar("T")


def _as_storage(value: object) -> Storage:
    if not isinstance(value, Storage):
        raise wrong_type(value, "a Storage")
    return value


def answer_to(
    message: Message, text: str, *, role: Literal["assistant", "action"], author: Character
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
    )


class History:
    """The rooms' messages. With no storage nothing is kept. Failures are `StorageError`s."""

    def __init__(self, boundary: Boundary) -> None:
        self.storage: Storage | None = None
        self._to_close: Storage | None = None
        self._boundary = boundary
        self._site: Site

    async def open(self, slot: Slot) -> None:
        """Take the storage that `slot` offers. Raises `CallError`."""
        assert slot.plugin.storage is not None
        site = self._site = Site(slot, "storage", "", PLUGIN_TIMEOUT, quiet=True)
        opening = evolve(site, name="open")
        call = self._boundary.call
        storage = await call(site, slot.plugin.storage, slot.runtime, convert=_as_storage)
        self._to_close = storage  # Also if opening it fails, or is cancelled halfway.
        await call(opening, storage.open, convert=ignore)
        self.storage = storage

    async def close(self) -> None:
        self.storage = None
        if storage := self._to_close:
            site = Site(self._site.slot, "storage", "close", PLUGIN_TIMEOUT)
            with suppress(CallError):  # The boundary has logged it.
                await self._boundary.call(site, storage.close, convert=ignore)

    def room_lock(self, message: Message) -> AbstractAsyncContextManager[None]:
        if self.storage is None:
            return nullcontext()
        return self.storage.room_lock(source=message.source, room=message.room)

    async def add(self, message: Message) -> bool:
        return await self._use(lambda storage: storage.add_message(message), True)

    async def update(self, message: Message) -> None:
        await self._use(lambda storage: storage.update_message(message), None)

    async def of_turn(self, message: Message) -> Sequence[Message]:
        return await self._use(lambda storage: storage.turn_messages(message), ())

    async def ending_with(self, message: Message, limit: int) -> list[Message]:
        """Return up to `limit` messages of the room, of which `message` is the last."""
        source, room = message.source, message.room
        recent: Sequence[Message] = await self._use(
            lambda storage: storage.recent_messages(source=source, room=room, limit=limit), ()
        )
        return [*(other for other in recent if other.id != message.id), message][-limit:]

    async def _use(self, operation: Callable[[Storage], Awaitable[T]], without: T) -> T:
        if self.storage is None:
            return without
        error: BaseException | None = None
        # In the caller's own task, unlike other plugin calls: every turn comes here three times.
        try:
            with anyio.move_on_after(self._boundary.seconds(PLUGIN_TIMEOUT)):
                return await operation(self.storage)
        except (Exception, SystemExit) as raised:  # noqa: BLE001 - the plugin boundary
            error = raised
        failure = self._boundary.failure(self._site, error)
        raise StorageError(
            f"plugin {self._site.slot.id}: {failure.problem}", remedy=failure.remedy
        ) from failure.__cause__
