"""The core's own behaviour, as implementations of its hooks."""

import os
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from ..._config.settings.cascade import Cascade
from ..._contracts import catalog
from ..discover.entry_points import Candidate, Discovery, Problem, discover
from ..load import dropins
from ..load.exports import Export, load_export
from ..select import wishes as selection
from ..select.wishes import CharacterWish, Wish
from .specs import hookimpl


def environments_folder(cascade: Cascade) -> Path | None:
    """Return where this agent keeps the environments of isolated plugins."""
    state_dir = cascade.state_dir
    return Path(state_dir, "environments") if state_dir else None


def discover_for(cascade: Cascade) -> Discovery:
    """List what is installed for this agent: beside the core, and in environments of their own."""
    folder = environments_folder(cascade)
    if folder is None or not os.path.isdir(folder):
        return discover()
    from ..discover.environments import with_environments

    return with_environments(discover(), folder)


class CoreHooks:
    """Offers and votes for what the arguments, the config and the settings name."""

    def __init__(self, cascade: Cascade, installed: Discovery, *, seconds: float) -> None:
        self._cascade = cascade
        self._config = cascade.config
        self._installed = installed
        self._seconds = seconds
        self._given: list[Candidate] = []
        self._asked: list[Wish] = []
        self.problems = list(installed.problems)

    def ask(self, plugins: Sequence[object], extra: Sequence[str], wanted: Sequence[str]) -> None:
        """Take in `plugins=`, the `--plugin` values and the character's plugin names."""
        for position, value in enumerate(plugins, 1):
            if isinstance(value, os.PathLike):
                value = dropins.from_path(value, origin="plugins=")
            elif not isinstance(value, str):
                value = dropins.from_object(value, position=position, seconds=self._seconds)
            self._ask(value, "it was passed in plugins=")
        for text in extra:
            named = dropins.from_path(text, origin="--plugin") if dropins.is_path(text) else text
            self._ask(named, "--plugin names it")
        self._asked += (CharacterWish(id=name, reason="the character lists it") for name in wanted)

    def _ask(self, plugin: Candidate | str, reason: str) -> None:
        if isinstance(plugin, Candidate):
            self._given.append(plugin)
        self._asked.append(Wish(id=plugin if isinstance(plugin, str) else plugin.id, reason=reason))

    @hookimpl(tryfirst=True)
    def eliza_discover_plugins(self) -> list[Candidate]:
        candidates = [*self._given, *self._installed.plugins]
        candidates += (
            Candidate(id=id, location=problem.path, origin="damaged", problem=problem)
            for problem in self._installed.problems
            for id in problem.ids
        )
        for text in self._config.get("plugins", "load", "paths", default=()):
            path = self._config.resolve_path(text)
            try:
                candidates += dropins.from_load_path(path)
            except (OSError, ValueError) as error:
                fault = f"it holds no plugins ({getattr(error, 'strerror', error)})"
                self.problems.append(Problem(str(path), fault, "Correct plugins.load.paths."))
        return candidates

    @hookimpl(tryfirst=True)
    def eliza_select_plugins(self, candidates: Sequence[Candidate]) -> list[Wish]:
        known = {each.id for each in candidates} | catalog.DIRECT_MODEL_PROVIDERS
        return [
            *selection.core_wishes(),
            *self._asked,
            *selection.configured_wishes(self._config, self._cascade, candidates),
            *(wish for wish in selection.model_wishes(self._cascade) if wish.id in known),
            *selection.vetoes(self._config, self._cascade),
        ]

    @hookimpl(trylast=True)
    def eliza_find_plugin_export(self, module: ModuleType, candidate: Candidate) -> Export:
        return load_export(module, candidate.id, seconds=self._seconds)
