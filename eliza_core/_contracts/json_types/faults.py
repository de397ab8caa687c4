"""What is wrong with one part of a JSON value, and the words for what was expected."""

import json
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

Steps = tuple[str | int, ...]

KINDS: Mapping[str, str] = {
    "null": "null",
    "boolean": "true or false",
    "integer": "an integer",
    "number": "a number",
    "string": "a string",
    "array": "an array",
    "object": "an object",
}
LIMITS: Mapping[str, str] = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "exclusiveMinimum": "more than {}",
    "exclusiveMaximum": "less than {}",
    "multipleOf": "a multiple of {}",
    "minLength": "at least {} characters long",
    "maxLength": "at most {} characters long",
    "minItems": "at least {} items long",
    "maxItems": "at most {} items long",
    "minProperties": "an object of at least {} entries",
    "maxProperties": "an object of at most {} entries",
    "pattern": "a match for {}",
}
_MAX_FAULTS_SHOWN = 20
_MAX_FAULT_LENGTH = 1000


class Fault(NamedTuple):
    """A problem, worded to follow the path of the part that has it."""

    path: Steps
    problem: str

    def __str__(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step:.64}" for step in self.path)
        where = "".join(steps)
        where = where[1:] if where.startswith(".") else f"${where}"
        return f"`{where}` {self.problem:.{_MAX_FAULT_LENGTH}}"


class MisfitError(ValueError):
    """A JSON value does not fit a type or a schema."""

    def __init__(self, *faults: Fault) -> None:
        self.faults = faults

    def __str__(self) -> str:
        return list_faults(self.faults)


def list_faults(faults: Iterable[Fault]) -> str:
    """Put the first faults on one line, and count the rest."""
    distinct = list(dict.fromkeys(faults))
    hidden = len(distinct) - _MAX_FAULTS_SHOWN
    shown = [str(fault) for fault in distinct[:_MAX_FAULTS_SHOWN]]
    return "; ".join([*shown, f"and {hidden} more"] if hidden > 0 else shown)


def must_be(expected: str, value: object) -> str:
    return f"must be {expected}, not {reprlib.repr(value)}"


def unknown(known: Iterable[str]) -> str:
    return f"is unknown (expected: {', '.join(f'`{name}`' for name in known) or 'none'})"


def wording(options: Iterable[Mapping[str, Any]]) -> str:
    """Say what fits any of `options`, which are schemas of one type at most."""
    return " or ".join(dict.fromkeys(map(_wording, options))) or "left out"


def _wording(option: Mapping[str, Any]) -> str:
    if "enum" in option:
        return f"one of {', '.join(json.dumps(c, ensure_ascii=False) for c in option['enum'])}"
    return KINDS.get(option.get("type", ""), "a JSON value")
