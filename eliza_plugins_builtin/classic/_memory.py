"""What can be known about the user from the messages in view."""

import re
from collections.abc import Iterable

from attrs import Factory, define

from ._english import clauses, reflect

_MAX_STATEMENT_WORDS = 25
_NAME_WORD = r"[^\W\d_][\w'.-]*"
_NAME = re.compile(
    rf"(?:^|(?<=hi )|(?<=hello )|(?<=hey )|(?<=you can )|(?<=just ))"
    rf"(?:my name is|i am called|call me|i go by) "
    rf"({_NAME_WORD}(?: (?-i:[A-Z])[\w'-]+){{0,2}})",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(r"(?i:(?:(?:hi|hello|hey) )?i am) ([A-Z][a-z]+(?: [A-Z][a-z]+)?)")
_NO_NAME = re.compile(
    r"not|a|an|the|back|later|when|if|at|on|tomorrow|none|sad|happy|fine|good|ok|okay|tired|sorry"
    r"|here|bored|angry|american|british|english|french|german|irish|\w+ese",
    re.IGNORECASE,
)
_FACTS = [
    (re.compile(pattern, re.IGNORECASE), topic)
    for pattern, topic in [
        (r"^my ([\w -]{1,40}?)(?:'s name is| (?:is|are) (?:called|named)) \S", r"\1 name"),
        (r"^i have (?:got )?(?:an?|one) ([\w -]{1,40}?) (?:called|named) \S", r"\1 name"),
        (r"^my ([\w' -]{1,40}?) (?:is|are) \S", r"\1"),
        (r"^i (?:now )?live in \S", "home"),
        (r"^i (?:am|come) from \S", "origin"),
        (r"^i work (?:as|at|in|for) \S", "job"),
        (r"^i am \d+(?: years old)?$", "age"),
        (r"^i (?:really )?(?:like|love|enjoy) (?!you\b)\S", "likes"),
    ]
]
_QUESTIONS = [
    (re.compile(pattern, re.IGNORECASE), topic)
    for pattern, topic in [
        (
            r"\b(?:what (?:is |are )?|remember |know )my (.+?)(?:'s name|(?: is)? called)",
            r"\1 name",
        ),
        (r"\bthe name of my (.+)", r"\1 name"),
        (r"\b(?:what|who|when|where) (?:is|are|was) my (?!name$)([\w -]{1,30})$", r"\1"),
        (r"\b(?:remember|know) (?:what |about )?my (?!name\b)([\w -]{1,30}?)(?: is)?$", r"\1"),
        (r"\bwhere (?:do )?i live$", "home"),
        (r"\bwhere (?:am i|i am|do i come) from$", "origin"),
        (r"\bwhere (?:do )?i work$|\bwhat (?:do )?i do for (?:a living|work)$", "job"),
        (r"\bhow old (?:am i|i am)$", "age"),
        (r"\bwhat do i (?:like|love|enjoy)$", "likes"),
    ]
]
_ABOUT_SELF = re.compile(r"(?:i|my|we|our) (?!.*\byour?\b)(?!do not know$)\S+ \S", re.IGNORECASE)


@define
class Memory:
    """The user's `name`, `facts` by topic, and `statements`, oldest first, as said back to them."""

    name: str = ""
    facts: dict[str, str] = Factory(dict)
    statements: list[str] = Factory(list)

    def fact(self, topic: str) -> str | None:
        """Return the last thing said about `topic`, or failing that about its name."""
        return self.facts.get(topic) or self.facts.get(f"{topic} name")


def remember(texts: Iterable[str]) -> Memory:
    """Read the user's messages, oldest first. A later word on a topic replaces an earlier one."""
    memory = Memory()
    for clause in (clause for text in texts for clause in clauses(text)):
        if clause.endswith("?") or len(clause.split()) > _MAX_STATEMENT_WORDS:
            continue
        if name := _name_in(clause):
            memory.name = name
        elif _ABOUT_SELF.match(clause):
            memory.statements.append(reflect(clause))
            if topic := _topic(clause, _FACTS):
                memory.facts[topic] = memory.statements[-1]
    return memory


def asked_topic(clause: str) -> str | None:
    """Return the topic of the user's own life that `clause` asks about, if any."""
    return _topic(clause, _QUESTIONS)


def _name_in(clause: str) -> str | None:
    match = _NAME.search(clause) or _INTRODUCTION.fullmatch(clause)
    if match is None or _NO_NAME.fullmatch(match[1].split()[0]):
        return None
    return match[1].title() if match[1].islower() else match[1]


def _topic(clause: str, patterns: list[tuple[re.Pattern[str], str]]) -> str | None:
    for pattern, topic in patterns:
        if match := pattern.search(clause):
            return match.expand(topic).lower().replace("our", "or")  # Either spelling of colour.
    return None
