"""Delivering an event to its handlers."""

from typing import Any

from .._contracts.deadlines import PROVIDER_TIMEOUT
from .._contracts.events import EventContext
from .boundary import Boundary, Site, ignore
from .registry import Registry


class Events:
    def __init__(self, registry: Registry, boundary: Boundary) -> None:
        self._registry = registry
        self._boundary = boundary

    async def emit(self, name: str, /, **data: Any) -> None:
        """Run the handlers concurrently. The boundary records any failure."""
        calls = [
            self._boundary.start(
                Site(slot, "event handler", name, PROVIDER_TIMEOUT),
                handler,
                EventContext(runtime=slot.runtime, name=name, data=dict(data)),
                convert=ignore,
            )
            for slot, handler in self._registry.components.events.get(name, ())
        ]
        if calls:
            await self._boundary.finish_all(calls)
