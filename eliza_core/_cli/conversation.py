"""A conversation on standard input and output."""

import io
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from functools import partial
from typing import TextIO

from .._contracts import catalog
from .._contracts.errors import ElizaError
from .._contracts.limits import MAX_MESSAGE_BYTES
from .._contracts.messages import Reply
from .._contracts.models import ModelType
from .._contracts.plugin import Plugin
from .._runtime.agent import AgentRuntime
from .._runtime.commands import command_name, usage
from .hosting import LoopThread
from .signals import Terminated
from .terminal import notice, write

_QUIT = ("/quit", "/exit")


def read_stdin() -> str:
    """Read one message, but not much more than the runtime would accept."""
    return _lenient_stdin().read(MAX_MESSAGE_BYTES + 1)


def _stdin_lines() -> Iterator[str]:
    """Yield each line. Of one that is too long, keep just enough for the runtime to refuse it."""
    read = partial(_lenient_stdin().readline, MAX_MESSAGE_BYTES + len("\r\n"))
    while line := read():
        yield line.removesuffix("\n").removesuffix("\r")
        while line and not line.endswith("\n"):
            line = read()


def _lenient_stdin() -> TextIO:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    return sys.stdin


class Conversation:
    def __init__(
        self, runtime: AgentRuntime, loop: LoopThread, *, room: str, results: TextIO
    ) -> None:
        self._runtime = runtime
        self._loop = loop
        self._room = room
        self._results = results

    def warn_of_last_resort(self) -> None:
        """If only a stand-in will answer, let it say what it is."""
        plugin = self._runtime.plugins.get(self._runtime.model_provider(ModelType.TEXT_LARGE) or "")
        if plugin and plugin.priority <= Plugin.LAST_RESORT:
            notice(f"{plugin.name}: {plugin.description} {self._how_to_get_a_model()}")

    def _how_to_get_a_model(self) -> str:
        advice = f"For a real one, set {catalog.SUGGESTED_KEY} or another provider's key."
        id_ = catalog.PROVIDERS[catalog.SUGGESTED_KEY]
        if (report := self._runtime.reports.get(id_)) and report.distribution:
            return advice
        from .._loading.installing import install_remedy

        return f"{advice} It needs a plugin. {install_remedy(catalog.SHIPPED[id_])}"

    def say(self, text: str, *, label: str = "") -> bool:
        """Print the reply. Say False if `text` was a command that failed."""
        return not self._loop.run(self._print_reply(text, label)).failed

    def follow_pipe(self) -> int:
        """Answer each line, and return the exit status."""
        failures = sum(not self._try(line) for line in _stdin_lines() if line.strip())
        return 1 if failures else 0

    def interact(self) -> None:
        with suppress(ImportError):  # Windows consoles edit lines by themselves.
            import readline  # noqa: F401 - importing it gives input() editing and history
        name = self._runtime.character.name
        notice(f"You are talking to {name}. /help lists the commands, and Ctrl-D ends the chat.")
        while (line := self._ask()) is not None and line not in _QUIT:
            try:
                if line == "/help":
                    self._help()
                elif line:
                    self._try(line, label=f"{name}> ")
            except Terminated:
                raise
            except KeyboardInterrupt:
                notice("\nInterrupted.")

    def _ask(self) -> str | None:
        try:
            with redirect_stdout(self._results):
                return input("you> ").strip()
        except Terminated:
            raise
        except KeyboardInterrupt:
            notice("\nCtrl-D ends the chat.")
            return ""
        except EOFError:
            write(self._results, "\n")
            return None
        except UnicodeDecodeError:
            notice("error: that line is not valid text in this terminal's encoding.")
            return ""

    def _help(self) -> None:
        actions = [action for plugin in self._runtime.plugins.values() for action in plugin.actions]
        rows = [(usage(action), action.description) for action in actions]
        for command, description in [*rows, ("/quit", "End the chat.")]:
            write(self._results, command, colour="cyan")
            write(self._results, f"  {description}\n")

    def _try(self, text: str, *, label: str = "") -> bool:
        try:
            return self.say(text, label=label)
        except ElizaError as error:
            notice(f"error: {error}")
            return False

    async def _print_reply(self, text: str, label: str) -> Reply:
        mid_line = False
        try:
            async with self._runtime.stream(text, room=self._room) as stream:
                async for item in stream.with_actions():
                    if isinstance(item, str):
                        if mid_line or item.strip():
                            write(self._results, "" if mid_line else label, colour="cyan")
                            write(self._results, item)
                            mid_line = True
                    elif not command_name(text):
                        write(self._results, "\n" if mid_line else "")
                        mid_line = False
                        notice(f"[running {item.name}]")
        finally:
            if mid_line:
                write(self._results, "\n")
        return stream.reply
