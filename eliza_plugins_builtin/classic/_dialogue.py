"""Choosing a reply. The same messages always give the same one."""

from collections.abc import Iterable, Iterator, Sequence

from eliza_core import ChatMessage

from . import _script as script
from ._english import MAX_CHARACTERS, clauses, reflect
from ._memory import Memory, asked_topic, remember

_MAX_MESSAGES = 200
_MAX_ECHO_WORDS = 14
_SETTLING_TURNS = 2
"""How many turns old a remark must be before it is brought up again."""


def respond(messages: Sequence[ChatMessage], *, agent: str) -> str:
    """Answer the last `user` message, with the best reply that has not been given yet."""
    recent = messages[-_MAX_MESSAGES:]
    *earlier, current = [each.text for each in recent if each.role == "user"] or [""]
    said = [each.text for each in recent if each.role == "assistant"]
    last_said = {text: turn for turn, text in enumerate(said)}
    replies = _replies(current, earlier, said, agent)
    return min(replies, key=lambda reply: last_said.get(reply, -1))


def _replies(current: str, earlier: list[str], said: list[str], agent: str) -> list[str]:
    """Return the replies that would do, best first."""
    parts = [clause.rstrip("? ") for clause in reversed(clauses(current))]
    if not parts:
        return list(script.NO_WORDS)
    if _is_foreign(current):
        return list(script.FOREIGN)
    memory, news = remember([*earlier, current]), remember([current])
    if answers := _from_memory(parts, memory, earlier):
        return answers
    matches = list(_matches(parts, agent=agent, name=memory.name))
    if matches and matches[0][0] >= script.DIRECT:
        return matches[0][1]
    if news.name:
        return _fill(script.NEW_NAME, name=news.name)
    named = [fact for topic, fact in news.facts.items() if topic.endswith(" name")]
    noted = _fill(script.NEW_FACT, fact=named[-1]) if named else []
    strong = [reply for rank, replies in matches if rank > script.WEAK for reply in replies]
    weak = [reply for rank, replies in matches if rank <= script.WEAK for reply in replies]
    if current.rstrip().endswith("?"):
        return [*noted, *strong, *script.QUESTION]
    return [*noted, *strong, *_references(earlier, said), *weak, *script.GO_ON]


def _is_foreign(text: str) -> bool:
    letters = [each for each in text[:MAX_CHARACTERS] if each.isalpha()]
    return sum(each.isascii() for each in letters) * 3 < len(letters)


def _from_memory(parts: list[str], memory: Memory, earlier: list[str]) -> list[str]:
    """Answer a question about the user or about the conversation, if there is one."""
    for clause in parts:
        if script.ASKS_NAME.search(clause):
            return _fill(script.NAME, name=memory.name) or list(script.NO_NAME)
        if script.ASKS_LAST.search(clause):
            return _fill(script.QUOTE, quote=_quote(earlier[-1:])) or list(script.NO_PAST)
        if script.ASKS_FIRST.search(clause):
            return _fill(script.QUOTE, quote=_quote(earlier[:1])) or list(script.NO_PAST)
        if topic := asked_topic(clause):
            return _fill(script.FACT, fact=memory.fact(topic) or "") or list(script.NO_FACT)
        if match := script.ASKS_PAST.search(clause):
            return _recollections(memory, earlier, about=match["about"])
    return []


def _recollections(memory: Memory, earlier: list[str], *, about: str | None) -> list[str]:
    statements = list(dict.fromkeys(memory.statements))
    if about and about.lower() not in ("me", "myself"):
        found = [each for each in statements if reflect(about).lower() in each.lower()]
        return _fill(script.PAST, fact=_listed(found)) or list(script.NO_FACT)
    if memory.name:
        statements = [f"your name is {memory.name}", *statements[-2:]]
    return (
        _fill(script.PAST, fact=_listed(statements))
        or _fill(script.QUOTE, quote=_quote(earlier[-1:]))
        or list(script.NO_PAST)
    )


def _listed(statements: list[str]) -> str:
    """Join the last three, to follow "you said that"."""
    return " and that ".join(filter(None, [", that ".join(statements[-3:-1]), *statements[-1:]]))


def _quote(texts: list[str]) -> str:
    words = "".join(texts)[:MAX_CHARACTERS].split()
    quote = "".join(filter(str.isprintable, " ".join(words[:_MAX_ECHO_WORDS])))
    return f"{quote} ..." if len(words) > _MAX_ECHO_WORDS else quote


def _matches(parts: list[str], *, agent: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rank and the replies of each rule that fits, highest rank first."""
    for rule in script.RULES:
        for match in filter(None, map(rule.pattern.search, parts)):
            echoes = {
                key: reflect(phrase)
                for key, phrase in match.groupdict("").items()
                if len(phrase.split()) <= _MAX_ECHO_WORDS
            }
            if replies := _fill(rule.replies, agent=agent, name=name, **echoes):
                yield rule.rank, replies


def _references(earlier: list[str], said: list[str]) -> list[str]:
    """Bring up an older remark: each at most once, and never in two turns running."""
    openings = tuple(template.partition("{")[0] for template in script.REFERENCE)
    made = [text for text in said if text.startswith(openings)]
    if made and made[-1] in said[-2:]:
        return []
    for statement in reversed(remember(earlier[:-_SETTLING_TURNS]).statements):
        if not any(statement in text for text in made):
            template = script.REFERENCE[len(made) % len(script.REFERENCE)]
            return _fill([template], fact=statement)
    return []


def _fill(templates: Iterable[str], **values: str) -> list[str]:
    """Fill in the templates, leaving out those that need a value that is missing or empty."""
    known = {key: value for key, value in values.items() if value}
    filled = []
    for template in templates:
        try:
            reply = template.format_map(known)
        except KeyError:
            continue
        filled.append(reply[0].upper() + reply[1:])
    return filled
