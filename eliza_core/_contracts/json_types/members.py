"""The named parts of a JSON object: a function's parameters, or a class's fields."""

import dataclasses
import inspect
import typing
from typing import Annotated, Any, NamedTuple, NotRequired, Required

import attrs

from .constraints import is_pydantic_field


class Member(NamedTuple):
    name: str
    annotation: Any
    required: bool
    default: Any = None


def member_of(parameter: inspect.Parameter, annotation: Any) -> Member:
    name, default = parameter.name, parameter.default
    if is_pydantic_field(default):
        return Member(name, Annotated[annotation, default], default.is_required(), default)
    # attrs marks a default that a factory makes with an enum's member.
    shown = None if default is attrs.NOTHING else default
    return Member(name, annotation, default is parameter.empty, shown)


def members_of(kind: object) -> list[Member] | None:
    """Return the fields of a class that is made from them by name, or None for any other."""
    if not isinstance(kind, type):
        return None
    if issubclass(kind, dict) and hasattr(kind, "__required_keys__"):
        keys = kind.__required_keys__
        return [_key(name, hint, name in keys) for name, hint in _hints(kind).items()]
    is_named_tuple = issubclass(kind, tuple) and hasattr(kind, "_fields")
    is_struct = hasattr(kind, "__struct_fields__")
    if not (dataclasses.is_dataclass(kind) or attrs.has(kind) or is_named_tuple or is_struct):
        return None
    hints = _hints(kind)
    for field in attrs.fields(kind) if attrs.has(kind) else ():
        hints[field.alias] = hints.get(field.name, field.type or Any)
    parameters = inspect.signature(kind).parameters.values()
    return [member_of(parameter, hints.get(parameter.name, Any)) for parameter in parameters]


def _hints(kind: type) -> dict[str, Any]:
    inner = {name: value for name, value in vars(kind).items() if isinstance(value, type)}
    hints = typing.get_type_hints(kind, None, {kind.__name__: kind, **inner}, include_extras=True)
    return {
        name: hint.type if isinstance(hint, dataclasses.InitVar) else hint
        for name, hint in hints.items()
    }


def _key(name: str, hint: Any, required: bool) -> Member:
    # A TypedDict does not see these marks in annotations that are postponed.
    marked = hint.__origin__ if typing.get_origin(hint) is Annotated else hint
    mark = typing.get_origin(marked)
    return Member(name, hint, mark is Required or (required and mark is not NotRequired))
