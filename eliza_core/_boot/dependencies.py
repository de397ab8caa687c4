"""What else has to run for some plugins to run."""

from collections.abc import Iterable, Mapping

from .._contracts.ids import plugin_id
from .._contracts.plugin import Plugin


def with_dependencies(ids: Iterable[str], plugins: Mapping[str, Plugin]) -> dict[str, Plugin]:
    """Narrow `plugins` to `ids` and all that they depend on, keeping the order."""
    needed: set[str] = set()
    waiting = list(ids)
    while waiting:
        if (id := waiting.pop()) in plugins and id not in needed:
            needed.add(id)
            waiting += map(plugin_id, plugins[id].dependencies)
    return {id: plugin for id, plugin in plugins.items() if id in needed}
