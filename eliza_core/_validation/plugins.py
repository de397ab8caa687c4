"""Turning whatever a module exported into one sound `Plugin`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

import attrs

from .._contracts.components import Action, Evaluator, Provider, Route
from .._contracts.errors import PLUGIN_FAULTS, PluginError, describe
from .._contracts.plugin import Plugin
from .._contracts.setting import Setting
from .foreign import likely_meant, peek, public_names, read
from .rules import FIELD_RULES, WHOLE_RULES, kind_of

_COMPONENTS: Mapping[str, type] = {
    "actions": Action,
    "providers": Provider,
    "evaluators": Evaluator,
    "routes": Route,
    "settings": Setting,
}
_NEWER_FIELDS = ("dispose", "after", "confirm", "for_model", "timeout")
"""An object that was written for an older core may use these names for something else."""
_NEVER_WRITTEN_OUT = (type, str, bytes, int, float, list, tuple, set, type(None), *FIELD_RULES)


def to_plugin(export: object) -> tuple[Plugin | None, list[str]]:
    """Return the `Plugin` that `export` stands for, or None and every fault found in it.

    The plugin and each of its components may be our own type, a mapping, or any object with
    the same fields. A sound `Plugin` is returned as it is.
    """
    faults: list[str] = []
    try:
        plugin = _convert(Plugin, export, faults)
        if plugin is not None:
            plugin = _with_own_components(plugin, faults)
    except PLUGIN_FAULTS as error:
        faults.append(f"the plugin cannot be read: {describe(error)}")
    return (None, faults) if faults else (plugin, faults)


def _with_own_components(plugin: Plugin, faults: list[str]) -> Plugin:
    converted: dict[str, Any] = {}
    for field in _COMPONENTS:
        given = getattr(plugin, field)
        components = _components(field, given, faults)
        if components and any(new is not old for new, old in zip(components, given, strict=True)):
            converted[field] = components
    return replace_fields(plugin, **converted) if converted else plugin


def replace_fields(plugin: Plugin, **changes: Any) -> Plugin:
    """Unlike `attrs.evolve`, this also works for a subclass with a constructor of its own."""
    return Plugin(**{name: getattr(plugin, name) for name in attrs.fields_dict(Plugin)} | changes)


def sound_actions(given: Iterable[object]) -> tuple[list[Action], str | None]:
    """Return the actions that can be used, and a warning that names the others, if any."""
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise PluginError(
            f"set_actions() was given a {type(given).__name__}", remedy="Pass a list of Actions."
        )
    actions: dict[str, Action] = {}
    left_out = []
    for index, source in enumerate(given):
        action, faults = None, list[str]()
        try:
            action = _convert(Action, source, faults)
        except PLUGIN_FAULTS as error:
            faults.append(f"it cannot be read: {describe(error)}")
        if action and not faults and actions.setdefault(action.name, action) is not action:
            faults.append("an earlier one has its name")
        if faults:
            left_out.append(f"{_label(action) or f'actions[{index}]'}: {'; '.join(faults)}")
    warning = f"these actions are left out: {' | '.join(left_out)}"
    return list(actions.values()), warning if left_out else None


def _components(field: str, given: object, faults: list[str]) -> list[Any]:
    cls = _COMPONENTS[field]
    if not isinstance(given, list | tuple):
        faults.append(f"`{field}` must be a list of {cls.__name__}s, not {kind_of(given)}")
        return []
    components = []
    for index, source in enumerate(given):
        own: list[str] = []
        components.append(_convert(cls, source, own))
        label = _label(components[-1])
        where = f"{field}[{index}] ({label})" if label else f"{field}[{index}]"
        faults += (f"{where}: {fault}" for fault in own)
    if cls in (Action, Provider, Route):
        for label, count in Counter(map(_label, components)).items():
            if label and count > 1:
                faults.append(f"`{field}` has {label!r} {count} times: rename or remove one")
    return components


def _label(component: object) -> str:
    if isinstance(component, Route):
        return f"{component.method} {component.path}"
    label = getattr(component, "key" if isinstance(component, Setting) else "name", None)
    return label if isinstance(label, str) else ""


def _convert(cls: type, source: object, faults: list[str]) -> Any:
    """Return `source` as a `cls`, sound or not, or None if it is no such thing at all."""
    absent: list[str] = []
    if isinstance(source, cls):
        built = source
    elif mistake := _wrong_kind(cls, source):
        faults.append(mistake)
        return None
    else:
        built, absent = _build(cls, source, faults)
    for name, rule in FIELD_RULES[cls].items():
        if name not in absent:
            faults += (f"`{name}` {fault}" for fault in rule(getattr(built, name)))
    if cls in WHOLE_RULES and "handler" not in absent:
        faults += WHOLE_RULES[cls](built)
    return built


def _wrong_kind(cls: type, source: object) -> str | None:
    first_field = attrs.fields(cls)[0].name
    if callable(source) and not isinstance(source, type) and peek(source, first_field) is None:
        name = peek(source, "__name__") or kind_of(source)
        call = f"{cls.__name__}({name})" if cls in (Action, Evaluator) else f"{cls.__name__}(...)"
        return f"`{name}` is a bare function: write {call}"
    if isinstance(source, _NEVER_WRITTEN_OUT):
        return f"expected an instance of {cls.__name__} or a mapping, not {kind_of(source)}"
    return None


def _build(cls: type, source: object, faults: list[str]) -> tuple[Any, list[str]]:
    """Make a `cls` of the fields of `source`, and list the required ones that it lacks."""
    values: dict[str, Any] = {}
    absent = []
    for field in attrs.fields(cls):
        required = field.default is attrs.NOTHING
        try:
            value = read(source, field.name)
        except PLUGIN_FAULTS as error:
            faults.append(f"`{field.name}` cannot be read: {describe(error)}")
        else:
            # A package's submodules are often called `actions`, `models` or `config`.
            if value is not None and not isinstance(value, ModuleType):
                if not _is_own_member(cls, field.name, value):
                    values[field.name] = value
                continue
            if required:
                faults.append(f"`{field.name}` is missing: every {cls.__name__} needs one")
        if required:
            absent.append(field.name)
    unset = [field.name for field in attrs.fields(cls) if field.name not in values]
    faults += _misspellings(cls, source, unset)
    return cls(**dict.fromkeys(absent), **values), absent


def _is_own_member(cls: type, name: str, value: object) -> bool:
    # An invalid `confirm` is always a fault: ignoring it would run the action without approval.
    return name in _NEWER_FIELDS and name != "confirm" and any(FIELD_RULES[cls][name](value))


def _misspellings(cls: type, source: object, unset: Sequence[str]) -> Iterator[str]:
    fields = attrs.fields_dict(cls)
    is_mapping = isinstance(source, Mapping)
    for name in public_names(source):
        if name in fields:
            continue
        meant = likely_meant(name, fields if is_mapping else unset, cutoff=0.75)
        if (
            meant
            and meant not in _NEWER_FIELDS
            and (is_mapping or _is_no_helper(cls, name, peek(source, name), meant))
        ):
            yield f"`{name}` is not a field: did you mean `{meant}`?"


def _is_no_helper(cls: type, name: str, value: object, meant: str) -> bool:
    """Tell a misspelt field from an object's own attribute, such as `model` beside `models`.

    Either two letters have changed places, or the value is just what the field would hold.
    """
    if sorted(name) == sorted(meant):
        return True
    if not name.islower() or not isinstance(value, str | int | list | tuple | Mapping) or not value:
        return False
    faults: list[str] = []
    if cls is Plugin and meant in _COMPONENTS:
        _components(meant, value, faults)
    elif rule := FIELD_RULES[cls].get(meant):
        faults += rule(value)
    return not faults
