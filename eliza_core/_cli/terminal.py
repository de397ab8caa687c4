"""Writing to a terminal or a pipe."""

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TextIO

import click

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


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


def write(stream: TextIO, text: str, *, colour: str | None = None) -> None:
    """Write text that may come from a model or a stranger, and so must not drive the terminal."""
    if stream.isatty():
        text = _CONTROLS.sub("", text)
        if colour and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
            text = click.style(text, fg=colour)
    encoding = stream.encoding or "utf-8"
    click.echo(text.encode(encoding, "replace").decode(encoding), stream, nl=False, color=True)


def notice(text: str) -> None:
    """Tell the user something that is no result."""
    colour = {"error": "red", "warning": "yellow"}.get(text.partition(":")[0])
    write(sys.stderr, f"{text.rstrip()}\n", colour=colour)


def write_json(stream: TextIO, data: object) -> None:
    write(stream, json.dumps(data, indent=2, default=str) + "\n")


def write_table(stream: TextIO, rows: Sequence[Sequence[str]]) -> None:
    """Write aligned columns. The last one is left ragged, since it can be long."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        write(stream, "  ".join(cells).rstrip() + "\n")
