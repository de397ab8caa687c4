"""Checking a parsed document against a description of the keys that we use."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from attrs import field, frozen

from ..._contracts.errors import ConfigError
from ..._contracts.reports import Notice

_MAX_FAULTS = 20
_MAX_SPELLING_CHECKS = 500
_SIMILAR = 0.75
_KINDS = {bool: "true or false", int: "a number", float: "a decimal", str: "text", list: "a list"}


@frozen
class Shape:
    """What a value may be. `expected` says so in words, and `accepts` tests the value itself.

    A list's elements must fit `items`. An object's values must fit `fields`, or else `others`.
    An unlisted key is held against `fields` and `spellings` as a possible typing error, unless
    `is_known` vouches for it. If the object `is_open`, all its keys are passed on to a reader.
    """

    expected: str
    accepts: Callable[[Any], bool]
    items: "Shape | None" = field(default=None, kw_only=True)
    fields: "Mapping[str, Shape]" = field(factory=dict, kw_only=True)
    others: "Shape | None" = field(default=None, kw_only=True)
    spellings: Collection[str] = field(default=(), kw_only=True)
    is_known: Callable[[str], bool] = field(default=lambda key: False, kw_only=True)
    is_open: bool = field(default=False, kw_only=True)

    def part(self, step: str | int) -> "Shape | None":
        return self.items if isinstance(step, int) else self.fields.get(step, self.others)


def of_type(expected: str, *types: type, **parts: Any) -> Shape:
    """A value of one of `types`. A boolean does not pass for a number."""
    return Shape(
        expected,
        lambda value: bool in types if isinstance(value, bool) else isinstance(value, types),
        **parts,
    )


def table(**fields: Shape) -> Shape:
    """An object with these optional keys."""
    return of_type("an object", dict, fields=fields)


def check(document: object, shape: Shape, *, origin: str) -> None:
    """Raise one `ConfigError` with every fault, if there is any.

    Faults name the kind of value found and never the value, which could be a secret.
    """
    found = list(islice(faults(document, shape), _MAX_FAULTS + 1))
    if len(found) > _MAX_FAULTS:
        found[-1] = "and more"
    if found:
        remedy = "Correct the value." if len(found) == 1 else "Correct these values."
        raise ConfigError(f"{origin}: {'; '.join(found)}", remedy=remedy)


def misspellings(
    document: object, shape: Shape, *, origin: str, but: Collection[str] = ()
) -> tuple[Notice, ...]:
    """Warn of the keys of a sound document that resemble ours, `but` for those named."""
    unlisted: list[tuple[str, str, Shape]] = []
    list(_faults(document, shape, "", unlisted))
    return tuple(
        Notice(f"{origin}: {where} looks misspelt", f"Did you mean {meant}?")
        for where, key, parent in unlisted[:_MAX_SPELLING_CHECKS]
        if where not in but and (meant := _closest(key, [*parent.fields, *parent.spellings]))
    )


def faults(document: object, shape: Shape) -> Iterator[str]:
    """Yield each fault that `check` would report. It starts with its key."""
    return _faults(document, shape, "", [])


def shape_at(shape: Shape, key: Iterable[str | int]) -> Shape | None:
    """Return what `key` may hold, or None if that is not laid down."""
    for step in key:
        inner = shape.part(step)
        if inner is None:
            return None
        shape = inner
    return shape


def _faults(
    value: object, shape: Shape, where: str, unlisted: list[tuple[str, str, Shape]]
) -> Iterator[str]:
    if not shape.accepts(value):
        # Text can fail a shape that wants text, and "but is text" would then mislead.
        found = "" if isinstance(value, str) and shape.accepts("") else f", not {_kind(value)}"
        yield f"{where or 'the top level'} must be {shape.expected}{found}"
    elif isinstance(value, list) and shape.items:
        for index, item in enumerate(value):
            yield from _faults(item, shape.items, f"{where}[{index}]", unlisted)
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = f"{where}.{key}" if where else key
            if key not in shape.fields and not shape.is_known(key):
                unlisted.append((inner, key, shape))
            if wanted := shape.fields.get(key, shape.others):
                yield from _faults(item, wanted, inner, unlisted)


def _kind(value: object) -> str:
    if isinstance(value, dict):
        return "an object"
    return "null" if value is None else _KINDS.get(type(value), type(value).__name__)


def _closest(key: str, names: list[str]) -> str | None:
    if not names:
        return None

    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in names}
    matches = get_close_matches(key[:100].lower(), by_lower, n=1, cutoff=_SIMILAR)
    return by_lower[matches[0]] if matches else None
