"""Reading `/name key=value` messages, which run an action without a model."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ..._contracts.components import Action
from ..._validation.arguments import ArgumentError, takes_other_names
from ..._validation.foreign import likely_meant
from ..._validation.schemas import Document, Schema

_COMMAND = re.compile(r"/([\w-]+)(?!\S)")
_WORD_START = re.compile(r"(?=\S)(?:(?P<key>[^\W\d][\w-]{0,63})=)?")
_SPACE = re.compile(r"\s")

# Phones curl quotes, and not always in pairs. Only a quote that ends a word closes a value, which
# leaves apostrophes alone; nothing is escaped, which leaves backslashes alone.
_DOUBLE_QUOTES = '"\u201c\u201d\u201e\u00ab\u00bb'
_SINGLE_QUOTES = "'\u2018\u2019\u201a"
_CLOSERS = {
    quote: re.compile(rf"[{family}](?!\S)")
    for family in (_DOUBLE_QUOTES, _SINGLE_QUOTES)
    for quote in family
}

# Arguments stand at the two ends of a long message. Its middle is prose, and is not split.
_HEAD_WORDS = 500
_TAIL_CHARACTERS = 4000


class _Word(NamedTuple):
    """A bare word, a quoted phrase or a `key=value`, and where it stands in the message."""

    key: str | None
    value: str
    start: int
    end: int
    unclosed: bool = False


def command_name(text: str) -> str | None:
    """Return the `word` of a text that starts with `/word` and then a space or nothing."""
    match = _COMMAND.match(text)
    return match[1] if match else None


def command_arguments(action: Action, text: str) -> dict[str, str]:
    """Split a command, `/name` included, into the texts that `fit_arguments` then reads.

    Bare words fill the parameters in order, and the last text parameter takes the rest as it was
    typed, short of any `key=value` at the end and a word for each required parameter after it.
    Raises `ArgumentError` for a word too many, a name given twice or a quote left open.
    """
    document = Document(action.parameters)
    properties, required = document.properties()
    texts = [name for name, part in properties.items() if _is_text(document.alternatives(part))]
    names = None if takes_other_names(action) else properties
    words = deque(_words(text))
    found: dict[str, str] = {}
    while words and _is_named(words[-1], names):
        _record(action, words.pop(), found)
    while words:
        word = words.popleft()
        free = [name for name in properties if name not in found]
        takes_rest = bool(free) and [name for name in texts if name not in found][-1:] == free[:1]
        if _is_named(word, names) or (word.key and not takes_rest):
            _record(action, word, found)
        elif not free:
            problem = f"has no place for {word.value[:40]!r}; put quotes around a value with spaces"
            raise _error(action, problem)
        else:
            last = word
            spared = sum(name in required for name in free[1:])
            while takes_rest and len(words) > spared:
                last = words.popleft()
            is_whole = last is word and not word.key
            found[free[0]] = word.value if is_whole else text[word.start : last.end]
    return found


def usage(action: Action) -> str:
    """Show how to call `action` as a command, such as `/roll [sides=<integer>]`."""
    parts = [f"/{action.name}"]
    document = Document(action.parameters)
    properties, required = document.properties()
    for name, schema in properties.items():
        kinds = dict.fromkeys(_placeholders(document.alternatives(schema)))
        part = f"{name}=<{'|'.join(kinds) or 'null'}>"
        parts.append(part if name in required else f"[{part}]")
    return " ".join(parts)


def _placeholders(options: Iterable[Schema]) -> Iterator[str]:
    for option in options:
        if "enum" in option:
            yield from (str(choice) for choice in option["enum"] if choice is not None)
        elif option.get("type") != "null":
            yield option.get("type", "value")


def _is_text(options: Iterable[Schema]) -> bool:
    """A date or a choice is a string too, but one word."""
    return any(
        each.get("type", "string") == "string"
        and "enum" not in each
        and each.get("format") not in ("date", "time", "uuid", "decimal")
        for each in options
    )


def _is_named(word: _Word, names: Iterable[str] | None) -> bool:
    """Tell `limit=5`, and `limt=5` too, from an `x=5` in a sentence. Without `names`, any goes."""
    if word.key is None:
        return False
    return names is None or likely_meant(word.key, names) is not None


def _record(action: Action, word: _Word, found: dict[str, str]) -> None:
    if word.key in found:
        raise _error(action, f"was given `{word.key}` twice")
    if word.unclosed:
        raise _error(action, f"needs a closing quote after the value of `{word.key}`")
    found[str(word.key)] = word.value


def _error(action: Action, problem: str) -> ArgumentError:
    return ArgumentError(f"/{action.name} {problem}")


def _words(text: str) -> Iterator[_Word]:
    command = _COMMAND.match(text)
    end, count = command.end() if command else 0, 0
    closers = dict(_CLOSERS)
    while match := _WORD_START.search(text, end):
        count += 1
        if count == _HEAD_WORDS:
            end = _end_of_word(text, max(match.end(), len(text) - _TAIL_CHARACTERS))
            yield _Word(None, text[match.start() : end], match.start(), end)
            continue
        word = _word(text, match, closers)
        if word.unclosed:
            # No later quote of this kind can close either; looking again would be quadratic.
            closers.pop(text[match.end()], None)
        end = word.end
        yield word


def _word(text: str, match: re.Match[str], closers: Mapping[str, re.Pattern[str]]) -> _Word:
    start = match.end()
    first = text[start : start + 1]
    if first in closers and (closing := closers[first].search(text, start + 1)):
        return _Word(match["key"], text[start + 1 : closing.start()], match.start(), closing.end())
    end = _end_of_word(text, start)
    return _Word(match["key"], text[start:end], match.start(), end, unclosed=first in _CLOSERS)


def _end_of_word(text: str, start: int) -> int:
    match = _SPACE.search(text, start)
    return match.start() if match else len(text)
