"""A progress bar that shares the terminal with a chat."""

import os
import sys
from contextlib import suppress
from typing import Self

_SAVE, _RESTORE = "\x1b7", "\x1b8"
_FREE_THE_LINE_BELOW = "\x1bD\x1b[A"
_ERASE_LINE = "\x1b[2K"
_SCROLL_EVERYTHING = "\x1b[r"
_CELLS = 20


class ProgressBar:
    """Takes the last line of the terminal on stderr, and lets only the lines above it scroll.

    The cursor stays where it was, so a prompt and what is typed at it are left alone. It draws
    nothing where stderr is no terminal, or one that cannot do this.
    """

    def __init__(self, label: str) -> None:
        self._label = label
        self._rows = 0
        self._line = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._rows:
            _write(f"{_SAVE}{_SCROLL_EVERYTHING}\x1b[{self._rows}H{_ERASE_LINE}{_RESTORE}")

    def show(self, done: int, total: int) -> None:
        columns, rows = _terminal_size()
        total = max(total, done, 1)
        cells = "#" * (_CELLS * done // total)
        line = f"{self._label} [{cells:{_CELLS}}] {done / 1e6:.0f}/{total / 1e6:.0f} MB"
        if rows < 3 or line == self._line:
            return
        if rows != self._rows:
            _write(f"{_FREE_THE_LINE_BELOW}{_SAVE}\x1b[1;{rows - 1}r{_RESTORE}")
        self._rows, self._line = rows, line
        _write(f"{_SAVE}\x1b[{rows}H{_ERASE_LINE}{line[: columns - 1]}{_RESTORE}")


def _terminal_size() -> tuple[int, int]:
    # Of the consoles of Windows, only Windows Terminal is sure to take escape sequences.
    able = "WT_SESSION" in os.environ if os.name == "nt" else os.environ.get("TERM") != "dumb"
    if able and sys.stderr:
        with suppress(OSError, ValueError):
            columns, rows = os.get_terminal_size(sys.stderr.fileno())
            return columns, rows
    return 0, 0


def _write(text: str) -> None:
    with suppress(OSError, ValueError):
        sys.stderr.write(text)
        sys.stderr.flush()
