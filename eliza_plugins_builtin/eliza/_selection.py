"""Which matches are worth the prompt's space, and which of the messages around them."""

import re
from collections.abc import Iterable, Sequence

from attrs import define

from eliza_core import Memory, Message, Storage

MAX_MATCHES = 12
"""How many count, of each search."""
_WITH_NEIGHBOURS = 4
_NEIGHBOUR_SHARES = (1 / 2, 1 / 3)
"""What a match adds to the next message on either side, and to the one beyond."""
_NAMED_SPEAKER = 2
_LEAST_SHARE = 1 / 4
"""Of the best score. No server can cache what is recalled, so every turn pays for it in full."""
_MAX_LONG_REPLIES = 3
"""The agent's long messages match much that they only repeat, and would take all the space."""
_LONG_CHARACTERS = 160

_Saying = tuple[str | None, str]
"""A user and a text."""


@define(eq=False)
class Candidate:
    """A text that may be quoted. `place` orders neighbours that were said at the same time."""

    text: str
    message: Message | None
    score: float = 0.0
    place: int = 0
    leads: bool = False
    """It is the best match of a search."""

    @property
    def is_long_reply(self) -> bool:
        is_reply = self.message is not None and self.message.role == "assistant"
        return is_reply and len(self.text) > _LONG_CHARACTERS


class Selection:
    """Adds up scores, without what the model sees anyway or a match that someone said twice."""

    def __init__(self, window: Sequence[Message]) -> None:
        self._window = window
        self._shown = {(message.user, message.text) for message in window}
        self._candidates: dict[_Saying | str, Candidate] = {}

    def unseen(self, ranking: Iterable[Memory]) -> list[Memory]:
        """Return the best matches that would tell the model something."""
        found: dict[_Saying, Memory] = {}
        for memory in ranking:
            if (saying := _saying(memory)) not in self._shown:
                found.setdefault(saying, memory)
        return list(found.values())[:MAX_MATCHES]

    def add(self, ranking: Sequence[Memory], *, floor: float = 0.0) -> None:
        """Count a search's scores, on a scale from 0 at its `floor` to 1 at its best."""
        if not ranking:
            return
        floor = min(floor, ranking[-1].score)  # A storage may score on any scale.
        span = ranking[0].score - floor
        for memory in ranking:
            new = Candidate(memory.text, memory.message)
            candidate = self._candidates.setdefault(_saying(memory), new)
            candidate.score += (memory.score - floor) / span if span else 1
        self._candidates[_saying(ranking[0])].leads = True

    async def add_neighbours(self, storage: Storage, *, source: str, room: str) -> None:
        """Count the messages around the best matches: an answer seldom repeats its question."""
        matches = sorted(self._candidates.values(), key=lambda each: each.score, reverse=True)
        best = [(each, each.message.id, each.score) for each in matches if each.message]
        if not (best := best[:_WITH_NEIGHBOURS]):
            return
        around = await storage.messages_around(
            source=source, room=room, ids=[id_ for _, id_, _ in best], reach=len(_NEIGHBOUR_SHARES)
        )
        in_window = {message.id for message in self._window}
        for (match, _, score), sides in zip(best, around, strict=True):
            for direction, side in zip((-1, 1), sides, strict=True):
                for step, message in enumerate(side):
                    if message.id not in in_window:
                        neighbour = self._neighbour(message)
                        neighbour.score += score * _NEIGHBOUR_SHARES[step]
                        neighbour.place = match.place + direction * (step + 1)

    def best(self, query: str) -> list[Candidate]:
        """Return those worth quoting, best first. Each search's own best comes before the rest."""
        candidates = [each for each in self._candidates.values() if each.text.strip()]
        names = {each.message.user_name for each in candidates if each.message}
        named = {name for name in names if name and set() < _words(name) <= _words(query)}
        for each in candidates:
            if each.message and each.message.user_name in named:
                each.score *= _NAMED_SPEAKER
        floor = _LEAST_SHARE * max((each.score for each in candidates), default=0)
        worthy = [each for each in candidates if each.leads or each.score >= floor]
        worthy.sort(key=lambda each: (each.leads, each.score), reverse=True)
        surplus = set([each for each in worthy if each.is_long_reply][_MAX_LONG_REPLIES:])
        return [each for each in worthy if each not in surplus]

    def _neighbour(self, message: Message) -> Candidate:
        """Go by its id unless it is a match, since each "Yes" answers another question."""
        text = message.text
        if message.attachments:
            described = (each.description for each in message.attachments)
            text = "\n".join(filter(None, [text, *described]))
        match = self._candidates.get((message.user, text))
        return match or self._candidates.setdefault(message.id, Candidate(text, message))


def _saying(memory: Memory) -> _Saying:
    return memory.message.user if memory.message else None, memory.text


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
