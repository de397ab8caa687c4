"""An action's parameters, read from its function's signature, and its values as JSON."""

import inspect
import json
import re
import typing
from collections import deque
from collections.abc import Callable, Mapping
from enum import Enum
from functools import partial
from pathlib import PurePath
from types import SimpleNamespace
from typing import Annotated, Any, NamedTuple

from .json_types.constraints import comes_from
from .json_types.forms import Form, record_form
from .json_types.members import Member, member_of
from .json_types.reader import TypeReader

_SCALARS = (str, int, float, bool)
_UNREADABLE = (AttributeError, NameError, RecursionError, SyntaxError, TypeError, ValueError)
_ARGS_SECTION = re.compile(r"^( *)Args: *\n((?:\1 +\S.*\n| *\n)*)", re.MULTILINE)
_ARGS_ENTRY = re.compile(r"^( +)(\w+)(?: *\(.*?\))?:(.*\n(?:\1 +\S.*\n| *\n)*)", re.MULTILINE)


class Parameters(NamedTuple):
    """The JSON Schema of a handler's arguments, their forms, and what cannot be expressed.

    `reserved` names are already filled, so that not even `**kwargs` may be given them.
    """

    schema: dict[str, Any]
    members: list[tuple[Member, Form]]
    faults: list[str]
    reserved: set[str]


def read_parameters(handler: Callable[..., object], *, handwritten: bool = False) -> Parameters:
    """Describe every parameter of `handler` after the first, which takes the context.

    `handwritten` says that the action has a schema of its own, as `TypeReader` explains.
    """
    try:
        context, *parameters = inspect.signature(handler).parameters.values()
    except (TypeError, ValueError):
        return Parameters(
            schema=record_form([], dict).schema, members=[], faults=[], reserved=set()
        )
    faults, members = [], []
    if context.annotation in (*_SCALARS, *(kind.__name__ for kind in _SCALARS)):
        faults.append(f"parameter {context.name!r} would get the context: put `ctx` first")
    # What a partial has fixed, such as a client or a token, is not the model's to see or change.
    reserved = set(handler.keywords if isinstance(handler, partial) else ())
    if context.kind is context.POSITIONAL_OR_KEYWORD:
        reserved.add(context.name)
    reader, texts = TypeReader(handwritten=handwritten), _described_parameters(handler)
    for parameter in parameters:
        name, kind = parameter.name, parameter.kind
        if kind is parameter.POSITIONAL_ONLY:
            faults.append(f"parameter {name!r} is passed by name: put it after `/`")
        elif kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) and name not in reserved:
            try:
                member = member_of(parameter, _annotation(parameter, handler, texts.get(name)))
                members.append((member, reader.read(member.annotation)))
            except _UNREADABLE as error:
                remedy = "use a plain type that the module can see when it runs"
                faults.append(f"parameter {name!r}: {error}; {remedy}, or pass parameters=")
    schema = reader.whole(record_form(members, dict).schema)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        del schema["additionalProperties"]
    return Parameters(schema=schema, members=members, faults=faults, reserved=reserved)


def summary_of(function: Callable[..., object]) -> str:
    """Return the function's docstring on one line, without its `Args:` section."""
    return " ".join(_ARGS_SECTION.sub("", _docstring(function)).split())


def schema_of(annotation: Any) -> dict[str, Any]:
    """Return the self-contained JSON Schema of a type, or raise TypeError."""
    reader = TypeReader()
    try:
        return reader.whole(reader.read(annotation).schema)
    except _UNREADABLE as error:
        raise TypeError(str(error)) from error


def from_json(value: Any, annotation: Any) -> Any:
    """Return a JSON value as the type `annotation`, or raise ValueError with every fault."""
    return TypeReader().read(annotation).convert(value)


def to_json(value: object) -> Any:
    """Return `value` as plain JSON, or raise TypeError or ValueError."""
    try:
        return json.loads(_json_text(value))
    except RecursionError:
        raise ValueError("it is nested too deeply, or holds itself") from None


def _json_text(value: object) -> str:
    try:
        return json.dumps(value)
    except TypeError:
        import msgspec

    # Bytes are left for `dumps` to refuse: a model cannot read them, and a file is an attachment.
    binary = (bytes, bytearray, memoryview)
    return json.dumps(
        msgspec.to_builtins(value, builtin_types=binary, str_keys=True, enc_hook=_simplify)
    )


def _simplify(value: Any) -> object:
    if hasattr(value, "__pydantic_serializer__"):
        return value.__pydantic_serializer__.to_python(value, mode="json")
    if isinstance(value, PurePath) or comes_from(value, "pydantic", "pydantic_core"):
        return str(value)
    for kind, simple in [(Mapping, dict), (deque, list), (str, str), (int, int), (float, float)]:
        if isinstance(value, kind):
            return simple(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def _docstring(function: Callable[..., object]) -> str:
    text = inspect.getdoc(getattr(function, "func", function)) or ""
    # Where `Args:` is the first line, its entries have lost their indent.
    return (text.replace("\n", "\n  ") if text.startswith("Args:") else text) + "\n"


def _described_parameters(handler: Callable[..., object]) -> dict[str, str]:
    section = _ARGS_SECTION.search(_docstring(handler))
    entries = _ARGS_ENTRY.findall(section[2]) if section else []
    return {name: " ".join(text.split()) for _, name, text in entries}


def _annotation(
    parameter: inspect.Parameter, handler: Callable[..., object], text: str | None
) -> Any:
    annotation: Any
    if parameter.annotation is parameter.empty:
        implied = type(parameter.default)
        annotation = implied if implied in _SCALARS or issubclass(implied, Enum) else Any
    else:
        # One at a time: the context's own annotation is often imported only for type checkers.
        holder = SimpleNamespace(__annotations__={"value": parameter.annotation})
        function = inspect.unwrap(getattr(handler, "func", handler))
        names = getattr(function, "__globals__", None) or vars(
            inspect.getmodule(function) or typing
        )
        annotation = typing.get_type_hints(holder, names, include_extras=True)["value"]
    has_text = any(isinstance(note, str) for note in getattr(annotation, "__metadata__", ()))
    return Annotated[annotation, text] if text and not has_text else annotation
