"""Finding the plugin among the things that a module exports."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import NamedTuple

from ..._contracts import catalog
from ..._contracts.components import Action, Evaluator, Provider, Route, Service
from ..._contracts.errors import PLUGIN_FAULTS, PluginError, describe
from ..._contracts.models import Tool
from ..._contracts.plugin import Plugin
from ..._contracts.setting import Setting
from ..._validation.foreign import peek, public_names, read
from .importing import guarded

_COMPONENTS = (Action, Evaluator, Provider, Route, Service, Setting, Tool)
_LABELS = ("name", "description")
_LISTS = ("services", "providers", "actions", "routes", "events")
_CONVENTIONAL = ("default", "plugin")
_ITSELF = ""

_Shape = Callable[[object], bool]


class Export(NamedTuple):
    """What was found, at which `step` (1 to 6), under which `name` (empty for the module)."""

    value: object
    step: int
    name: str
    warnings: tuple[str, ...] = ()


def looks_like_plugin(obj: object) -> bool:
    """Say whether an object or a mapping has a plugin's full shape.

    That is a string `name` and `description`, and either a callable `init` or a list or tuple in
    one of `services`, `providers`, `actions`, `routes` and `events`. Every `Plugin` has it.
    """
    with suppress(*PLUGIN_FAULTS):
        return isinstance(obj, Plugin) or (_is_labelled(obj) and _has_content(obj))
    return False


def find_runtime_plugin_export(module: object, *, plugin_id: str | None = None) -> Export | None:
    """Find the plugin in a module, a namespace or a mapping. The first step to match wins.

    The steps are `default`; `plugin`; the module itself; other names that start or end with
    "plugin"; the remaining names; and last, an export with only a name and a description.
    A tie goes to the candidate named like `plugin_id` (by default, like the module), else to the
    first, with a warning. An attribute that raises is passed over.
    """
    for step, names, shape in _steps(module):
        found = _matches(module, names, shape)
        if not found:
            continue
        name = next(iter(found))
        if len({id(value) for value in found.values()}) == 1:
            return Export(found[name], step, name)
        if namesake := _namesake(found, plugin_id or _implied_id(module)):
            return Export(found[namesake], step, namesake)
        warning = (
            f"several plugins are exported ({', '.join(f'`{each}`' for each in found)}) and "
            f"`{name}` was taken: export the right one as `plugin`"
        )
        return Export(found[name], step, name, (warning,))
    return None


def near_misses(module: object) -> list[str]:
    """Name everything in `module` that may have been meant as its plugin, and what it lacks."""
    exported = [*_CONVENTIONAL, *_exported_names(module)]
    misses = []
    for name in dict.fromkeys([*exported, *public_names(module)]):
        try:
            miss = _miss(name, read(module, name), exported=name in exported)
        except PLUGIN_FAULTS as error:
            miss = f"cannot be read: {describe(error)}" if _is_suggestive(name) else None
        if miss:
            misses.append(f"`{name}` {miss}")
    if _has_part_of_shape(module) and not _is_labelled(module):
        misses.append(f"the module itself {_lack(module)}")
    return misses


def _steps(module: object) -> Iterator[tuple[int, list[str], _Shape]]:
    yield 1, ["default"], looks_like_plugin
    yield 2, ["plugin"], looks_like_plugin
    yield 3, [_ITSELF], looks_like_plugin
    others = [name for name in _exported_names(module) if name not in _CONVENTIONAL]
    suggestive = [name for name in others if _is_suggestive(name)]
    yield 4, suggestive, looks_like_plugin
    yield 5, [name for name in others if not _is_suggestive(name)], looks_like_plugin
    yield 6, suggestive, _is_labelled
    for name in (_ITSELF, *_CONVENTIONAL):
        yield 6, [name], _is_labelled


def _matches(module: object, names: list[str], shape: _Shape) -> dict[str, object]:
    found = {}
    for name in names:
        # Even isinstance can raise: a lazy proxy computes its __class__.
        with suppress(*PLUGIN_FAULTS):
            value = module if name == _ITSELF else read(module, name)
            if (name == _ITSELF or not isinstance(value, ModuleType)) and shape(value):
                found[name] = value
    return found


def _exported_names(module: object) -> list[str]:
    declared = peek(module, "__all__")
    if isinstance(declared, list | tuple):
        return [name for name in declared if isinstance(name, str) and name != _ITSELF]
    return public_names(module)


def _is_suggestive(name: str) -> bool:
    lower = name.lower()
    return name in _CONVENTIONAL or lower.startswith("plugin") or lower.endswith("plugin")


def _is_labelled(obj: object) -> bool:
    return not isinstance(obj, (type, *_COMPONENTS)) and not _missing_labels(obj)


def _missing_labels(obj: object) -> list[str]:
    return [label for label in _LABELS if not isinstance(peek(obj, label), str)]


def _has_content(obj: object) -> bool:
    return callable(peek(obj, "init")) or any(
        isinstance(peek(obj, name), list | tuple) for name in _LISTS
    )


def _has_part_of_shape(obj: object) -> bool:
    return _has_content(obj) or not _missing_labels(obj)


def _implied_id(module: object) -> str:
    """Take the last telling part of the module's name: `acme.plugin` is `acme`."""
    name = peek(module, "__name__")
    return name.removesuffix(".plugin").rpartition(".")[2] if isinstance(name, str) else ""


def _namesake(found: Mapping[str, object], plugin_id: str) -> str | None:
    """Prefer a plugin whose own name is the id to one in a variable like `acme_plugin`."""
    wanted = catalog.plugin_id(plugin_id)
    for name, value in found.items():
        label = peek(value, "name")
        if isinstance(label, str) and catalog.plugin_id(label) == wanted:
            return name
    for name in found:
        if catalog.plugin_id(name.lower().removesuffix("plugin")) == wanted:
            return name
    return None


def _miss(name: str, value: object, *, exported: bool) -> str | None:
    suggestive = _is_suggestive(name)
    if value is None or value is Plugin:
        return None
    if isinstance(value, ModuleType):
        return "is a module: import the plugin from it" if suggestive else None
    if isinstance(value, _COMPONENTS):
        return "is only a part of a plugin: list it in `plugin = Plugin(...)`"
    if not suggestive and not _has_part_of_shape(value):
        return None
    if isinstance(value, type):
        return "is a class: export an instance"
    if isinstance(value, FunctionType):
        return "is a function: export the plugin that it makes"
    if lack := _lack(value):
        return lack
    if not exported:
        return "is not in `__all__`: add it"
    return "has no components and no `init`: add one, or export it as `plugin`"


def _lack(obj: object) -> str | None:
    missing = " and ".join(f"`{label}`" for label in _missing_labels(obj))
    return f"lacks a string {missing}" if missing else None


def load_export(module: object, id: str, *, seconds: float) -> Export:
    """Search `module` behind the error boundary. Raises `PluginError` if it exports no plugin."""

    def search() -> Export | list[str]:
        return find_runtime_plugin_export(module, plugin_id=id) or near_misses(module)

    found = guarded(search, doing="searching its module", seconds=seconds)
    if isinstance(found, Export):
        return found
    raise PluginError(
        "its module exports no plugin" + (f": {'; '.join(found)}" if found else ""),
        remedy="Add `plugin = Plugin(name=..., description=...)` to the module.",
    )
