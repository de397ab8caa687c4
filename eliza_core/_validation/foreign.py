"""Reading mappings and objects that plugins wrote, where any lookup may run their code."""

import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from .._contracts.errors import PLUGIN_FAULTS


def read(source: object, name: str) -> Any:
    """Return a key or an attribute, or None if there is none. A property's error passes on."""
    if isinstance(source, Mapping):
        # Asking first keeps a defaultdict from growing the key.
        return source[name] if name in source else None  # noqa: SIM401
    value = getattr(source, name, None)
    if value is not None and _invents_attributes(source):
        return value if inspect.getattr_static(source, name, None) is not None else None
    return value


def peek(source: object, name: str) -> Any:
    """Like `read`, but a lookup that raises finds nothing."""
    with suppress(*PLUGIN_FAULTS):
        return read(source, name)
    return None


def public_names(source: object) -> list[str]:
    """List keys or attributes in definition order, then inherited, slotted and lazy ones."""
    names: list[object] = []
    with suppress(*PLUGIN_FAULTS):
        if isinstance(source, Mapping):
            names += source
        else:
            names += getattr(source, "__dict__", ())
            names += dir(source)
    return [n for n in dict.fromkeys(names) if isinstance(n, str) and not n.startswith("_")]


def likely_meant(word: str, options: Iterable[str], *, cutoff: float = 0.8) -> str | None:
    """Return the option that `word` is a typo for, whatever its letter case."""
    similar = {option.lower(): option for option in options if abs(len(option) - len(word)) <= 1}
    if not similar:
        return None
    import difflib

    matches = difflib.get_close_matches(word.lower(), similar, n=1, cutoff=cutoff)
    return similar[matches[0]] if matches else None


def _invents_attributes(source: object) -> bool:
    """Tell a mock, which answers to any name, from an object that loads real names lazily."""
    with suppress(*PLUGIN_FAULTS):
        return hasattr(source, "no_plugin_has_this_attribute")
    return False
