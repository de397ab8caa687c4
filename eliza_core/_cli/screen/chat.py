"""The turns of the chat on the screen."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from attrs import define, field

from ..._contracts.errors import ElizaError
from ..._contracts.messages import Attachment
from ..conversation import QUIT, take_files
from ..history import read_history
from ..hosting.agent import Agent
from ..hosting.room import END_OF_TURN, Piece
from ..invocation import Invocation
from ..signals import Terminated
from .capture import captured
from .display import Display
from .editor import Editor

_POLL_SECONDS = 0.03
_KEYS = """\
/quit  End the chat, as Ctrl-D does.
Alt-Enter or Ctrl-J starts a new line. Tab completes a command.
Up and Ctrl-R bring back what you typed. Ctrl-C stops an answer."""


def chat_on_screen(
    invocation: Invocation,
    host: Callable[[], AbstractContextManager[Agent]],
    files: list[Attachment],
    *,
    room: str,
    since: float,
) -> None:
    invocation.detailed, results = True, invocation.results
    terminal = os.fdopen(os.dup(results.fileno()), "w", encoding=results.encoding, errors="replace")
    display = Display(invocation.resources.enter_context(terminal))
    # The agent starts and stops within the capture, so that its children print into that too.
    with ExitStack() as capture, ExitStack() as editing:

        def release() -> None:
            editing.close()
            capture.close()

        invocation.release_terminal = release
        invocation.crash_output = capture.enter_context(captured(display.note))
        with host() as agent, editing:
            profile = agent.profile
            editor = Editor(read_history(Path(profile.state_dir)))
            chat = _Chat(agent, display, editor, files)
            for line in profile.notices:
                display.note(line)
            display.note(f"You are talking to {profile.name}. /help lists the commands and keys.")
            for file in files:
                display.note(f"{file.name} goes with your first message.")
            agent.enter(room, since=since, show=chat.show_unprompted)
            editing.enter_context(display.editing(editor))
            chat.run()


@define
class _Chat:
    _agent: Agent
    _display: Display
    _editor: Editor
    _files: list[Attachment]
    _questions: list[Piece] = field(factory=list, init=False)

    def run(self) -> None:
        while (line := self._next_line()) is not None and line not in QUIT:
            self._take_turn(line)

    def show_unprompted(self, pieces: Sequence[Piece]) -> None:
        if said := [piece for piece in pieces if not self._keep(piece)]:
            self._display.transcript.speaker = self._agent.profile.name
            self._display.transcript.interject(said)
            self._display.refresh()

    def _next_line(self) -> str | None:
        """A question comes before any line that was typed ahead, and its answer is a line."""
        editor = self._editor
        while True:
            if editor.question is None:
                if editor.decision:
                    line, editor.decision = editor.decision, None
                    return line
                if self._questions:
                    question = self._questions.pop(0)
                    self._display.transcript.show(question)
                    editor.ask(question.data)
                elif editor.lines:
                    return editor.lines.popleft()
            if editor.has_ended:
                return None
            time.sleep(_POLL_SECONDS)

    def _take_turn(self, line: str) -> None:
        editor, transcript = self._editor, self._display.transcript
        transcript.speaker = self._agent.profile.name
        transcript.echo(line)
        editor.wants_stop = editor.wants_cancel = False
        editor.turn_began, last_word = time.monotonic(), _KEYS if line == "/help" else ""
        try:
            files = take_files(self._files, line)
            self._agent.answer(line, files, show=self._show, wants_stop=self._wants_stop)
        except ElizaError as error:
            self._show(Piece("error", str(error)))
        except Terminated:
            raise
        except KeyboardInterrupt:
            last_word = "Interrupted."
        finally:
            editor.turn_began = None
            self._show(END_OF_TURN)
        if last_word:
            self._display.note(last_word)

    def _wants_stop(self) -> bool:
        editor = self._editor
        if editor.wants_cancel:
            editor.wants_cancel = False
            raise KeyboardInterrupt
        if wanted := editor.wants_stop:
            editor.wants_stop = False
        return wanted

    def _show(self, piece: Piece) -> None:
        if not self._keep(piece):
            self._display.transcript.show(piece)
            self._display.refresh()

    def _keep(self, piece: Piece) -> bool:
        """Take a piece that is not for the transcript, or not yet."""
        if piece.kind == "commands":
            self._editor.commands.learn(**piece.data)
        elif piece.kind == "question" and piece not in self._questions:
            self._questions.append(piece)
        return piece.kind in ("commands", "question")
