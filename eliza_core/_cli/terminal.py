"""Writing to a terminal or a pipe."""

import json
import logging
import os
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TextIO

import click

from .._contracts.errors import describe
from .._secrets.logs import MaskedError

LEVEL_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COMMAND = re.compile(r"`[^`]*`|(?<=\b[Rr]un: ).*")
_NARROWEST = 30


@contextmanager
def private_stdout() -> Iterator[None]:
    """Leave `sys.stdout` as the only way to a redirected standard output, and then close it.

    For the rest of the process, what C libraries and child processes print goes to stderr.
    """
    if sys.stdout is None or sys.stderr is None or sys.stdout.isatty():
        yield  # Line editing needs the terminal on its usual descriptor.
        return
    results = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding=sys.stdout.encoding)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        with redirect_stdout(results):
            yield
    finally:
        with suppress(OSError):  # Every write is flushed, so a failure has been seen already.
            results.close()


def printable(text: str) -> str:
    """Drop every control character but the tab and the line feed."""
    return _CONTROLS.sub("", text)


def write(stream: TextIO, text: str, *, colour: str | None = None) -> None:
    """Write text that may come from a model or a stranger, and so must not drive the terminal."""
    if stream.isatty():
        text = printable(text)
        if colour and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
            text = click.style(text, fg=colour)
    encoding = stream.encoding or "utf-8"
    click.echo(text.encode(encoding, "replace").decode(encoding), stream, nl=False, color=True)


def notice(text: str) -> None:
    """Tell the user something that is no result."""
    write(sys.stderr, f"{text.rstrip()}\n", colour=notice_colour(text))


def notice_colour(text: str) -> str | None:
    return {"error": "red", "warning": "yellow"}.get(text.partition(":")[0])


def write_json(stream: TextIO, data: object) -> None:
    write(stream, json.dumps(data, indent=2, default=str) + "\n")


def write_table(stream: TextIO, rows: Sequence[Sequence[str]]) -> None:
    """Write aligned columns. The last one can be long, and is wrapped as in `write_entry`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *cells, last in rows:
        label = "".join(f"{cell:{width}}  " for cell, width in zip(cells, widths, strict=False))
        write_entry(stream, label, last)


def write_entry(stream: TextIO, label: str, text: str, *, colour: str | None = None) -> None:
    """Write `text` beside `label`: wrapped on a terminal, and as one line into a pipe."""
    text = " ".join(text.strip().splitlines())
    if not text:
        write(stream, f"{label.rstrip()}\n", colour=colour)
        return
    columns, indent = terminal_width(stream), len(label)
    if columns and indent + len(text) > columns:
        if columns - indent < _NARROWEST:  # There is no room beside the label, so go below it.
            indent = 4
            label = f"{label.rstrip()}\n{' ' * indent}".lstrip("\n")
        text = f"\n{' ' * indent}".join(_wrap(text, max(columns - indent, 1)))
    write(stream, label, colour=colour)
    write(stream, f"{text}\n")


def terminal_width(stream: TextIO) -> int:
    """Return the terminal's width, or 0 if there is no terminal or it does not say."""
    try:
        return os.get_terminal_size(stream.fileno()).columns if stream.isatty() else 0
    except (OSError, ValueError):
        return 0


def _wrap(text: str, width: int) -> list[str]:
    """Break lines between words, but not inside a command, which has to survive being copied."""
    glued = _COMMAND.sub(lambda match: match[0].replace(" ", "\0"), text.replace("\0", ""))
    lines = textwrap.wrap(glued, width, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


class _Handler(logging.Handler):
    def __init__(self, *, tracebacks: bool) -> None:
        super().__init__()
        self._tracebacks = tracebacks

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = self.format(record) if self._tracebacks else record.getMessage()
            if not self._tracebacks and record.exc_info and record.exc_info[1]:
                text += f": {_summary(record.exc_info[1])}"
            notice(f"{record.levelname.lower()}: {text}")
        except (OSError, TypeError, ValueError):
            self.handleError(record)


def _summary(error: BaseException) -> str:
    if isinstance(error, MaskedError):  # Its text is a whole traceback.
        return str(error).rpartition("\n")[2]
    return describe(error)


@contextmanager
def logging_to_stderr(*, debug: bool) -> Iterator[None]:
    handler = _Handler(tracebacks=debug)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
