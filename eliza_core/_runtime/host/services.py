"""The life of one service."""

import time
from collections.abc import Awaitable, Callable

import anyio

from ..._contracts.components import Service
from ..._contracts.core_settings import PLUGIN_TIMEOUT
from ..._contracts.errors import ConfigError, PermanentError, PluginError
from ..._contracts.reports import PluginState
from ..calls.boundary import Boundary, CallError, CallSite, ignore
from ..calls.slot import Slot
from ..calls.tasks import Task, Tasks, abandon, backoff
from ..calls.tracing import record

_HEALTHY_SECONDS = 60.0


class ServiceElsewhere(Service):
    """Only starts and stops a service in another process, and so is given to nobody."""


class ServiceHost:
    """Starts, supervises and stops a service.

    `start` and `stop` share one task, so a service may open a task group or a client in the
    first and close it in the second. `give_up` is told if the service is lost for good.
    """

    def __init__(
        self,
        slot: Slot,
        service_class: type[Service],
        boundary: Boundary,
        tasks: Tasks,
        give_up: Callable[[CallError], None],
    ) -> None:
        self._slot = slot
        self._class = service_class
        self._boundary = boundary
        self._tasks = tasks
        self._give_up = give_up
        self._seconds = boundary.seconds(PLUGIN_TIMEOUT)
        self._service: Service | None = None
        self._failure: BaseException | None = None
        self._settled = anyio.Event()
        self._stopping = anyio.Event()
        self._runner: Task[None] | None = None
        self._life: Task[None]

    def _site(self, step: str) -> CallSite:
        return CallSite(self._slot, "service", f"{self._class.service_type} {step}", PLUGIN_TIMEOUT)

    async def start(self, ready: Callable[[], Awaitable[None]] | None) -> None:
        """Start the service. Given `ready`, run it once that has returned. Raises `CallError`."""
        site, began = self._site("start"), time.time()
        self._life = self._tasks.start(self._live)
        try:
            with anyio.move_on_after(self._seconds):
                await self._settled.wait()
        finally:
            service, error = self._service, self._failure
            if service is None:
                await abandon(self._life)
        failure = None if service else self._boundary.failure(site, error)
        record(site.span(began, time.time() - began, failure.cause if failure else ""))
        if failure:
            raise failure
        assert service is not None
        self._slot.services.append(service)
        if ready is not None:
            self._runner = self._tasks.start_unwatched(lambda: self._supervise(service, ready))

    async def wait_ready(self) -> None:
        """Call that step of the started service, if it has one. Raises `CallError`."""
        if self._service and self._class.wait_ready is not Service.wait_ready:
            site = self._site("wait_ready")._replace(quiet=True)
            try:
                await self._boundary.call(site, self._service.wait_ready, convert=ignore)
            finally:
                # A failure here becomes the plugin's failure reason, so it needs no warning too.
                self._slot.set_warning(str(site), None)

    async def stop(self) -> None:
        """End `run`, then call `stop`. A failure of either becomes a warning."""
        if self._service is None or self._stopping.is_set():
            return
        if self._runner:
            self._runner.cancel()
            with anyio.move_on_after(self._seconds):
                await self._runner.wait()
        self._slot.services[:] = [s for s in self._slot.services if s is not self._service]
        already_lost = self._life.done
        self._stopping.set()
        with anyio.move_on_after(self._seconds):
            await self._life.wait()
        if not already_lost and (self._failure or not self._life.done):
            failure = self._boundary.failure(self._site("stop"), self._failure)
            self._slot.set_warning(str(self._site("stop")), str(failure))
        await abandon(self._life)

    async def _live(self) -> None:
        try:
            service = self._class(self._slot.runtime)
            await self._step(service, "start")
            self._service = service
            self._settled.set()
            try:
                await self._stopping.wait()
            finally:
                await self._step(service, "stop")
        except BaseException as error:
            self._failure = error
            if self._service and not self._stopping.is_set():
                self._lost(error)
            raise
        finally:
            self._settled.set()

    def _lost(self, error: BaseException) -> None:
        if not isinstance(error, anyio.get_cancelled_exc_class()):
            # A task group that `start` left open has crashed.
            self._give_up(self._boundary.failure(self._site("task"), error))
            return
        self._slot.set_state(
            PluginState.DEGRADED,
            f"service {self._class.service_type} was cancelled, as when its event loop ends",
            remedy="Keep the event loop running until the runtime has been stopped.",
        )

    async def _step(self, service: Service, step: str) -> None:
        await self._boundary.invoke(self._slot, getattr(service, step))

    async def _supervise(self, service: Service, ready: Callable[[], Awaitable[None]]) -> None:
        await ready()
        site, crashes = self._site("run"), 0
        while True:
            began = anyio.current_time()
            error = await self._run_once(service)
            if error is None:
                return
            if isinstance(error, KeyboardInterrupt):  # No caller is there to pass it on to.
                error = PluginError("it raised KeyboardInterrupt")
            failure = self._boundary.failure(site, error)
            if _is_permanent(error):
                self._give_up(failure)
                return
            crashes = 1 if anyio.current_time() - began > _HEALTHY_SECONDS else crashes + 1
            took = anyio.current_time() - began
            self._slot.set_warning(
                str(site),
                f"{failure.problem}. It is restarted with backoff.",
                call=site.span(time.time() - took, took, failure.cause),
            )
            self._slot.logger.debug("%s", failure.traceback)
            await anyio.sleep(backoff(crashes, first=0.25, longest=60))

    async def _run_once(self, service: Service) -> BaseException | None:
        run = self._tasks.start(lambda: self._step(service, "run"))
        try:
            with anyio.move_on_after(_HEALTHY_SECONDS) as probation:
                await run.wait()
            if probation.cancelled_caught:
                self._slot.set_warning(str(self._site("run")), None)
                await run.wait()
        finally:
            run.cancel()
            with anyio.move_on_after(self._seconds, shield=True):
                await run.wait()
        return run.error


def _is_permanent(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(_is_permanent(inner) for inner in error.exceptions)
    return isinstance(error, PermanentError | ConfigError)
