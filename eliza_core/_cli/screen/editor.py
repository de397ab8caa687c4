"""The keyboard: writing messages, completing commands, and answering questions."""

import _thread
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from ..._runtime.actions.commands import command_name
from ..._runtime.host.registry import action_key
from ..._validation.foreign import likely_meant
from ..conversation import QUIT
from ..stdin import STOP
from ..terminal import printable

_OWN_COMMANDS = {name[1:]: "End the chat." for name in QUIT}
_ANSWERS = {
    **dict.fromkeys(("y", "yes", "/approve"), "approve"),
    **dict.fromkeys(("n", "no", "/deny"), "deny"),
}
_QUIET_SECONDS = 1.0
"""A question takes keys only once it has been on the screen this long, and none was pressed."""
_BURST_SECONDS = 0.02
"""An Enter that follows its text sooner was pasted, by a terminal that does not mark pastes."""


class Commands(Completer):
    def __init__(self) -> None:
        self.learn({}, ())

    def learn(self, described: Mapping[str, str], similes: Sequence[str]) -> None:
        self._described = {**described, **_OWN_COMMANDS}
        self._keys = set(map(action_key, [*self._described, *similes]))

    def meant_by(self, text: str) -> str | None:
        """Return the command that `text` starts with a misspelling of."""
        name = command_name(text)
        if not name or action_key(name) in self._keys:
            return None
        return likely_meant(name, self._described, cutoff=0.7)

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        for name, description in self._described.items():
            if typed and f"/{name}".lower().startswith(typed.lower()):
                about = " ".join(printable(description).split())
                yield Completion(f"/{name}", -len(typed), display_meta=about)


class Editor:
    """Keys go to `draft`, or to `answer` while a question is open. The main thread gets `lines`.

    `question` has the `id` and `action` of the request that is shown and not yet answered.
    `decision` is the command that answers it.
    """

    def __init__(self, history: Sequence[str]) -> None:
        self.commands = Commands()
        self.draft = Buffer(
            history=InMemoryHistory(history),
            completer=self.commands,
            complete_while_typing=True,
            on_text_changed=self._on_change,
        )
        self.answer = Buffer(multiline=False, on_text_changed=self._on_change)
        self.lines: deque[str] = deque()
        self.question: Mapping[str, str] | None = None
        self.decision: str | None = None
        self.hint = ""
        self.turn_began: float | None = None
        self.wants_stop = self.wants_cancel = self.has_ended = False
        self._is_open = False
        self._quiet_since = self._changed_at = 0.0
        self._misspelt = ""

    def ask(self, request: Mapping[str, str]) -> None:
        self.note_key()
        self.question = request

    def note_key(self, *_: object) -> None:
        self._quiet_since = time.monotonic()

    def active_buffer(self) -> Buffer:
        """Return where the next key belongs. The rest of a half-typed line is no answer."""
        if self.draft.text or not self.question:
            self._is_open = False
        elif not self._is_open and time.monotonic() > self._quiet_since + _QUIET_SECONDS:
            self._is_open, self.hint = True, ""
        return self.answer if self._is_open else self.draft

    def bindings(self) -> KeyBindings:
        keys, drafting, answering = KeyBindings(), has_focus(self.draft), has_focus(self.answer)
        is_empty = Condition(lambda: not self.draft.text and not self.answer.text)
        keys.add("enter", filter=drafting)(self._send)
        keys.add("escape", "enter", filter=drafting)(lambda _: self.draft.insert_text("\n"))
        keys.add("c-j", filter=drafting)(lambda _: self.draft.insert_text("\n"))
        keys.add("c-c", filter=drafting)(self._interrupt)
        keys.add("enter", filter=answering)(self._confirm)
        keys.add("c-c", filter=answering)(lambda event: self._settle(event, "deny"))
        keys.add(Keys.BracketedPaste, filter=drafting | answering)(self._paste)
        keys.add("c-d", filter=is_empty)(lambda _: setattr(self, "has_ended", True))
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        return keys

    def _on_change(self, _: Buffer) -> None:
        self.hint, self._changed_at = "", time.monotonic()

    def _send(self, _: KeyPressEvent) -> None:
        text, is_busy = self.draft.text.strip(), self.turn_began or self.question
        if (meant := self.commands.meant_by(text)) and text != self._misspelt:
            self._misspelt = text
            self.hint = f"Did you mean /{meant}? Enter again sends it as it is."
            return
        self.draft.reset(append_to_history=True)
        self.hint = self._misspelt = ""
        if self.turn_began and text.lower() == STOP:
            self.wants_stop = True
        elif is_busy and text.lower() == "/approve":
            self.hint = "Not sent: a question cannot be answered ahead."
        elif text:
            self.lines.append(text)

    def _interrupt(self, _: KeyPressEvent) -> None:
        if not self.turn_began:
            was_empty = not self.draft.text
            self.draft.reset()
            self.hint = "Ctrl-D ends the chat." if was_empty else ""
        elif self.wants_cancel:  # The main thread is not looking, as during a reload.
            _thread.interrupt_main()
        else:
            self.wants_cancel = True

    def _paste(self, event: KeyPressEvent) -> None:
        self.draft.insert_text(printable(event.data.replace("\r\n", "\n").replace("\r", "\n")))
        self.answer.reset()
        event.app.layout.focus(self.draft)

    def _confirm(self, event: KeyPressEvent) -> None:
        assert self.question
        typed = self.answer.text.strip().lower().removesuffix(f" {self.question['id']}")
        command = _ANSWERS.get(typed)
        if command and time.monotonic() > self._changed_at + _BURST_SECONDS:
            self._settle(event, command)
        else:
            self.answer.reset()
            self.hint = "Type y or n, and then Enter."

    def _settle(self, event: KeyPressEvent, command: str) -> None:
        assert self.question
        self.answer.reset()
        event.app.layout.focus(self.draft)
        self.decision = f"/{command} {self.question['id']}"
        self._is_open, self.question, self.hint = False, None, ""
