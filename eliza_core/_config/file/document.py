"""Reading one JSON5 file, with errors that say where it is wrong."""

import re
import stat
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from ..._contracts.errors import ConfigError
from ..._contracts.limits import MAX_FILE_BYTES, MAX_NESTING, MEGABYTE
from ..._contracts.reports import Notice
from ..._contracts.text import decode_text
from .syntax import tokens

_MAX_REPEATS = 10
_SAVE_AS_UTF8 = "Save the file as UTF-8."
_LINE_BREAK = re.compile(r"\r\n|\r|\n")

# The parser reports in prose only. The first row whose words occur in its message applies.
_EXPLANATIONS = (
    ("nesting", f"values are nested more than {MAX_NESTING} deep", "Flatten the structure."),
    ("Extra data", "there is more after the end of the document", "Check the braces above it."),
    ("NumericLiteral", "this is not a valid number", "Put text in quotes."),
    ("Unclosed b'string'", "this string is not closed on its line", "Add the closing quote."),
    ("Unclosed b'comment'", "this comment is never closed", "End it with */."),
    ("Unclosed b'object'", "this object is never closed", "Add the closing }."),
    ("Unclosed b'array'", "this list is never closed", "Add the closing ]."),
    ("hexadecimal", "this is not a valid escape", r"Write each backslash twice: \\."),
    ("escape", "this is not a valid escape", r"Write each backslash twice: \\."),
    ("Stray b'comma'", "there is a comma too many", "Remove it."),
    ("b'comma'", "expected a comma or a closing bracket", "Check the end of the previous value."),
    ("b'colon'", "expected a colon", "Put a key in quotes if it holds spaces or punctuation."),
    ("Identifier", "expected a key", "Use straight quotes for keys and // for comments."),
    ("", "expected a JSON5 value", "Put text in straight quotes. JavaScript is not evaluated."),
)


def read_json5(path: Path, *, warn: Callable[[Notice], None]) -> object:
    """Parse a config or character file. One with nothing but space and comments gives `{}`.

    `warn` hears of repeated keys. Raises `ConfigError`, which never quotes the file's content.
    """
    return parse_json5(decode(read_bytes(path), path), path, warn=warn)


def parse_json5(text: str, path: Path, *, warn: Callable[[Notice], None]) -> object:
    import pyjson5

    try:
        document = pyjson5.decode(text, maxdepth=MAX_NESTING)
    except pyjson5.Json5DecoderException as error:
        complaint = str(error.message)
    else:
        for key, offset in islice(_repeated_keys(text), _MAX_REPEATS):
            problem = f"{key!r} is given twice, and the earlier value is ignored"
            warn(Notice(problem, "Merge the two.").at(_place(path, text[:offset])))
        return document
    # Outside the handler, because the parser's exception carries all that it had read.
    if complaint.startswith("No JSON data"):
        return {}
    raise _syntax_error(complaint, text, path)


def read_bytes(path: Path) -> bytes:
    try:
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):  # Opening a pipe could wait for ever.
            kind = "a folder" if stat.S_ISDIR(mode) else "a pipe or a device"
            raise ConfigError(f"{path} is {kind}, not a file", remedy="Name a JSON5 file.")
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError as error:
        raise ConfigError(
            f"{path} does not exist", remedy="Create the file or correct the path."
        ) from error
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"{path} cannot be read: {getattr(error, 'strerror', error)}",
            remedy="Check its path and permissions.",
        ) from error
    if len(content) > MAX_FILE_BYTES:
        raise ConfigError(
            f"{path} is larger than {MAX_FILE_BYTES // MEGABYTE} MB",
            remedy="Check that it is the right file, and keep bulky data in files of its own.",
        )
    return content


def decode(content: bytes, path: Path) -> str:
    try:
        text = decode_text(content)
    except UnicodeDecodeError as error:
        before = decode_text(error.object[: error.start], "replace")
        encoding = error.encoding.upper().removesuffix("-LE").removesuffix("-BE")
        raise ConfigError(
            f"{_place(path, before)}: this is not {encoding} text", remedy=_SAVE_AS_UTF8
        ) from None
    if "\0" in text:
        raise ConfigError(
            f"{_place(path, text.partition(chr(0))[0])}: there is a zero byte, "
            "as in binary data or UTF-16 without a byte-order mark",
            remedy=_SAVE_AS_UTF8,
        )
    return text


def _syntax_error(complaint: str, text: str, path: Path) -> ConfigError:
    near = re.search(r"near (\d+)", complaint)
    index = max(int(near[1]) - 1, 0) if near else len(text)
    if complaint.startswith("Extra data"):  # Here the parser points at the end of the good part.
        index = len(text) - len(text[index + 1 :].lstrip())
    problem, remedy = next(row[1:] for row in _EXPLANATIONS if row[0] in complaint)
    if text.startswith("```", index):
        problem, remedy = "this is a Markdown code fence", "Remove the lines that start with ```."
    return ConfigError(f"{_place(path, text[:index])}: {problem}", remedy=remedy)


def _place(path: Path, before: str) -> str:
    lines = _LINE_BREAK.split(before)
    return f"{path}, line {len(lines)}, column {len(lines[-1]) + 1}"


def _repeated_keys(text: str) -> Iterator[tuple[str, int]]:
    """Yield each repetition of a key in valid JSON5, with its offset. Escapes are not decoded."""
    objects: list[set[str]] = []
    key, offset = "", 0
    for token in tokens(text):
        if word := token["word"]:
            key, offset = word[1:-1] if word[0] in "\"'" else word, token.start()
        elif token[0] == "{":
            objects.append(set())
        elif token[0] == "}":
            objects.pop()
        elif token[0] == ":":
            if key in objects[-1]:
                yield key, offset
            objects[-1].add(key)
