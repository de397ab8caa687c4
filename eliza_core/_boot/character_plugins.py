"""Which of the plugins that a character asks for it gets.

Characters get downloaded. One may add a skill to the agent, but only the operator lets strangers
in, hands over the machine, or picks a model provider that has yet to be set up.
"""

from collections.abc import Iterable, Mapping

from .._config.settings.cascade import Cascade
from .._config.settings.from_character import is_reserved_name
from .._contracts import catalog
from .._contracts.catalog import plugin_id
from .._contracts.character import Character
from .._contracts.plugin import Plugin
from .._contracts.reports import Notice
from .._loading.select.plan import Row
from .._loading.select.wishes import configured_wishes
from .._runtime.host.ordering import order_by_dependencies

_OPERATORS_CHOICE = frozenset(
    (*catalog.CHANNELS.values(), *catalog.FEATURES.values(), *catalog.PROVIDERS.values())
)


def granted(character: Character, cascade: Cascade) -> list[str]:
    """Return the ids to select. For one that is on anyway, this moves it up the plugin order."""
    ids = [plugin_id(name) for name in character.plugins]
    chosen = {wish.id for wish in configured_wishes(cascade.config, cascade)} if ids else set()
    return [id for id in ids if id in chosen or not _needs_consent(id)]


def refusals(character: Character, rows: Iterable[Row]) -> list[Notice]:
    """Say what the character asks for in vain, given the rows of a listing."""
    selected = {row.id for row in rows if row.selected}
    return [
        _notice(id, f"The character asks for {id}, which stays off", "To use it")
        for id in map(plugin_id, character.plugins)
        if _needs_consent(id) and id not in selected
    ]


def uninvited_listeners(plugins: Mapping[str, Plugin], chosen: Iterable[str]) -> dict[str, Notice]:
    """Return the plugins that must not listen, as the operator has not `chosen` them."""
    invited = with_dependencies(chosen, plugins)
    return {
        id: _notice(id, f"Only the character asks for {id}, so it does not listen", "To let it")
        for id, plugin in plugins.items()
        if id not in invited and any(service.listens for service in plugin.services)
    }


def _notice(id: str, problem: str, aim: str) -> Notice:
    return Notice(problem, f"{aim}, {_way_to_enable(id)}.", kind="character", plugin=id)


def _needs_consent(id: str) -> bool:
    return id in _OPERATORS_CHOICE or is_reserved_name(id)


def _way_to_enable(id: str) -> str:
    ways = [f"set {key}" for key, owner in catalog.PROVIDERS.items() if owner == id]
    ways += [f"add connectors.{k} to eliza.json" for k, v in catalog.CHANNELS.items() if v == id]
    return ways[0] if ways else f'add "{id}" to plugins.allow'


def with_dependencies(ids: Iterable[str], plugins: Mapping[str, Plugin]) -> dict[str, Plugin]:
    """Narrow `plugins` to `ids` and all that they depend on, keeping the order."""
    graph = {id: [*map(plugin_id, plugin.dependencies)] for id, plugin in plugins.items()}
    needed = set(order_by_dependencies(graph, ids).order)
    return {id: plugin for id, plugin in plugins.items() if id in needed}
