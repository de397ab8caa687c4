"""Drawing: final lines go into the scrollback, and the rest is redrawn below them."""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from prompt_toolkit.application import Application
from prompt_toolkit.data_structures import Size
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText, StyleAndTextTuples
from prompt_toolkit.layout import (
    AnyContainer,
    BufferControl,
    CompletionsMenu,
    ConditionalContainer,
    Container,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from prompt_toolkit.utils import get_cwidth
from prompt_toolkit.widgets import SearchToolbar

from ..terminal import printable
from .editor import Editor
from .transcript import PROMPT, Transcript

_STYLE = Style.from_dict(
    {
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": "bg:default fg:default reverse",
        "completion-menu.meta.completion": "bg:default fg:ansibrightblack",
        "completion-menu.meta.completion.current": "bg:default fg:default",
    }
)
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.1
_CLOSE_SECONDS = 2.0
_ROWS_BELOW_PREVIEW = 6
_WAITING_SHOWN = 3


class Display:
    """Shows `transcript` on `terminal`, and while `editing` the input line below it."""

    def __init__(self, terminal: TextIO) -> None:
        self.transcript = Transcript()
        self._terminal = terminal
        self._output = Vt100_Output(terminal, self._size, os.environ["TERM"], enable_cpr=False)
        self._app: Application[None] | None = None
        self._preview: AnyFormattedText = None
        self._drawing = threading.RLock()

    def note(self, line: str) -> None:
        self.transcript.note(line)
        self.refresh()

    def refresh(self) -> None:
        if app := self._app:
            app.invalidate()
        else:
            self._print_final_lines()

    @contextmanager
    def editing(self, editor: Editor) -> Iterator[None]:
        app = Application[None](
            self._layout(editor),
            key_bindings=editor.bindings(),
            output=self._output,
            style=_STYLE,
            color_depth=ColorDepth.from_env(),
            erase_when_done=True,
            min_redraw_interval=_FRAME_SECONDS / 4,
            before_render=lambda app: self._prepare(app, editor),
        )
        app.key_processor.before_key_press += editor.note_key
        closing = threading.Event()

        async def animate() -> None:
            while not closing.is_set():
                if editor.turn_began or editor.question:
                    app.invalidate()
                await asyncio.sleep(_FRAME_SECONDS)
            app.exit()

        def start() -> None:
            app.create_background_task(animate())

        def run() -> None:
            try:
                with suppress(EOFError, OSError):  # The terminal is gone.
                    app.run(start, set_exception_handler=False, handle_sigint=False)
            finally:
                self._app, editor.has_ended = None, True

        with self._drawing:
            self._app = app
        thread = threading.Thread(target=run, name="eliza-screen", daemon=True)
        thread.start()
        try:
            yield
        finally:
            closing.set()
            thread.join(_CLOSE_SECONDS)
            self.refresh()

    def _size(self) -> Size:
        with suppress(OSError):
            columns, rows = os.get_terminal_size(self._terminal.fileno())
            return Size(rows=rows, columns=columns)
        return Size(rows=24, columns=80)

    def _prepare(self, app: Application[None], editor: Editor) -> None:
        self._print_final_lines()
        lines = self.transcript.preview()[-max(self._size().rows - _ROWS_BELOW_PREVIEW, 1) :]
        self._preview = ANSI("\n".join(lines)) if lines else None
        if not app.layout.is_searching:
            app.layout.focus(editor.active_buffer())

    def _print_final_lines(self) -> None:
        """Unlike the library's own way, this stays in raw mode, so that no key is echoed."""
        with self._drawing, suppress(OSError):
            if lines := self.transcript.take(self._size().columns):
                if self._app:
                    self._app.renderer.erase()
                    self._output.enable_bracketed_paste()
                self._output.write_raw("".join(f"{line}\n" for line in lines))
                self._output.flush()

    def _layout(self, editor: Editor) -> Layout:
        search, answering = SearchToolbar(), has_focus(editor.answer)
        draft = Window(
            BufferControl(editor.draft, search_buffer_control=search.control, preview_search=True),
            get_line_prefix=lambda line, wraps: [
                ("bold ansigreen", " " * len(PROMPT) if line or wraps else PROMPT)
            ],
            wrap_lines=True,
            dont_extend_height=True,
        )
        answer = Window(
            BufferControl(editor.answer),
            get_line_prefix=lambda *_: [("bold ansiyellow", "Approve? (y/n) ")],
            height=1,
        )
        rows: list[AnyContainer] = [
            _lines(lambda: self._preview, wrap=False),
            _lines(lambda: self._status(editor), wrap=False),
            ConditionalContainer(draft, ~answering),
            ConditionalContainer(answer, answering),
            _lines(lambda: [("ansiyellow", editor.hint)] if editor.hint else None, wrap=True),
            search,
            CompletionsMenu(max_height=6),
        ]
        return Layout(HSplit(rows), focused_element=draft)

    def _status(self, editor: Editor) -> AnyFormattedText:
        rows = []
        if began := editor.turn_began:
            seconds = time.monotonic() - began
            frame = _SPINNER[int(seconds / _FRAME_SECONDS) % len(_SPINNER)]
            doing = self.transcript.activity or "Thinking"
            rows.append(self._fitted(f"{frame} {doing}", f" · {seconds:.0f} s · Ctrl-C stops"))
        elif question := editor.question:
            why = "send or clear this line first" if editor.draft.text else question["id"]
            rows.append(self._fitted(f"? {question['action']}", f" · {why}"))
        waiting = list(editor.lines) if rows else []
        rows += (self._fitted(f"  next: {line}") for line in waiting[:_WAITING_SHOWN])
        status: StyleAndTextTuples = [("ansicyan", "\n".join(rows))]
        return status if rows else None

    def _fitted(self, text: str, end: str = "") -> str:
        room = max(self._size().columns - len(end) - 1, 1)
        whole = " ".join(printable(text).split())
        text = whole[:room]
        while get_cwidth(text) > room:
            text = text[:-1]
        return (text if text == whole else f"{text[:-1]}…") + end


def _lines(content: Callable[[], AnyFormattedText], *, wrap: bool) -> Container:
    """Return a window that takes no room while `content` gives None."""
    window = Window(FormattedTextControl(content), wrap_lines=wrap, dont_extend_height=True)
    return ConditionalContainer(window, Condition(lambda: content() is not None))
