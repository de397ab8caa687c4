"""A plugin's long-lived part."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from .runtime import Runtime


class Service:
    """An object that lives as long as the runtime. Override the steps that you need.

    Others find it with `runtime.get_service(service_type)`. Set `listens` on a connector or a
    server, so that it starts only under `eliza start` or `listen=True`.
    """

    service_type: ClassVar[str]
    listens: ClassVar[bool] = False

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    async def start(self) -> None:
        """Get ready. A failure leaves the plugin degraded. `stop` runs in the same task."""

    async def run(self) -> None:
        """Work until cancelled, from the moment that every plugin has started.

        After a crash it is called again, with backoff. A `PermanentError` degrades the plugin.
        """

    async def stop(self) -> None:
        """Release what `start` acquired. `run` has ended by then."""
