"""The one place where the runtime calls plugin code."""

from __future__ import annotations

import inspect
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import anyio
import anyio.lowlevel

from ..._config.settings.cascade import Cascade
from ..._config.settings.core import core_value
from ..._contracts.components import Verdict
from ..._contracts.core_settings import DEADLINES
from ..._contracts.errors import (
    ConfigError,
    ElizaError,
    PermanentError,
    PluginError,
    PromptTooLongError,
    describe,
    first_error,
)
from ..._contracts.limits import MAX_ERROR_CHARACTERS, MAX_TRACEBACK_CHARACTERS, shorten
from ..._contracts.reports import Span
from ..._contracts.setting import Setting
from .deadline import Deadline, current_deadline
from .slot import Slot
from .tasks import Task, Tasks, abandon
from .threads import Workers
from .tracing import record

T = TypeVar("T")

_MAX_DEADLINES = 10
_PERMANENT = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    ConfigError,
    ImportError,
    LookupError,
    NameError,
    NotImplementedError,
    PermanentError,
    SystemExit,
    TypeError,
    ValueError,
)


class CallSite(NamedTuple):
    """Names a piece of plugin code and the setting that limits its time.

    A `quiet` site's failures are not logged, because its caller reports them. `timeout` is the
    code's own, in place of the setting's.
    """

    slot: Slot
    kind: str
    name: str
    deadline: Setting[float]
    quiet: bool = False
    timeout: float | None = None

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip()

    def span(self, start: float, seconds: float, error: str = "") -> Span:
        plugin = self.slot.id
        return Span(
            kind=self.kind, name=self.name, plugin=plugin, start=start, seconds=seconds, error=error
        )


class CallError(PluginError):
    """Plugin code raised `error`, or ran late if that is None. `cause` says which, masked."""

    def __init__(
        self, site: CallSite, cause: str, remedy: str, error: BaseException | None
    ) -> None:
        super().__init__(f"{site} failed: {cause}", remedy=remedy)
        self.cause = cause
        self.message = cause
        """The cause without the name of the exception's class."""
        self.error = error
        self.traceback = ""

    @property
    def retryable(self) -> bool:
        """Whether time might cure it. Network errors come in too many classes to list them."""
        return self.error is None or not isinstance(first_error(self.error), _PERMANENT)


def wrong_type(value: object, expected: str) -> PluginError:
    return PluginError(f"it returned {type(value).__name__}, not {expected}")


class Call(Generic[T]):
    """A call in progress, in a task of its own so that it can be left behind."""

    def __init__(
        self, site: CallSite, seconds: float, job: Callable[[Call[T]], Awaitable[T]], tasks: Tasks
    ) -> None:
        self.site = site
        self._job = job
        self._seconds = seconds
        self._began = time.time()
        self._clock = self._alive = time.perf_counter()
        self._took: float | None = None
        self._paused = False
        self._deadline = Deadline()
        self.task: Task[T] = tasks.start(self._run)

    async def _run(self) -> T:
        current_deadline.set(self._deadline)
        try:
            return await self._job(self)
        finally:
            self._deadline.is_running = False
            self._took = time.perf_counter() - self._clock

    def extend(self) -> None:
        """Start the deadline afresh, because the call has shown a sign of life."""
        self._alive = time.perf_counter()

    def renew(self) -> None:
        """Like `extend`, but the call does not get more than ten deadlines in all."""
        last = self._clock + (_MAX_DEADLINES - 1) * self._seconds
        self._alive = max(self._alive, min(time.perf_counter(), last))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Keep the deadline from passing, and start it afresh afterwards."""
        self._paused = True
        try:
            yield
        finally:
            self._paused = False
            self.extend()

    def span(self, error: str = "") -> Span:
        return self.site.span(self._began, self._took or time.perf_counter() - self._clock, error)

    async def wait(self) -> None:
        renewed = None
        while not self.task.done and renewed != self._alive:
            renewed = self._alive
            with anyio.move_on_after(renewed + self._seconds - time.perf_counter()):
                await self.task.wait()
            if self._paused:
                self.extend()
        self._deadline.is_running, self._deadline.was_missed = False, not self.task.done


class Boundary:
    """Turns whatever plugin code does, short of Ctrl-C, into a value or a `CallError`, on time."""

    def __init__(self, cascade: Cascade, tasks: Tasks, workers: Workers) -> None:
        self._mask = cascade.secrets.mask
        self._tasks = tasks
        self._workers = workers
        self._seconds = {setting.key: core_value(cascade, setting) for setting in DEADLINES}

    def seconds(self, deadline: Setting[float]) -> float:
        return self._seconds[deadline.key]

    async def invoke(
        self,
        slot: Slot,
        function: Callable[..., object],
        *args: object,
        call: Call[Any] | None = None,
    ) -> Any:
        """Call a sync or async function, unguarded: for use within a job.

        As part of a `call`, a sync function waits for a free thread, at no cost to the deadline.
        """
        slot.note_call()
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            result = function(*args)
        elif call:
            result = await self._workers.run_in_turn(
                slot.threads, call.site.kind, partial(function, *args), call.paused
            )
        else:
            result = await self._workers.run(partial(function, *args), slot.threads)
        return await result if inspect.isawaitable(result) else result

    def start_job(self, site: CallSite, job: Callable[[Call[T]], Awaitable[T]]) -> Call[T]:
        """Begin `job`, which is core code that calls plugin code. Pass the result to `finish`."""
        return Call(site, site.timeout or self.seconds(site.deadline), job, self._tasks)

    def start(
        self,
        site: CallSite,
        function: Callable[..., object],
        *args: object,
        convert: Callable[[Any], T],
    ) -> Call[T]:
        """Begin `function(*args)`. `convert` reads its result, and raises if that is no good."""

        async def job(call: Call[T]) -> T:
            return convert(await self.invoke(site.slot, function, *args, call=call))

        return self.start_job(site, job)

    async def finish_all(self, calls: Sequence[Call[T]]) -> list[T | CallError]:
        """Wait for each call until its deadline, and give its value or its failure."""
        try:
            if not all(call.task.done for call in calls):
                await anyio.lowlevel.checkpoint()  # Most calls end at once, and need no timer.
            for call in calls:
                await call.wait()
        finally:
            late = {call for call in calls if not call.task.done}
            await abandon(*(call.task for call in late))
        return [self._outcome(call, late=call in late) for call in calls]

    async def finish(self, call: Call[T]) -> T:
        """Wait for one call. Raises `CallError`."""
        [outcome] = await self.finish_all([call])
        if isinstance(outcome, CallError):
            raise outcome
        return outcome

    async def call(
        self,
        site: CallSite,
        function: Callable[..., object],
        *args: object,
        convert: Callable[[Any], T],
    ) -> T:
        return await self.finish(self.start(site, function, *args, convert=convert))

    def clean(self, error_text: str) -> str:
        """Return a plugin's error text as it may be shown: masked, and not too long."""
        return shorten(self._mask(error_text), MAX_ERROR_CHARACTERS)

    def failure(self, site: CallSite, error: BaseException | None) -> CallError:
        """Describe an exception from plugin code, or with None its missed deadline."""
        if isinstance(error, KeyboardInterrupt):
            raise error
        if error is None:
            cause = f"it timed out after {site.timeout or self.seconds(site.deadline):g} s"
            limit = "its timeout" if site.timeout else site.deadline.key
            return CallError(site, cause, f"Raise {limit} if it needs longer.", None)
        inner = first_error(error)
        remedy = inner.remedy if isinstance(inner, ElizaError) else ""
        remedy = remedy or "Fix or update the plugin, or add it to plugins.deny."
        failure = CallError(site, self.clean(describe(error)), self.clean(remedy), error)
        failure.message = self.clean(describe(error, with_class=False))
        detail = "".join(traceback.format_exception(error))
        failure.traceback = shorten(self._mask(detail), MAX_TRACEBACK_CHARACTERS)
        # An embedder may print the chain, so an exception that holds a secret stays out of it.
        failure.__cause__ = error if detail == failure.traceback else PluginError(failure.traceback)
        return failure

    def _outcome(self, call: Call[T], *, late: bool) -> T | CallError:
        site = call.site
        if call.task.returned and not late:
            record(call.span())
            site.slot.set_warning(str(site), None)
            return call.task.value
        if late or call.task.error:
            failure = self.failure(site, None if late else call.task.error)
        else:
            failure = CallError(site, "it was cancelled, as the runtime stopped", "", None)
        record(span := call.span(failure.cause))
        # A prompt that is too long is the caller's fault, and says nothing about the model.
        at_fault = None if isinstance(failure.error, PromptTooLongError) else span
        site.slot.set_warning(str(site), str(failure), log=not site.quiet, call=at_fault)
        site.slot.logger.debug("%s\n%s", failure.problem, failure.traceback)
        return failure


def ignore(_: object) -> None:
    """The `convert` for a call whose result means nothing."""


def as_verdict(value: object) -> Verdict:
    """The `convert` for an evaluator that may decide."""
    if value is None:
        return Verdict()
    if not isinstance(value, Verdict) or not isinstance(value.text, str | None):
        raise wrong_type(value, "a Verdict or None")
    return value
