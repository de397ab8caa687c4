"""A handler's signature, as a JSON Schema."""

from enum import Enum
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest

from eliza_core._contracts.parameters import from_json, read_parameters


class Colour(Enum):
    RED = "red"


class Corner(Enum):
    ORIGIN = (0, 0)


def read(annotation):
    def handler(ctx, value: annotation): ...

    return read_parameters(handler)


@pytest.mark.parametrize(
    ("annotation", "schema"),
    [
        (Any, {}),
        (Path, {"type": "string"}),
        ("list[int]", {"type": "array", "items": {"type": "integer"}}),
        (dict[str, bool], {"type": "object", "additionalProperties": {"type": "boolean"}}),
        (float | None, {"anyOf": [{"type": "number"}, {"type": "null"}]}),
        (Annotated[str, "A city."], {"type": "string", "description": "A city."}),
        (Literal[1, "all"], {"enum": [1, "all"]}),
        (Colour, {"type": "string", "enum": ["red"]}),
        (Literal[Colour.RED], {"type": "string", "enum": ["red"]}),
    ],
)
def test_annotations_become_schemas(annotation, schema):
    found = read(annotation)
    assert found.schema["properties"] == {"value": schema}
    assert found.schema["required"] == ["value"]


@pytest.mark.parametrize(
    "annotation", [bytes, "Unknown", Corner, Literal[b"x", 1], dict[int, str], dict[str], [int]]
)
def test_what_json_cannot_hold_is_a_fault(annotation):
    [fault] = read(annotation).faults
    assert fault.startswith("parameter 'value': ")
    assert fault.endswith("or pass parameters=")


def test_defaults_imply_types_and_stay_json():
    def handler(ctx: "OnlyForCheckers", n=6, colour=Colour.RED, limit=float("inf"), **more): ...  # noqa: F821

    assert read_parameters(handler).schema == {
        "type": "object",
        "properties": {
            "n": {"type": "integer", "default": 6},
            "colour": {"type": "string", "enum": ["red"], "default": "red"},
            "limit": {"type": "number"},
        },
    }


def test_what_a_partial_fixed_is_hidden_from_the_model():
    def handler(ctx, city: str, token: str): ...

    found = read_parameters(partial(handler, token="hunter22"))
    assert list(found.schema["properties"]) == ["city"]


def test_a_positional_only_parameter_is_a_fault():
    assert "passed by name" in read_parameters(lambda ctx, n, /: None).faults[0]


@pytest.mark.parametrize(
    ("value", "annotation", "expected"),
    [
        (["a"], list[Path] | None, [Path("a")]),
        (None, list[Path] | None, None),
        ({"k": "red"}, dict[str, Annotated[Colour, "x"]], {"k": Colour.RED}),
        ("red", int | Colour, Colour.RED),
        (3, Colour | int, 3),
        ("blue", Colour | str, "blue"),
        ("red", Literal[Colour.RED], Colour.RED),
    ],
)
def test_json_becomes_enums_and_paths(value, annotation, expected):
    assert from_json(value, annotation) == expected
