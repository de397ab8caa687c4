"""One value of a setting: its text, its source, and its reading as a declared type."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from attrs import evolve, field, frozen

from ..._contracts.catalog import PROVIDERS
from ..._secrets.names import is_secret_name, setting_name
from ..file.locations import absolute_path

_TRUE = frozenset({"true", "yes", "on", "1", "y", "enable", "enabled"})
_FALSE = frozenset({"false", "no", "off", "0", "n", "disable", "disabled"})
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9_]+)(\.0*)?")
_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number"}


class Layer(Enum):
    """Where a value can come from, with the words for it."""

    ENVIRONMENT = "environment"
    FILE = "file"
    CHARACTER = "character"
    ARGUMENT = "runtime settings"
    CORE_DEFAULT = "default of the core"
    DEFAULT = "default"
    RESPONSE = "response"
    LEARNED = "learned at run time"


class Source(NamedTuple):
    """`key` is the place within the `file` or the character. `plugin` gave or learned the value."""

    layer: Layer
    file: str = ""
    key: str = ""
    plugin: str | None = None

    def __str__(self) -> str:
        name = self.file or self.layer.value
        if self.plugin:
            name += f" {'of' if self.layer is Layer.DEFAULT else 'by'} plugin {self.plugin}"
        return f"{name}: {self.key}" if self.key else name


@frozen(kw_only=True)
class Value:
    """What one source gives for a setting. `key` is the name used there, which may be an alias.

    `why` is empty, unless the value is passed over: then it completes "KEY is ...".
    `items` keeps a list whose elements may hold commas, and `base` anchors a relative path.
    """

    key: str
    text: str = field(repr=False)
    source: Source
    secret: bool = False
    why: str = ""
    items: tuple[str, ...] | None = field(default=None, repr=False)
    base: Path | None = field(default=None, repr=False)

    @property
    def origin(self) -> Source:
        """The one place where it was written, which can feed several keys."""
        return self.source if self.source.key else self.source._replace(key=self.key)

    def as_secret(self) -> "Value":
        """Judge the value as a credential. Space around one is an accident of pasting."""
        if self.secret:
            return self
        why = self.why or _why_unset(self.key, self.text, secret=True)
        return evolve(self, text=self.text.strip(), secret=True, why=why)


def make_value(key: str, raw: object, source: Source, *, base: Path | None = None) -> Value:
    """Turn what a source holds into a `Value`, judged by its name."""
    text = to_text(raw)
    why = _why_unset(key, text, secret=False)
    value = Value(key=key, text=text, source=source, why=why, items=_items(raw), base=base)
    return value.as_secret() if is_secret_name(key) else value


def to_text(raw: object) -> str:
    """Write a value as a variable would hold it: lists with commas, and objects as JSON."""
    if isinstance(raw, Enum):
        return to_text(raw.value)
    if isinstance(raw, bool):
        return "true" if raw else "false"
    if (items := _items(raw)) is not None:
        return ",".join(items)
    if isinstance(raw, Mapping | list | tuple):
        plain = dict(raw) if isinstance(raw, Mapping) else raw
        return json.dumps(plain, ensure_ascii=False, default=str, skipkeys=True)
    return "" if raw is None else str(raw)


def _items(raw: object) -> tuple[str, ...] | None:
    if isinstance(raw, set | frozenset):
        raw = sorted(raw, key=str)
    if not isinstance(raw, list | tuple) or any(isinstance(i, Mapping | list | tuple) for i in raw):
        return None
    return tuple(to_text(item) for item in raw if item is not None)


def parse_bool(text: str) -> bool | None:
    """Read a word for true or false, in any letter case. Other text gives None."""
    word = text.strip().lower()
    return True if word in _TRUE else False if word in _FALSE else None


def convert(value: Value, kind: type[Any]) -> Any:
    """Read `value` as a setting's declared type, or return None if it is not one."""
    if kind is str:
        return value.text
    text = value.text.strip()
    if kind is bool:
        return parse_bool(text)
    if kind is list:
        return list(value.items) if value.items is not None else _parse_list(text)
    if kind is int or kind is float:
        return _parse_number(text, kind)
    if issubclass(kind, PurePath):
        return None if "\0" in text else absolute_path(text, base=value.base)
    if issubclass(kind, Enum):
        return _parse_member(text, kind)
    return value.text


def describe_type(kind: type[Any]) -> str:
    """Say what `convert` accepts for a type that it can refuse."""
    if issubclass(kind, Enum):
        return f"one of {', '.join(to_text(member) for member in kind)}"
    return _EXPECTED.get(kind, "a path")


def _parse_list(text: str) -> list[str]:
    if text.startswith("["):
        with suppress(ValueError, RecursionError):
            return [to_text(item) for item in json.loads(text)]
    return [item for part in text.split(",") if (item := part.strip())]


def _parse_number(text: str, kind: type[Any]) -> float | None:
    with suppress(ValueError):
        if kind is float:
            return None if math.isnan(number := float(text)) else number
        if whole := _WHOLE_NUMBER.fullmatch(text):
            return int(whole[1])
    return None


def _parse_member(text: str, kind: type[Enum]) -> Enum | None:
    exact = {to_text(member): member for member in kind}
    loose = {word.lower(): member for word, member in (kind.__members__ | exact).items()}
    return exact.get(text, loose.get(text.lower()))


REFERENCE = re.compile(r"\$\{([A-Z_][A-Z0-9_]*)(?::-([^{}]{0,2000}))?\}")
"""`${NAME}` or `${NAME:-default}`."""

_MAX_LENGTH = 200
_THING = r"(key|token|secret|password|url|id|here)"
_ANYWHERE = re.compile(rf"<your[-_ ][^<>]*>|your[-_]([\w-]*[-_])?{_THING}", re.IGNORECASE)
_IN_CREDENTIALS = re.compile(
    rf"""
      .*(\.\.\.|…)
    | ([\w:/-]*[-_:/])?<[^<>]+>
    | \{{\{{.*\}}\}} | \$\{{.*\}} | \[redacted.*\]
    | ([\w-]{{1,12}}[-_:])?(x{{3,}}([-_:.]x+)*|\*{{3,}})
    | (change|replace)[-_ ]?(me|this) | placeholder | todo | tbd | null | undefined
    | (.*[-_ ])?your[-_ ](.*[-_ ])?{_THING}
    | (.*[-_ ])?{_THING}[-_ ](goes[-_ ])?here
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ADDRESS = re.compile(r"(^|_)(URL|URI|HOST|PATH|DIR|ID)$")


def _why_unset(key: str, text: str, *, secret: bool) -> str:
    """Say why `text` does not count as a value, as in "KEY is <why>", or return "" if it does.

    Prose can end in dots or be `<b>`, so such forms count only in credentials and addresses.
    """
    text = text.strip()
    if not text:
        return "blank"
    if len(text) > _MAX_LENGTH:
        return ""
    if reference := REFERENCE.fullmatch(text):
        return f"a reference to {reference[1]}, which gives no value"
    if _ANYWHERE.fullmatch(text):
        return "a placeholder"
    strict = secret or key in PROVIDERS or _ADDRESS.search(setting_name(key))
    if strict and (_IN_CREDENTIALS.fullmatch(text) or REFERENCE.search(text)):
        return "a placeholder"
    return ""
