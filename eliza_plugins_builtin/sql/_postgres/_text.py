"""Any Python text in columns that take no NUL, and in indexes that take nothing long."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

_UNFIT = re.compile("[\0\x1a\ud800-\udfff]")
_ESCAPED = re.compile("\x1a([0-9a-f]{4})")


def escaped(values: Mapping[str, object]) -> dict[str, object]:
    """Write each NUL, lone surrogate and U+001A as U+001A and four hexadecimal digits."""
    return {
        name: _UNFIT.sub(_escape, value) if isinstance(value, str) else value
        for name, value in values.items()
    }


def unescaped(row: Sequence[Any]) -> tuple[Any, ...]:
    """Undo `escaped`."""
    return tuple(_ESCAPED.sub(_unescape, v) if isinstance(v, str) else v for v in row)


def digest(*parts: str) -> UUID:
    """Return the key under which texts of any length are indexed."""
    joined = "".join(f"{len(part)}:{part}" for part in parts)
    return UUID(bytes=hashlib.sha256(joined.encode("utf-8", "surrogatepass")).digest()[:16])


def lock_key(*parts: str) -> int:
    """Return the number of an advisory lock."""
    return int.from_bytes(digest(*parts).bytes[:8], signed=True)


def _escape(match: re.Match[str]) -> str:
    return f"\x1a{ord(match[0]):04x}"


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1], 16))
