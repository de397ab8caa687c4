"""What is wrong or unwise in a plugin that passes validation."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, Literal, Self

from attrs import evolve, frozen

from ..._contracts.catalog import CORE_DISTRIBUTION
from ..._contracts.plugin import Plugin, declared_settings
from ..._contracts.setting import Setting
from ..._loading.discover.entry_points import Candidate
from ..._loading.select.wishes import is_system_variable
from ..._secrets.names import setting_name


@frozen
class Finding:
    """One result. `subject` is the plugin, or the distribution, that it is about."""

    level: Literal["ok", "warning", "fault"]
    topic: str
    text: str
    remedy: str = ""
    traceback: str = ""
    subject: str = ""

    def about(self, subject: str) -> Self:
        return evolve(self, subject=subject)

    def masked(self, mask: Callable[[str], str]) -> Self:
        return evolve(
            self, text=mask(self.text), remedy=mask(self.remedy), traceback=mask(self.traceback)
        )


_PARTS = ("actions", "providers", "evaluators", "services", "routes", "events", "models")


def review(plugin: Plugin, candidate: Candidate) -> Iterator[Finding]:
    parts = [f"{name}: {len(getattr(plugin, name))}" for name in _PARTS if getattr(plugin, name)]
    parts += (name for name in ("init", "dispose", "storage") if getattr(plugin, name))
    summary = f"sound fields and signatures ({', '.join(parts) or 'no components'})"
    yield from list(_shape(plugin)) or [Finding("ok", "shape", summary)]

    settings = declared_settings(plugin)
    warnings = [each for setting in settings for each in _setting(setting, candidate)]
    keys = ", ".join(setting.key for setting in settings) or "none"
    yield from warnings or [Finding("ok", "settings", keys)]


def _shape(plugin: Plugin) -> Iterator[Finding]:
    for service in filter(inspect.isabstract, plugin.services):
        missing = ", ".join(sorted(vars(service)["__abstractmethods__"]))
        yield Finding("fault", "shape", f"{service.__name__} lacks {missing}", "Write each one.")
    for action in plugin.actions:
        if not action.description.strip():
            text = f"the action {action.name} has no description, which a model goes by"
            yield Finding("warning", "shape", text, "Give its function a docstring.")


def _setting(setting: Setting[Any], candidate: Candidate) -> Iterator[Finding]:
    # An alias is often there to honour another program's name, so any prefix will do for it.
    unprefixed = [key for key in (setting.key, *setting.aliases) if _is_common(key)]
    if candidate.distribution != CORE_DISTRIBUTION and not _is_own(setting.key, candidate.id):
        unprefixed.append(setting.key)
    for key in dict.fromkeys(unprefixed):
        yield Finding(
            "warning",
            "settings",
            f"{key} lacks the plugin's prefix, so it may get a value meant for something else",
            f"Call it {setting_name(candidate.id)}_{setting_name(key)}.",
        )


def _is_common(key: str) -> bool:
    return "_" not in setting_name(key) or is_system_variable(key)


def _is_own(key: str, id: str) -> bool:
    """Whether `key` starts with the id, with one of its words, or with the core's own prefix."""
    name, own = setting_name(key), setting_name(id)
    prefixes = (own.replace("_", ""), *own.split("_"), "ELIZA", "ELIZAOS")
    return name.startswith(tuple(f"{prefix}_" for prefix in prefixes))
