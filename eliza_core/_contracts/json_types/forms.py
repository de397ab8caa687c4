"""A type's form in JSON: its schema, and the way from a JSON value to the type."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from types import NoneType
from typing import Any

from attrs import evolve, field, frozen

from .constraints import Constraint, is_pydantic_field
from .faults import KINDS, Fault, MisfitError, must_be, unknown, wording
from .members import Member

KIND_OF: Mapping[type, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
    list: "array",
    dict: "object",
}


@frozen
class Form:
    """`make` turns a JSON value of one of `kinds` into the type, and may raise anything.

    `resembles` is a quick look, by which a union tells which of its options to try.
    `is_ordered` marks text that stands for something with an order, such as a date.
    With `lets_others_by`, a value that the form does not take is left as it is.
    """

    schema: dict[str, Any]
    make: Callable[[Any], Any] = lambda value: value
    kinds: frozenset[str] = field(kw_only=True)
    resembles: Callable[[Any], bool] = field(default=lambda value: True, kw_only=True)
    is_ordered: bool = field(default=False, kw_only=True)
    lets_others_by: bool = field(default=False, kw_only=True)

    @kinds.default
    def _kinds(self) -> frozenset[str]:
        kind = self.schema.get("type")
        return frozenset([kind] if isinstance(kind, str) else KINDS)

    def takes(self, value: object) -> bool:
        """Say whether `value` is of the right kind, and among the choices if there are any."""
        kind = KIND_OF.get(type(value))
        if kind not in self.kinds and not (kind == "integer" and "number" in self.kinds):
            return False
        return "enum" not in self.schema or value in self.schema["enum"]

    def convert(self, value: Any) -> Any:
        """Return `value` as the type, or raise `MisfitError`."""
        if not self.takes(value):
            if self.lets_others_by:
                return value
            kinds = [{"type": kind} for kind in KINDS if kind in self.kinds]
            raise _misfit(wording([self.schema] if "enum" in self.schema else kinds), value)
        try:
            return self.make(value)
        except MisfitError:
            raise
        except Exception as error:  # A plugin's validator may raise anything.
            # attrs adds the whole attribute to its message, as further arguments.
            first = next(iter(error.args), None)
            reason = first if isinstance(first, str) else str(error) or type(error).__name__
            raise MisfitError(Fault((), f"is refused: {reason:.200}")) from error


def _misfit(expected: str, value: object) -> MisfitError:
    return MisfitError(Fault((), must_be(expected, value)))


def convert_each(parts: Iterable[tuple[Any, Form, Any]]) -> dict[Any, Any]:
    """Convert the value of each `(key, form, value)`, or raise with the faults of them all."""
    converted, faults = {}, list[Fault]()
    for key, form, value in parts:
        try:
            converted[key] = form.convert(value)
        except MisfitError as error:
            faults += (fault._replace(path=(key, *fault.path)) for fault in error.faults)
    if faults:
        raise MisfitError(*faults)
    return converted


def _plain(value: object) -> object:
    return value.value if isinstance(value, Enum) else value


def _is_scalar(value: object) -> bool:
    return type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value))


def choice_form(choices: Sequence[object]) -> Form:
    values = [_plain(choice) for choice in choices]
    if not all(value is None or _is_scalar(value) for value in values):
        raise TypeError(f"the choice of {values!r} has no JSON form")
    kinds = frozenset(KIND_OF[type(value)] for value in values)
    schema: dict[str, Any] = {"type": min(kinds)} if len(kinds) == 1 else {}
    return Form(schema | {"enum": values}, lambda value: choices[values.index(value)])


def union_form(options: Sequence[Form]) -> Form:
    def make(value: Any) -> Any:
        fitting = [option for option in options if option.takes(value)]
        fitting.sort(key=lambda option: not option.schema)  # `Any` is the last resort.
        errors = []
        for option in [each for each in fitting if each.resembles(value)] or fitting[:1]:
            try:
                return option.convert(value)
            except MisfitError as error:
                errors.append(error)
        if not errors and any(option.lets_others_by for option in options):
            return value
        raise errors[0] if errors else _misfit(wording(o.schema for o in options), value)

    return Form(
        {"anyOf": [option.schema for option in options]},
        make,
        kinds=frozenset().union(*(option.kinds for option in options)),
        is_ordered=any(option.is_ordered for option in options),
    )


def array_form(item: Form, collect: type) -> Form:
    unique = {"uniqueItems": True} if collect in (set, frozenset) else {}
    return Form(
        {"type": "array", "items": item.schema, **unique},
        lambda value: collect(convert_each((i, item, v) for i, v in enumerate(value)).values()),
    )


def tuple_form(items: Sequence[Form]) -> Form:
    def make(value: list[Any]) -> tuple[Any, ...]:
        if len(value) != size:
            raise _misfit(f"{size} items long", value)
        return tuple(convert_each(zip(range(size), items, value, strict=True)).values())

    size = len(items)
    prefix = {"prefixItems": [item.schema for item in items]} if items else {}
    return Form({"type": "array", **prefix, "minItems": size, "maxItems": size}, make)


def mapping_form(entry: Form) -> Form:
    return Form(
        {"type": "object", "additionalProperties": entry.schema},
        lambda value: convert_each((key, entry, each) for key, each in value.items()),
    )


def record_form(members: Sequence[tuple[Member, Form]], build: Callable[..., Any]) -> Form:
    """Return the form of an object whose members are passed to `build` by name."""
    forms = {member.name: form for member, form in members}
    required = [member.name for member, _ in members if member.required]

    def resembles(value: dict[str, Any]) -> bool:
        is_known = all(name in forms and forms[name].takes(each) for name, each in value.items())
        return is_known and all(name in value for name in required)

    def make(value: dict[str, Any]) -> Any:
        faults = [Fault((name,), unknown(forms)) for name in value if name not in forms]
        faults += (Fault((name,), "is missing") for name in required if name not in value)
        if faults:
            raise MisfitError(*faults)
        given = convert_each((name, forms[name], each) for name, each in value.items())
        return build(**with_defaults(given, [member for member, _ in members]))

    properties = {member.name: form.schema | _default(member) for member, form in members}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return Form(schema | ({"required": required} if required else {}), make, resembles=resembles)


def with_defaults(given: Mapping[str, Any], members: Iterable[Member]) -> dict[str, Any]:
    """Add the defaults that Python would not fill in, since a pydantic `Field` holds them."""
    return {
        member.name: member.default.get_default(call_default_factory=True)
        for member in members
        if is_pydantic_field(member.default) and not member.required
    } | dict(given)


def _default(member: Member) -> dict[str, Any]:
    held = member.default.default if is_pydantic_field(member.default) else member.default
    return {"default": _plain(held)} if _is_scalar(_plain(held)) else {}


def text_form(kind: type, text_format: str, expected: str) -> Form:
    """Return the form of a date, a UUID or another type that msgspec reads from text."""

    def make(value: Any) -> Any:
        import msgspec

        try:
            made: Any = msgspec.convert(value, kind)
        except msgspec.ValidationError:
            raise _misfit(expected, value) from None
        # Arithmetic on 1e999999999 would not end.
        if text_format == "decimal" and not (made.is_finite() and abs(made.adjusted()) < 1000):
            raise _misfit(expected, value)
        return made

    text = Form({"type": "string", "format": text_format}, make, is_ordered=True)
    return union_form([text, Form({"type": "number"}, make)]) if text_format == "decimal" else text


def pydantic_form(adapter: Any, schema: dict[str, Any]) -> Form:
    from pydantic import ValidationError

    def make(value: Any) -> Any:
        try:
            # From JSON text, where even a strict model takes a string for a date.
            return adapter.validate_json(json.dumps(value))
        except ValidationError as error:
            faults = (Fault(each["loc"], f"is refused: {each['msg']}") for each in error.errors())
            raise MisfitError(*faults) from None

    return Form(schema, make)


def constrained_form(form: Form, constraints: Sequence[Constraint], notes: Sequence[str]) -> Form:
    """Add constraints and a description, which also tells those that no keyword can."""

    def make(value: Any) -> Any:
        made = form.make(value)
        if made is not None and (broken := [c for c in constraints if not c.holds(made)]):
            raise MisfitError(*(Fault((), must_be(each.expected, value)) for each in broken))
        return made

    schema = dict(form.schema)
    for constraint in constraints:
        schema |= constraint.keywords
    untold = [f"Must be {each.expected}." for each in constraints if not each.keywords]
    if description := " ".join(filter(None, [*notes, *untold])):
        schema["description"] = description
    return evolve(form, schema=schema, make=make)
