"""Which keys of a config are obeyed, warned of or unused, by the schema and the foreign keys."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ..._contracts import catalog
from ..._contracts.catalog import plugin_id
from ..._contracts.reports import Notice
from ..._secrets.names import is_secret_name, setting_name
from .config import ConfigFile
from .foreign_keys import IGNORED, OBEYED, Obeyed, is_in_use
from .keys import Key, dotted, leaves, value_at
from .schema import CONFIG, UNUSED
from .shapes import Shape

_MAX_NAMED = 10
_ACCESS = re.compile(r"(^|_)(ALLOW|DENY|BLOCK)_?(FROM|LIST)$")
_PREFIXES = {
    id: setting.removesuffix("_API_KEY").removesuffix("_BASE_URL")
    for setting, id in reversed(catalog.PROVIDERS.items())
    if id in catalog.DIRECT_MODEL_PROVIDERS or setting == catalog.CLOUD_KEY
}


class Match(NamedTuple):
    key: Key
    value: Any
    prefix: str


def obeyed(config: ConfigFile) -> Iterator[tuple[Obeyed, Match]]:
    return ((rule, match) for rule in OBEYED for match in _matches(config, rule.pattern))


def warnings(config: ConfigFile) -> Iterator[Notice]:
    """Yield one warning for each kind of ignored key that bears on data, access or credentials."""
    for keys, advice in _ignored(config):
        yield _warning(keys, advice)
    if sensitive := [key for key in unused_keys(config) if _is_sensitive(config, key)]:
        yield _warning(
            sensitive,
            "Nothing here reads such an address, credential or access list. If a plugin needs it, "
            "move it to plugins.entries.ID.config.",
        )
    provider = config.get("database", "provider", default="").strip().lower()
    if config.get("database", "postgres") and not provider:
        yield _warning([("database", "postgres")], 'Write database.provider: "postgres".')


def foreign_keys(config: ConfigFile) -> set[Key]:
    """Return the keys that the table of foreign keys accounts for."""
    warned = (key for keys, _ in _ignored(config) for key in keys)
    return {*warned, *(match.key for _, match in obeyed(config))}


def unused_keys(config: ConfigFile) -> list[Key]:
    """Return the outermost keys that are neither read nor in the table of foreign keys.

    The fields that give settings by their names, such as a connector's, are not judged.
    """
    known = foreign_keys(config)
    parents = {key[:depth] for key in known for depth in range(len(key))}
    agents = {("agents", "list", i) for i in range(len(config.get("agents", "list", default=())))}
    other_agents = agents - {config.agent_key}

    def walk(value: object, shape: Shape | None, key: Key) -> Iterator[Key]:
        if key in known or (shape and shape.is_open):
            return
        if key in other_agents or (shape in (None, UNUSED) and key not in parents):
            yield key
            return
        for step, item in _children(value):
            yield from walk(item, shape and shape.part(step), (*key, step))

    return list(walk(config.data, CONFIG, ()))


def _ignored(config: ConfigFile) -> Iterator[tuple[list[Key], str]]:
    warned: set[Key] = set()
    for rule in IGNORED:
        matches = (match for each in rule.patterns.split() for match in _matches(config, each))
        keys = [
            key
            for key, value, _ in matches
            if rule.when(value) and warned.isdisjoint(key[:depth] for depth in range(len(key)))
        ]
        if keys:
            warned.update(keys)
            yield keys, rule.advice


def _warning(keys: Collection[Key], advice: str) -> Notice:
    names = [dotted(key) for key in keys]
    more = f" and {len(names) - _MAX_NAMED} more" if names[_MAX_NAMED:] else ""
    verb = "are" if names[1:] else "is"
    return Notice(f"{', '.join(names[:_MAX_NAMED])}{more} {verb} ignored", advice)


def _is_sensitive(config: ConfigFile, key: Key) -> bool:
    """The table cannot know every key, so the rest are judged by their names."""
    section = value_at(config.data, key)
    for inner, value in leaves(section, key) if is_in_use(section) else ():
        name = setting_name(str(inner[-1]))
        is_secret = isinstance(value, str) and is_secret_name(name)
        if value and (is_secret or name.endswith(("URL", "ENDPOINT")) or _ACCESS.search(name)):
            return True
    return False


def _matches(config: ConfigFile, pattern: str) -> list[Match]:
    first, *rest = steps = pattern.split(".")
    if first.startswith("<"):
        roots, steps = list(_roots(config, first)), rest
    else:
        roots = [((), "")]
    found = [Match(key, value_at(config.data, key), prefix) for key, prefix in roots]
    for step in steps:
        names = step.split("|")
        found = [
            Match((*key, name), item, prefix)
            for key, value, prefix in found
            for name, item in _children(value)
            if step == "*" or name in names
        ]
    return found


def _roots(config: ConfigFile, kind: str) -> Iterator[tuple[Key, str]]:
    """Yield the keys that a pattern's first step stands for, each with its settings' prefix."""
    if kind == "<agent>":
        yield from ((config.agent_key, ""), (("agents", "defaults"), ""))
    elif kind == "<model>":
        model = config.agent.get("model") or config.get("agents", "defaults", "model", default={})
        primary = model if isinstance(model, str) else model.get("primary", "")
        yield ("agents", "defaults", "models", primary), ""
    elif kind == "<connector>":
        shipped = (name for name in config.connectors if plugin_id(name) in catalog.SHIPPED)
        yield from (((config.connectors_key, n), setting_name(plugin_id(n))) for n in shipped)
    else:
        for name, _ in _children(config.get("models", "providers")):
            prefix = _PREFIXES.get(plugin_id(str(name)), "")
            if bool(prefix) == (kind == "<provider>"):
                yield ("models", "providers", name), prefix


def _children(value: object) -> Iterator[tuple[str | int, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list):
        yield from enumerate(value)
