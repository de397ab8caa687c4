"""Starting one slot, and stopping it."""

from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

import anyio
from attrs import evolve

from ..._contracts.core_settings import ACTION_TIMEOUT, MODEL_TIMEOUT, PLUGIN_TIMEOUT
from ..._contracts.errors import ConfigError
from ..._contracts.plugin import declared_settings
from ..._contracts.reports import PluginState
from ..calls.boundary import Boundary, CallError, CallSite, ignore
from ..calls.slot import Phase, Slot
from ..calls.tasks import Tasks
from ..calls.tracing import tracing
from ..options import RuntimeOptions
from .history import History
from .registry import Registry
from .services import ServiceHost
from .state import RunState


class Steps:
    """What is done to a slot. `Lifecycle` decides when."""

    def __init__(
        self,
        *,
        options: RuntimeOptions,
        state: RunState,
        registry: Registry,
        boundary: Boundary,
        history: History,
        tasks: Tasks,
    ) -> None:
        self.undo_storage = AsyncExitStack()
        """The storage outlives its plugin's services, since every other plugin may use it."""
        self._options = options
        self._state = state
        self._registry = registry
        self._boundary = boundary
        self._history = history
        self._tasks = tasks

    async def start(self, slot: Slot, *, keeps_storage: bool) -> bool:
        """Try once, and give the slot its state. Say True if it failed and a retry may help."""
        try:
            config = self._settings(slot)
        except ConfigError as error:
            slot.set_state(PluginState.NEEDS_CONFIG, error.problem, remedy=error.remedy)
            return False
        failure = None
        with tracing() as trace:
            try:
                await self._acquire(slot, config, keeps_storage=keeps_storage)
            except CallError as error:
                failure = error
        slot.update(evolve(slot.report, spans=(*slot.loaded.spans, *trace.spans)))
        if failure:
            _degrade(slot, failure)
            return failure.retryable
        if not slot.withdrawn:  # A service may have been lost while a later one started.
            slot.serving = True
            slot.set_state(PluginState.ACTIVE, slot.loaded.reason)
        return False

    async def drain(self, slots: Iterable[Slot]) -> None:
        """Wait for the work in flight, but no longer than one call may take."""
        watched = tuple(slots)

        def is_idle() -> bool:
            holds = (hold for slot in watched for hold in slot.holds)
            return self._state.is_stopping or all(hold.excused for hold in holds)

        with anyio.move_on_after(max(map(self._boundary.seconds, (ACTION_TIMEOUT, MODEL_TIMEOUT)))):
            await self._registry.until(is_idle)

    async def stop(self, slot: Slot) -> None:
        """Undo what `start` did, in reverse."""
        slot.phase, slot.serving = Phase.STOPPING, False
        try:
            await slot.undo.aclose()
        finally:
            slot.phase = Phase.STOPPED

    async def _acquire(self, slot: Slot, config: dict[str, Any], *, keeps_storage: bool) -> None:
        plugin = slot.plugin = slot.as_loaded
        slot.set_warning("set_actions", None)
        undo_init = self.undo_storage if keeps_storage else slot.undo
        if plugin.init:
            site = CallSite(slot, "init", "", PLUGIN_TIMEOUT, quiet=True)
            await self._boundary.call(site, plugin.init, config, slot.runtime, convert=ignore)
        if plugin.dispose:
            undo_init.push_async_callback(self._dispose, slot, plugin.dispose)
        if keeps_storage:
            undo_init.push_async_callback(self._history.close)
            await self._history.open(slot)
        may_run = partial(self._wait_until_active, slot) if self._options.run_services else None
        for service in plugin.services:
            if not service.listens or (self._options.listen and slot.may_listen):
                host = ServiceHost(
                    slot, service, self._boundary, self._tasks, partial(_degrade, slot)
                )
                slot.undo.push_async_callback(host.stop)
                await host.start(may_run)
                if self._options.wait_ready or self._options.strict:
                    await host.wait_ready()

    async def _wait_until_active(self, slot: Slot) -> None:
        await self._state.ready.wait()
        await self._registry.until(lambda: slot.active)

    async def _dispose(self, slot: Slot, dispose: Callable[..., object]) -> None:
        site = CallSite(slot, "dispose", "", PLUGIN_TIMEOUT)
        with suppress(CallError):  # The boundary has made it a warning.
            await self._boundary.call(site, dispose, slot.runtime, convert=ignore)

    def _settings(self, slot: Slot) -> dict[str, Any]:
        """Resolve the plugin's own settings. Raises `ConfigError` if one is wrong or missing."""
        declared, read = declared_settings(slot.plugin), slot.runtime.get_setting
        cascade = self._options.cascade
        config = {key: read(key) for key in cascade.private_keys(slot.id)}
        config |= {setting.key: read(setting) for setting in declared}
        unset = [s for s in declared if s.required and config[s.key] is None]
        if unset:
            keys = " and ".join(setting.key for setting in unset)
            notes = "".join(f" {s.key}: {s.description}" for s in unset if s.description)
            ignored = filter(None, (cascade.ignored(s, plugin=slot.id) for s in unset))
            causes = "".join(f"; {each.key} from {each.source} is {each.why}" for each in ignored)
            raise ConfigError(
                f"{keys} {'is' if len(unset) == 1 else 'are'} not set{causes}",
                remedy=f'Set {keys} in the environment, or under "env" in eliza.json.{notes}',
            )
        return config


def _degrade(slot: Slot, failure: CallError) -> None:
    if not slot.withdrawn:
        slot.set_warning("init", None)  # It is about to be the reason.
        slot.set_state(
            PluginState.DEGRADED,
            failure.problem,
            remedy=failure.remedy,
            traceback=failure.traceback,
        )
