"""Cutting a reply into messages that a service accepts."""

import unicodedata
from bisect import bisect_right
from collections.abc import Callable

_BREAKS = ("\n\n", "\n", ". ", " ")
_JOINER = "\u200d"


def utf16_length(text: str) -> int:
    """Measure as Telegram and JavaScript do: most emoji count twice."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def utf8_length(text: str) -> int:
    """Measure in bytes."""
    return len(text.encode("utf-8", "surrogatepass"))


def split_text(text: str, limit: int, measure: Callable[[str], int]) -> list[str]:
    """Return parts that each measure at most `limit` and rejoin to `text`.

    A cut falls at the best break in the second half of a part, else between whole characters.
    """
    parts, start = [], 0
    while start < len(text):
        window = text[start : start + limit + 1]
        sizes = range(1, min(len(window), limit) + 1)
        fits = max(bisect_right(sizes, limit, key=lambda size: measure(window[:size])), 1)
        size = fits if fits == len(window) else _best_cut(window, fits)
        parts.append(window[:size])
        start += size
    return parts


def _best_cut(window: str, fits: int) -> int:
    for mark in _BREAKS:
        if (at := window.rfind(mark, fits // 2, fits)) >= 0:
            return at + len(mark)
    return next((at for at in range(fits, fits // 2, -1) if _is_between(window, at)), fits)


def _is_between(text: str, at: int) -> bool:
    """Say whether a cut at `at` leaves accents and joined emoji whole."""
    is_skin_tone = "\U0001f3fb" <= text[at] <= "\U0001f3ff"
    is_mark = unicodedata.category(text[at]).startswith("M")
    return not (is_mark or is_skin_tone or _JOINER in text[at - 1 : at + 1])
