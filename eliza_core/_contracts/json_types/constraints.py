"""What the notes of an `Annotated` type demand, whichever library they come from."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import Any, NamedTuple

from .faults import LIMITS


def is_multiple(value: object, step: object) -> bool:
    """Divide the numbers as they are written, so that 0.07 is a multiple of 0.01."""
    from fractions import Fraction

    return Fraction(str(value)) % Fraction(str(step)) == 0


def _numeric(keyword: str) -> dict[str, str]:
    return {"integer": keyword, "number": keyword}


def _sized(end: str) -> dict[str, str]:
    return {"string": f"{end}Length", "array": f"{end}Items", "object": f"{end}Properties"}


# msgspec and annotated_types give these attributes the same names.
_BOUNDS: Mapping[str, tuple[Callable[[Any, Any], object], Mapping[str, str]]] = {
    "ge": (operator.ge, _numeric("minimum")),
    "le": (operator.le, _numeric("maximum")),
    "gt": (operator.gt, _numeric("exclusiveMinimum")),
    "lt": (operator.lt, _numeric("exclusiveMaximum")),
    "multiple_of": (is_multiple, _numeric("multipleOf")),
    "min_length": (lambda value, size: len(value) >= size, _sized("min")),
    "max_length": (lambda value, size: len(value) <= size, _sized("max")),
    "pattern": (lambda value, pattern: re.search(pattern, value), {"string": "pattern"}),
}
_ORDERINGS = ("ge", "le", "gt", "lt")


class Constraint(NamedTuple):
    """A test of the converted value, and the schema keywords that say the same, if any do."""

    expected: str
    holds: Callable[[Any], object]
    keywords: Mapping[str, Any]


def comes_from(value: object, *packages: str) -> bool:
    """Say whether the value's class extends one of a package's, without importing the package."""
    return any(base.__module__.partition(".")[0] in packages for base in type(value).__mro__)


def is_pydantic_field(value: Any) -> bool:
    return comes_from(value, "pydantic") and hasattr(value, "is_required")


def single_notes(notes: Iterable[Any]) -> Iterator[Any]:
    """Take apart the notes that hold several, and yield each description as a string."""
    for note in notes:
        if is_pydantic_field(note):
            yield from single_notes([*note.metadata, note.description or ""])
        elif comes_from(note, "annotated_types") and isinstance(note, Iterable):
            yield from single_notes(note)
        elif comes_from(note, "msgspec"):
            yield from (note, note.description or "")
        else:
            yield getattr(note, "documentation", note)


def read_constraints(note: Any, kinds: Set[str], is_ordered: bool) -> list[Constraint]:
    """Return what `note` demands of a type, or raise TypeError if that cannot be checked.

    `kinds` are the type's JSON kinds. `is_ordered` marks text that stands for a date or the like.
    """
    if not comes_from(note, "msgspec", "annotated_types") or hasattr(note, "unit"):
        return []
    found = [
        _bound(name, limit, kinds, is_ordered)
        for name in _BOUNDS
        if (limit := getattr(note, name, None)) is not None
    ]
    if comes_from(note, "msgspec"):
        if note.tz is not None:
            found.append(_zone(note.tz, is_ordered))
        if note.extra_json_schema:
            found.append(Constraint("", lambda value: True, note.extra_json_schema))
    elif hasattr(note, "func"):
        name = getattr(note.func, "__name__", "its test")
        found.append(Constraint(f"a value that passes {name}", note.func, {}))
    elif getattr(note, "tz", "") in (None, ...):
        found.append(_zone(note.tz is ..., is_ordered))
    elif not found:
        raise TypeError(f"the constraint {note!r} cannot be checked")
    return found


def _bound(name: str, limit: Any, kinds: Set[str], is_ordered: bool) -> Constraint:
    holds, by_kind = _BOUNDS[name]
    fitting = [keyword for kind, keyword in by_kind.items() if kind in kinds]
    if not fitting and not (is_ordered and name in _ORDERINGS):
        raise TypeError(f"the constraint {name}={limit!r} does not apply to its type")
    expected = LIMITS[(fitting or [*by_kind.values()])[0]].format(limit)
    is_json = name == "pattern" or type(limit) in (int, float)
    keywords = dict.fromkeys(fitting, limit) if is_json else {}
    return Constraint(expected, lambda value: holds(value, limit), keywords)


def _zone(is_wanted: bool, is_ordered: bool) -> Constraint:
    if not is_ordered:
        raise TypeError("a time zone does not apply to its type")
    expected = f"a time {'with' if is_wanted else 'without'} an offset from UTC"
    return Constraint(expected, lambda value: (value.tzinfo is not None) == is_wanted, {})
