"""MCP servers as plugins. Every start imports this module, so it imports little."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from eliza_core import Candidate, Wish, hookimpl

_DISTRIBUTION = "eliza-plugin-mcp"


@hookimpl
def eliza_discover_plugins(
    config: Mapping[str, Any],
    config_path: Path | None,
    env: Mapping[str, str],
    get_setting: Callable[[str], str | None],
) -> Iterator[Candidate]:
    if not (config.get("mcp") or config.get("mcpServers") or get_setting("MCP_CONFIG")):
        return
    from ._config import Inputs, read_entries
    from ._plugin import plugin_for

    for entry in read_entries(Inputs(config, config_path, env, get_setting)):
        yield Candidate(id=entry.id, plugin=plugin_for(entry), distribution=_DISTRIBUTION)


@hookimpl
def eliza_select_plugins(candidates: Sequence[Candidate]) -> Iterator[Wish]:
    for candidate in candidates:
        if candidate.distribution == _DISTRIBUTION:
            from ._plugin import wish_for

            yield wish_for(candidate)
