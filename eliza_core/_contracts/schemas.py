"""Checking an action's hand-written JSON Schema, before a model or a command relies on it."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

_TYPES = ("null", "boolean", "integer", "number", "string", "array", "object")
_KEYWORDS: Mapping[str, tuple[str, tuple[type, ...]]] = {
    "properties": ("an object", (dict,)),
    "pattern": ("a string", (str,)),
    **dict.fromkeys(["required", "enum", "anyOf", "oneOf"], ("a list", (list, tuple))),
    **dict.fromkeys(["items", "additionalProperties"], ("a schema", (dict, bool))),
    **dict.fromkeys(
        ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], ("a number", (int, float))
    ),
    **dict.fromkeys(["minLength", "maxLength", "minItems", "maxItems"], ("an integer", (int,))),
}


def schema_faults(schema: object) -> Iterator[str]:
    """Yield what is wrong with the keywords that arguments are checked against."""
    if not isinstance(schema, Mapping) or schema.get("type", "object") != "object":
        yield 'must be a JSON Schema like {"type": "object", "properties": {...}}'
        return
    try:
        json.dumps(dict(schema), allow_nan=False)
    except (TypeError, ValueError) as error:
        yield f"must hold only JSON: {error}"
    else:
        yield from _faults(schema, "#")


def _faults(schema: object, path: str) -> Iterator[str]:
    if not isinstance(schema, Mapping):
        yield f'needs a schema like {{"type": "string"}} at {path}'
        return
    kinds = schema.get("type", ())
    if any(kind not in _TYPES for kind in (kinds if isinstance(kinds, list | tuple) else [kinds])):
        yield f"needs one of {', '.join(_TYPES)} at {path}/type"
    for keyword, value in schema.items():
        expected, types = _KEYWORDS.get(keyword, ("", (object,)))
        where = f"{path}/{keyword}"
        if not isinstance(value, types):
            yield f"needs {expected} at {where}"
        elif keyword == "required" and not all(isinstance(name, str) for name in schema[keyword]):
            yield f"needs a list of names at {where}"
        else:
            for step, inner in _inner_schemas(keyword, value):
                yield from _faults(inner, f"{where}{step}")


def _inner_schemas(keyword: str, value: Any) -> list[tuple[str, object]]:
    if keyword == "properties":
        return [(f"/{name}", inner) for name, inner in value.items()]
    if keyword in ("anyOf", "oneOf"):
        return [(f"/{index}", inner) for index, inner in enumerate(value)]
    if keyword in ("items", "additionalProperties") and not isinstance(value, bool):
        return [("", value)]
    return []
