"""Calls both ways over a wire, with streams and cancellation.

A frame is `[kind, call id, ...]`. A `call` is answered by any number of `item`s and then a
`result` or an `error`. Its caller may say `more` to be sent further items, or `cancel`.

A thread reads the frames, so a channel works before there is an event loop, and while that is
blocked. A plain handler runs in that thread, and an async one in a task.
"""

from __future__ import annotations

import inspect
import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import Context, ContextVar, copy_context
from copy import copy
from functools import partial
from itertools import count
from typing import Any, Protocol, Self

import anyio
import anyio.lowlevel

from .._contracts.errors import PLUGIN_FAULTS, ElizaError, NotRunningError, PluginError
from .._contracts.messages import Message
from .._runtime.calls.tasks import Task, Tasks, thread_safe_scheduler
from .._runtime.calls.tracing import current_message, tracing
from .wire import GarbageError, Wire, pack

_WINDOW = 16
"""The items that may be on their way, unread."""
_MAX_SERVED = 20_000

_serving: ContextVar[Served | None] = ContextVar("eliza_serving", default=None)


class _Caller(Protocol):
    context: Context

    def deliver(self, kind: str, value: Any) -> None:
        """Take an `item`, `result` or `error`, in any thread."""


class Channel:
    """`write` sends a packed frame, by default at once."""

    def __init__(self, wire: Wire, *, write: Callable[[bytes], None] | None = None) -> None:
        self.handlers: dict[str, Callable[..., Any]] = {}
        self.error: ElizaError | None = None
        """What every call fails with, once the channel is closed."""
        self.on_cancel: Callable[[int, Context], None] = lambda id_, context: None
        """Hears of each call that this side cancels, and the context that it was made in."""
        self.tasks: Tasks
        self._wire = wire
        self.write = write or wire.write
        self._ids = count(1)
        self._callers: dict[int, _Caller] = {}
        self._served: dict[int, Served] = {}
        self._for_loop: deque[Callable[[], object]] = deque()
        self._wake: Callable[[], object] = lambda: None
        self._lock = threading.RLock()
        self._pid = os.getpid()

    @property
    def is_in_fork(self) -> bool:
        """A fork has no thread that reads, so no answer would reach it."""
        return os.getpid() != self._pid

    # Calling

    def tell(self, method: str, *arguments: object) -> None:
        """Call a plain handler, and wait for nothing."""
        self._send_call(0, method, arguments)

    def ask(self, method: str, *arguments: object) -> Future[Any]:
        """Call a handler from sync code, in any thread but the one that reads."""
        answer = _Answer()
        self.begin(answer, method, arguments)
        return answer

    def open(self, method: str, *arguments: object) -> Remote:
        """Begin a call whose items are to be read. It has to be closed."""
        return Remote(self, method, arguments)

    async def call(self, method: str, *arguments: object) -> Any:
        async with self.open(method, *arguments) as remote:
            return await remote.result()

    def begin(self, caller: _Caller, method: str, arguments: tuple[object, ...]) -> int:
        if self.is_in_fork:
            raise PluginError(
                "a forked process cannot make calls between an isolated plugin and the agent",
                remedy="Use the runtime before the fork, and pass on the values.",
            )
        id_ = next(self._ids)
        with self._lock:
            if self.error:
                raise copy(self.error)
            self._callers[id_] = caller
        try:
            self._send_call(id_, method, arguments)
        except BaseException:
            self._callers.pop(id_, None)
            raise
        return id_

    def unanswered(self) -> dict[int, Context]:
        """Return the calls that this side waits for, each with the context that it was made in."""
        return {id_: caller.context for id_, caller in self._callers.copy().items()}

    def send(self, *frame: object) -> None:
        self.write(pack(frame))

    def _send_call(self, id_: int, method: str, arguments: tuple[object, ...]) -> None:
        """Send the parent call and the turn too, so that the handler runs in their context."""
        served, message = _serving.get(), current_message()
        parent = served.id if served and served.channel is self else 0
        self.send("call", id_, method, arguments, parent, message and [message.room, message.id])

    # Reading

    def read(self) -> None:
        """Take frames until the other end is gone. Raises `GarbageError`."""
        with suppress(EOFError):
            while True:
                try:
                    self._take(*self._wire.receive())
                except (TypeError, ValueError) as error:
                    raise GarbageError from error

    def close(self, error: ElizaError) -> None:
        """Fail the calls that are waiting, and all later ones. Any thread may call this."""
        with self._lock:
            self.error, callers, self._callers = self.error or error, self._callers, {}
        for caller in list(callers.values()):
            caller.deliver("error", copy(self.error))
        self._wake()

    def _take(self, kind: str, id_: int, *content: Any) -> None:
        if kind == "call":
            self._take_call(id_, *content)
        elif kind in ("more", "cancel"):
            if served := self._served.get(id_):
                self._on_loop(served.allow_more if kind == "more" else served.cancel)
        elif caller := self._callers.get(id_) if kind == "item" else self._callers.pop(id_, None):
            [value] = content
            is_valid = kind != "error" or isinstance(value, BaseException)
            caller.deliver(kind, value if is_valid else PluginError("its error cannot be read"))

    def _take_call(self, id_: int, method: str, arguments: Any, parent: int, turn: Any) -> None:
        handler = self.handlers.get(method, partial(_refuse, f"it cannot answer {method} yet"))
        if len(self._served) >= _MAX_SERVED:
            handler = partial(_refuse, f"it has {_MAX_SERVED:,} calls under way")
        caller = self._callers.get(parent)
        served = Served(
            self, id_, partial(handler, *arguments), caller.context if caller else None, turn
        )
        if inspect.iscoroutinefunction(handler):
            self._served[id_] = served
            self._on_loop(served.start)
        else:
            served.run_here()

    # Serving

    def _on_loop(self, step: Callable[[], object]) -> None:
        self._for_loop.append(step)
        self._wake()

    async def serve(self, tasks: Tasks) -> None:
        """Run the async handlers. When the channel closes, cancel them and wait for their end."""
        self.tasks, arrived = tasks, anyio.Event()
        self._wake = partial(call_unless_ended, thread_safe_scheduler(), lambda: arrived.set())
        while not self.error:
            while self._for_loop:
                self._for_loop.popleft()()
            await arrived.wait()
            arrived = anyio.Event()
        for served in list(self._served.values()):
            if not served.outlives_caller:
                served.cancel()
        await tasks.wait()

    def is_serving(self, id_: int) -> bool:
        return id_ in self._served

    def forget(self, served: Served) -> None:
        self._served.pop(served.id, None)


def _refuse(why: str, *arguments: object) -> None:
    raise PluginError(why)


def call_unless_ended(call_soon: Callable[..., object], *call: object) -> None:
    """Schedule `call` on the event loop, or drop it if the loop has ended."""
    with suppress(RuntimeError):
        call_soon(*call)


class _Answer(Future[Any]):
    def __init__(self) -> None:
        super().__init__()
        self.context = copy_context()

    def deliver(self, kind: str, value: Any) -> None:
        if kind != "item":
            (self.set_exception if kind == "error" else self.set_result)(value)


class Remote:
    """A call that the other process is serving. Iterating gives its items, and raises its error.

    Whether or not anyone is reading, `on_value` is given each item and the outcome, and `on_end`
    is called when it has ended.
    """

    def __init__(self, channel: Channel, method: str, arguments: tuple[object, ...]) -> None:
        self.context = copy_context()
        self.on_value: Callable[[Any], object] = lambda value: None
        self.on_end: Callable[[], object] = lambda: None
        self._channel = channel
        self._call_soon = thread_safe_scheduler()
        self._items: deque[Any] = deque()
        self._taken = 0
        self._outcome: tuple[str, Any] | None = None
        self._changed = anyio.Event()
        self._id = channel.begin(self, method, arguments)

    def deliver(self, kind: str, value: Any) -> None:
        call_unless_ended(self._call_soon, self._receive, kind, value)

    def _receive(self, kind: str, value: Any) -> None:
        self.on_value(value)
        if kind != "item":
            self._outcome = kind, value
            self.on_end()
        elif len(self._items) < _WINDOW:
            self._items.append(value)
        self._changed.set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Cancel the call, and wait for its end as one would in the same process."""
        if self._outcome is None:
            self._channel.send("cancel", self._id)
            self._channel.on_cancel(self._id, self.context)
            with anyio.CancelScope(shield=True):
                while self._outcome is None:
                    await self._change()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        while not self._items and self._outcome is None:
            await self._change()
        if not self._items:
            self.value()
            raise StopAsyncIteration
        self._taken += 1
        if self._taken % (_WINDOW // 2) == 0:
            self._channel.send("more", self._id)
            await anyio.lowlevel.checkpoint_if_cancelled()
        return self._items.popleft()

    async def result(self) -> Any:
        async for _ in self:
            pass
        return self.value()

    @property
    def has_ended(self) -> bool:
        return self._outcome is not None

    def value(self) -> Any:
        """Of a call that has ended: return its result, or raise its error."""
        assert self._outcome is not None
        kind, value = self._outcome
        if kind == "error":
            raise value
        return value

    async def _change(self) -> None:
        if self._changed.is_set():
            self._changed = anyio.Event()
        await self._changed.wait()


class Served:
    """A call that this process is serving. Its handler finds it with `current_call`."""

    def __init__(
        self,
        channel: Channel,
        id_: int,
        job: Callable[[], Any],
        context: Context | None,
        turn: list[str] | None,
    ) -> None:
        self.channel = channel
        self.id = id_
        self.has_parent = context is not None
        self.outlives_caller = False
        """Set this to go on even if the other process dies."""
        self._job = job
        self._context = context
        self._turn = turn
        self._credit = _WINDOW
        self._credited: anyio.Event | None = None
        self._task: Task[None] | None = None

    def run_here(self) -> None:
        try:
            with self._in_turn():
                frame = pack(("result", self.id, self._job()))
        except PLUGIN_FAULTS as error:
            frame = pack(("error", self.id, error))
        if self.id:
            self.channel.write(frame)

    def start(self) -> None:
        context = self._context.copy() if self._context else copy_context()
        self._task = context.run(self.channel.tasks.start, self._run)

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    def allow_more(self) -> None:
        self._credit += _WINDOW // 2
        if self._credited:
            self._credited.set()

    async def emit(self, item: object) -> None:
        """Send an item, once the caller has room for it."""
        while not self._credit:
            if self._credited is None or self._credited.is_set():
                self._credited = anyio.Event()
            await self._credited.wait()
        self._credit -= 1
        self.channel.send("item", self.id, item)

    async def _run(self) -> None:
        _serving.set(self)
        try:
            with self._in_turn():
                self.channel.send("result", self.id, await self._job())
        except anyio.get_cancelled_exc_class():
            self.channel.send("error", self.id, NotRunningError("the call was cancelled"))
            raise
        except BaseException as error:  # noqa: BLE001 - raised again in the caller
            self.channel.send("error", self.id, error)
        finally:
            self.channel.forget(self)
            self._context = None

    def _in_turn(self) -> AbstractContextManager[object]:
        """Code that descends from a turn stays marked so, even once its parent call has ended."""
        if self._turn is None or current_message():
            return nullcontext()
        room, id_ = self._turn
        return tracing(Message(text="", room=room, id=id_))


def current_call() -> Served:
    served = _serving.get()
    assert served is not None
    return served
