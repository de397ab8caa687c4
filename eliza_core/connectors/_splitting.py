"""Cutting a reply into messages that a service accepts."""

import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable

_BREAKS = ("\n\n", "\n", ". ", " ")
_JOINER = "\u200d"
_FENCE = "```"
_MAX_LANGUAGE = 20
_FENCE_AND_LANGUAGE = re.compile(rf"```(?:([A-Za-z0-9_#+.-]{{1,{_MAX_LANGUAGE}}})\n)?")


def utf16_length(text: str) -> int:
    """Measure as Telegram and JavaScript do: most emoji count twice."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def utf8_length(text: str) -> int:
    """Measure in bytes."""
    return len(text.encode("utf-8", "surrogatepass"))


def json_length(text: str) -> int:
    """Measure in the bytes that `text` takes inside a JSON string."""
    return utf8_length(json.dumps(text, ensure_ascii=False)) - len('""')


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


def split_fenced(text: str, limit: int, measure: Callable[[str], int], reopening: str) -> list[str]:
    """Like `split_text`, but end a code block at each cut through it, and open it again."""
    if _FENCE not in text or measure(text) <= limit:
        return split_text(text, limit, measure)
    spare = measure(reopening.format(language="x" * _MAX_LANGUAGE) + _FENCE)
    parts = split_text(text, limit - spare, measure)
    fenced, opening = [], ""
    for number, part in enumerate(parts, 1):
        reopened = opening + part
        for language in _FENCE_AND_LANGUAGE.findall(part):
            opening = "" if opening else reopening.format(language=language)
        fenced.append(reopened + _FENCE if opening and number < len(parts) else reopened)
    return fenced


def _best_cut(window: str, fits: int) -> int:
    for mark in _BREAKS:
        if (at := window.rfind(mark, fits // 2, fits)) >= 0:
            return at + len(mark)
    return next((at for at in range(fits, fits // 2, -1) if _is_between(window, at)), fits)


def _is_between(text: str, at: int) -> bool:
    """Say whether a cut at `at` leaves accents, joined emoji and code fences whole."""
    is_skin_tone = "\U0001f3fb" <= text[at] <= "\U0001f3ff"
    is_mark = unicodedata.category(text[at]).startswith("M")
    around = text[at - 1 : at + 1]
    return not (is_mark or is_skin_tone or _JOINER in around or around == "``")
