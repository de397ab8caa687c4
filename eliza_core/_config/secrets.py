"""The secrets of one runtime, and masking them by value."""

import json
import re
from collections.abc import Mapping
from urllib.parse import quote, quote_plus, unquote

from .names import is_secret_name
from .replacing import StreamReplacer, replace_all

__all__ = ["MIN_SECRET_LENGTH", "Secrets", "StreamMasker", "is_secret_name", "secrets_in_urls"]

MIN_SECRET_LENGTH = 8
"""Masking anything shorter would riddle ordinary text."""

StreamMasker = StreamReplacer[str]

_URL_PASSWORD = re.compile(r"://[^\s/:]*:([^\s/]+)@")
_URL_PARAMETER = re.compile(r"[?&]([\w-]+)=([^\s&#]+)")


class Secrets:
    """Secret values, each known by the key under which it was first added."""

    def __init__(self) -> None:
        self._keys: dict[str, str] = {}
        self._replacements: dict[str, str] = {}

    @property
    def replacements(self) -> Mapping[str, str]:
        """Every spelling of every secret -> its mask."""
        return self._replacements

    def add(self, key: str, value: str) -> None:
        """Mask `value` from now on, without the space around it, if it is long enough."""
        value = value.strip()
        if len(value) < MIN_SECRET_LENGTH or value in self._keys:
            return
        self._keys[value] = key
        for spelling in _spellings(value):
            self._replacements.setdefault(spelling, f"[REDACTED:{key}]")

    def key_of(self, value: str) -> str | None:
        """Return the key of a secret, or None if `value` is not one."""
        return self._keys.get(value.strip())

    def mask(self, text: str) -> str:
        """Put `[REDACTED:<key>]` for each secret, also where it is URL-encoded or escaped."""
        return replace_all(text, self._replacements)

    def stream(self) -> StreamMasker:
        """Start masking one text that arrives in chunks."""
        return StreamReplacer(self._replacements, "")


def secrets_in_urls(text: str) -> list[str]:
    """Find passwords and secret query parameters in URLs, both as written and decoded."""
    if "://" not in text:
        return []
    found = _URL_PASSWORD.findall(text)
    found += [value for name, value in _URL_PARAMETER.findall(text) if is_secret_name(name)]
    return [spelling for value in found for spelling in (value, unquote(value))]


def _spellings(value: str) -> set[str]:
    raw = value.encode(errors="backslashreplace")
    as_json = json.dumps(value)[1:-1]
    return {
        value,
        quote(raw),
        quote(raw, safe=""),
        quote_plus(raw),
        as_json,
        as_json.replace("/", r"\/"),
        json.dumps(value, ensure_ascii=False)[1:-1],
        repr(value)[1:-1],
        repr(value + '"')[1:-2],  # Inside a text with both kinds of quote, repr escapes one.
        repr(raw)[2:-1],
    }
