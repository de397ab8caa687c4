"""JSON values in the storage, or else in memory: each plugin's, and the core's for a room."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ..._contracts.errors import StorageError
from ..._contracts.limits import MEGABYTE
from ..._contracts.messages import Message
from ..._contracts.runtime import Store
from ..._contracts.storage import Storage, job_id

if TYPE_CHECKING:  # Isolated plugins import this module, and need not load these.
    from .history import History
    from .lifecycle import Lifecycle
    from .state import RunState

T = TypeVar("T")

_MAX_KEY = 500
_NOT_TEXT = re.compile(r"[\x00-\x1f\ud800-\udfff]")


class _MemoryItems:
    """The item methods of `Storage`. Nothing can be forgotten here, so ties are dropped."""

    def __init__(self) -> None:
        self._spaces: dict[str, dict[str, str]] = defaultdict(dict)

    async def get_item(self, space: str, key: str) -> str | None:
        return self._spaces[space].get(key)

    async def set_item(self, space: str, key: str, value: str | None, **ties: str | None) -> None:
        if value is None:
            self._spaces[space].pop(key, None)
        else:
            self._spaces[space][key] = value

    async def list_items(self, space: str, prefix: str) -> Sequence[tuple[str, str]]:
        return sorted(item for item in self._spaces[space].items() if item[0].startswith(prefix))


class ItemKeeper(Protocol):
    async def use(self, method: str, call: Callable[[Storage | _MemoryItems], Awaitable[T]]) -> T:
        """Run `call`, which uses the method of this name, on the place that has the items."""


class Items:
    """Where all the stores of one runtime keep their values."""

    def __init__(self, history: History, state: RunState, lifecycle: Lifecycle) -> None:
        self._history = history
        self._state = state
        self._lifecycle = lifecycle
        self._memory = _MemoryItems()

    async def use(self, method: str, call: Callable[[Storage | _MemoryItems], Awaitable[T]]) -> T:
        self._state.check_started()
        storage = self._history.storage
        if storage and storage.keeps_items:
            return await self._history.call(method, call)
        if storage and method == "set_item":
            self._history.slot.set_warning(
                "items",
                "its storage keeps no items, so runtime.store, approvals and sent files are lost "
                "at each stop. Update it.",
            )
        elif not storage and self._lifecycle.keeper:
            raise StorageError(
                "runtime.store cannot be used while the storage is not open",
                remedy="The storage's own plugin, and those it needs, must use it later.",
            )
        return await call(self._memory)


class PluginStore(Store):
    """`items` gives the place to keep them, and raises once the plugin is gone."""

    def __init__(self, space: str, items: Callable[[], ItemKeeper]) -> None:
        self._space = space
        self._items = items

    async def get(self, key: str, default: Any = None) -> Any:
        _check(key, "key")
        text = await self._items().use("get_item", lambda place: place.get_item(self._space, key))
        return default if text is None else json.loads(text)

    async def set(
        self,
        key: str,
        value: Any,
        *,
        source: str | None = None,
        room: str | None = None,
        user: str | None = None,
    ) -> None:
        _check(key, "key")
        ties = {"source": source, "room": room, "user": user}
        for name, tie in ties.items():
            if not isinstance(tie, str | None):
                raise StorageError(f"the {name} of a stored value is no string", remedy="Pass one.")
        text = _as_json(key, value)
        await self._items().use(
            "set_item", lambda place: place.set_item(self._space, key, text, **ties)
        )

    async def delete(self, key: str) -> None:
        _check(key, "key")
        await self._items().use("set_item", lambda place: place.set_item(self._space, key, None))

    async def items(self, prefix: str = "") -> list[tuple[str, Any]]:
        _check(prefix, "prefix")
        found = await self._items().use(
            "list_items", lambda place: place.list_items(self._space, prefix)
        )
        return [(key, json.loads(text)) for key, text in found]


class RoomStore:
    """The core's values for the room of `message`. They are forgotten with it."""

    def __init__(self, items: Items, message: Message) -> None:
        self._items = items
        self._message = message

    async def get(self, key: str) -> Any:
        text = await self._items.use("get_item", lambda place: place.get_item(self._space, key))
        return None if text is None else json.loads(text)

    async def set(self, key: str, value: Any, *, user: str | None = None) -> None:
        """None removes the value. With `user`, it is forgotten with that person too."""
        text = None if value is None else json.dumps(value)
        ties = {"source": self._message.source, "room": self._message.room, "user": user}
        await self._items.use(
            "set_item", lambda place: place.set_item(self._space, key, text, **ties)
        )

    async def values(self, prefix: str) -> list[Any]:
        found = await self._items.use(
            "list_items", lambda place: place.list_items(self._space, prefix)
        )
        return [json.loads(text) for _, text in found]

    @property
    def _space(self) -> str:
        """No plugin's id has a slash."""
        return f"room/{job_id(self._message.source, self._message.room)}"


def _check(key: object, name: str) -> None:
    if not isinstance(key, str) or len(key) > _MAX_KEY or _NOT_TEXT.search(key):
        raise StorageError(
            f"the {name} {key!r:.60} cannot be used in runtime.store",
            remedy=f"Pass a string of up to {_MAX_KEY} characters, without control characters.",
        )


def _as_json(key: str, value: object) -> str:
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise StorageError(
            f"the value for {key!r} is not JSON: {error}",
            remedy="Store text, numbers, booleans, None, lists and dicts.",
        ) from error
    # A lone surrogate can stand only inside a string, where its escape means the same.
    data = text.encode("utf-8", "backslashreplace")
    if len(data) > MEGABYTE:
        raise StorageError(
            f"the value for {key!r} is larger than 1 MB", remedy="Put it in runtime.data_dir."
        )
    return data.decode()
