"""Scoring memories by the words that they share with a query, alike on every back end.

A database's own ranking reads every match, and weighs a word by all rooms together. Here a word
is weighed by its shelf, and few of its matches are read however large that grows.
"""

import heapq
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Protocol

MATCHES_PER_WORD = 500
_COMMON_SHARE = 0.25
"""A word that more of a shelf's memories have tells nothing."""
_NEVER_COMMON = 20
"""A word with so few matches is telling, even if that is the whole shelf."""
_FINALISTS = 20
_SKIPS = 50
"""How many searches leave out a common word before it is counted again."""
_REMEMBERED_WORDS = 1000


class Shelf(Protocol):
    """The memories of one room, or of the collections. A newer one has a higher key."""

    @property
    def key(self) -> Hashable: ...

    @property
    def size(self) -> int:
        """How many memories it has been given, deleted ones included."""

    def having(self, words: Sequence[str], limit: int, also: str | None = None) -> list[list[int]]:
        """Return for each word the newest keys that have it, and have `also`, newest first."""

    def since(self, keys: Sequence[int]) -> list[int]:
        """Return for each key how much of `size` is that memory and the later ones."""


class Ranking:
    """Scores, remembering which words have just proved common: those cost most to look up."""

    def __init__(self) -> None:
        self._skips: dict[tuple[Hashable, str], int] = {}

    def most_matches(self, words: Sequence[str], shelves: Sequence[Shelf]) -> int:
        """Return how many matches `best` may have to read."""
        return sum(
            min(shelf.size, MATCHES_PER_WORD)
            for shelf in shelves
            for word in words
            if not self._skips.get((shelf.key, word))
        )

    def best(
        self,
        words: Sequence[str],
        shelves: Sequence[Shelf],
        limit: int,
        lengths: Callable[[list[int]], Iterable[tuple[int, int]]],
    ) -> dict[int, float]:
        """Return scores by key, best first. `lengths` gives keys with their numbers of words."""
        sums: dict[int, float] = {}
        total = sum(shelf.size for shelf in shelves)
        for shelf in shelves:
            for count, keys in self._telling_matches(words, shelf):
                weight = math.log1p(total / count)
                again = {key: sums[key] + weight for key in sums.keys() & keys}
                sums.update(dict.fromkeys(keys, weight))
                sums.update(again)
        if not sums:
            return {}
        # The sort is stable, so of those with the same words the newest come first.
        finalists = sorted(sums, key=sums.__getitem__, reverse=True)
        # A very long text has most words, and is about few of them.
        scores = [
            (sums[key] / (1 + math.log1p(length / 20) / 4), key)
            for key, length in lengths(finalists[: limit + _FINALISTS])
        ]
        return {key: score for score, key in heapq.nlargest(limit, scores)}

    def _telling_matches(self, words: Sequence[str], shelf: Shelf) -> list[tuple[float, list[int]]]:
        """Return, for each word that is not common, about how many memories have it, and which."""
        if len(self._skips) > _REMEMBERED_WORDS:
            self._skips.clear()
        words = [word for word in words if not self._skip(shelf, word)]
        matches = dict(zip(words, shelf.having(words, MATCHES_PER_WORD), strict=True))
        counts: dict[str, float] = {word: len(keys) for word, keys in matches.items() if keys}
        common = max(_NEVER_COMMON, _COMMON_SHARE * shelf.size)
        if cut_short := [word for word in counts if counts[word] == MATCHES_PER_WORD]:
            spans = shelf.since([matches[word][-1] for word in cut_short])
            for word, span in zip(cut_short, spans, strict=True):
                counts[word] *= shelf.size / span
                if counts[word] > common:
                    self._skips[shelf.key, word] = _SKIPS
        counts = {word: count for word, count in counts.items() if count <= common}
        # Of a frequent word only the newest matches were read. Add the most promising of the rest.
        rarest = min(counts, key=counts.__getitem__, default="")
        if frequent := [word for word in cut_short if word in counts and word != rarest]:
            shared = shelf.having(frequent, MATCHES_PER_WORD, also=rarest)
            for word, keys in zip(frequent, shared, strict=True):
                matches[word] += keys
                matches[rarest] += keys
        return [(count, matches[word]) for word, count in counts.items()]

    def _skip(self, shelf: Shelf, word: str) -> bool:
        if shelf.size < MATCHES_PER_WORD:  # It may have been emptied since the word was common.
            return False
        if left := self._skips.get((shelf.key, word)):
            self._skips[shelf.key, word] = left - 1
        return bool(left)
