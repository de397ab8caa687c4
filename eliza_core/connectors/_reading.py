"""Reading what may be malformed: a service's JSON, and its address and token in the settings."""

import re
from typing import Any, TypeVar

from .._contracts.errors import ConfigError
from .._contracts.runtime import Runtime
from .._contracts.setting import Setting
from ._errors import MalformedError

T = TypeVar("T")


def read_field(holder: object, name: str, kind: type[T], default: T | None = None) -> T:
    """Return a field of a JSON object, or `default` for one that is missing or null.

    Raises `MalformedError` unless that is a `kind`.
    """
    value = holder.get(name) if isinstance(holder, dict) else None
    value = default if value is None else value
    if not isinstance(value, kind):
        raise MalformedError(f"`{name}` is missing or is no {kind.__name__}")
    return value


def dig(holder: object, kind: type[T], *path: str) -> T:
    """Return what lies at `path` in nested JSON objects if it is a `kind`, else an empty one."""
    for name in path:
        holder = holder.get(name) if isinstance(holder, dict) else None
    return holder if isinstance(holder, kind) else kind()


def read_url(runtime: Runtime, setting: Setting[str], *, example: str = "") -> str:
    """Return the address in a setting, without a closing slash, or raise `ConfigError`.

    It must be http(s), or ws(s) if `example` is. That defaults to the setting's default.
    """
    example = example or setting.default or "https://host"
    scheme = "ws" if example.startswith("ws") else "http"
    url = (runtime.get_setting(setting) or "").strip().rstrip("/")
    if not re.match(rf"(?i){scheme}s?://[^/\s]", url):
        raise ConfigError(
            f"{setting.key} does not begin with {scheme}:// or {scheme}s:// and a host",
            remedy=f"Write it like {example}.",
        )
    return url


def read_token(runtime: Runtime, setting: Setting[Any], *, remedy: str = "Copy it again.") -> str:
    """Return the token in a setting, without the white space that comes with pasting it.

    Raises `ConfigError` unless it can go into a header. In sandbox mode it is a stand-in, so pass
    one that you compute with through `runtime.reveal`.
    """
    token: str = (runtime.get_setting(setting) or "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise ConfigError(
            f"{setting.key} is empty, or has a space or another character that no token has",
            remedy=remedy,
        )
    return token
