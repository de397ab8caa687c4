"""The service through which the action and the routes run rp-cli."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anyio
from attrs import frozen

from eliza_core import ConfigError, ElizaError, Service

from . import _settings
from ._arguments import RefusedError, encode
from ._process import Exit, run_program

# `call` takes only a tool's full name.
_SHORT_NAMES = {
    "builder": "context_builder",
    "read": "read_file",
    "search": "file_search",
    "tree": "get_file_tree",
}
_TAB = re.compile(r"[^-\x00-\x1f\ud800-\udfff][^\x00-\x1f\ud800-\udfff]{0,199}")
# Read past the limit, so that a secret which straddles it is still whole when it is masked.
_SPARE_BYTES = 8192


@frozen(kw_only=True)
class Run:
    """A finished run. `output` holds the errors too if it failed."""

    command: str
    ok: bool
    exit_code: int | None
    timed_out: bool
    truncated: bool
    output: str


class RepoPrompt(Service):
    """Runs RepoPrompt's tools, one at a time."""

    service_type = "repoprompt"

    async def start(self) -> None:
        self._lock = anyio.Lock()
        self._last: Run | None = None
        await anyio.to_thread.run_sync(self._read_settings)

    def status(self) -> dict[str, Any]:
        """Describe the set-up and the last run, without its output."""
        last = self._last
        return {
            "workspace_root": str(self._root),
            "allowed_commands": self._allowed,
            "running": self._lock.locked(),
            "last_run": last and {"command": last.command, "ok": last.ok},
        }

    async def call(
        self, command: str, arguments: Mapping[str, object], window: int | None, tab: str | None
    ) -> Run:
        """Run a tool once earlier runs have ended. Raises `RefusedError` for a bad request."""
        get = self.runtime.get_setting
        argv = self._command_line(command, window, tab)
        async with self._lock:
            # Checked only now, since the run before may have moved files.
            stdin = await anyio.to_thread.run_sync(
                lambda: encode(arguments, root=self._root, max_bytes=get(_settings.MAX_STDIN_BYTES))
            )
            try:
                ended = await run_program(
                    argv,
                    stdin=stdin,
                    folder=self._root,
                    seconds=get(_settings.TIMEOUT_MS) / 1000,
                    max_bytes=4 * get(_settings.MAX_OUTPUT_CHARS) + _SPARE_BYTES,
                )
            except OSError as error:
                raise ElizaError(
                    f"{self._program} cannot be started in {self._root}: {error.strerror}",
                    remedy="Check REPOPROMPT_CLI_PATH and REPOPROMPT_WORKSPACE_ROOT.",
                ) from error
            self._last = self._summarise(command, ended)
            return self._last

    def _command_line(self, command: str, window: int | None, tab: str | None) -> list[str]:
        """rp-cli splits the text after `-e` into commands, so the arguments go by stdin (`@-`)."""
        tool = _full_name(command)
        if tool not in map(_full_name, self._allowed):
            raise RefusedError(
                f"{command!r} is not an allowed command.",
                remedy=f"Use one of {', '.join(self._allowed)}, with its input in `arguments`.",
            )
        argv = [self._program]
        if window is None:
            window = self.runtime.get_setting(_settings.DEFAULT_WINDOW)
        if window is not None:
            if window < 0:
                raise RefusedError("A window's id cannot be negative.")
            argv += ["-w", str(window)]
        if tab := tab or self.runtime.get_setting(_settings.DEFAULT_TAB):
            if not _TAB.fullmatch(tab):
                raise RefusedError(f"{tab!r} cannot name a tab.", remedy="Give the tab's id.")
            argv += ["-t", tab]
        return [*argv, "-e", f"call {tool} @-"]

    def _summarise(self, command: str, ended: Exit) -> Run:
        limit = self.runtime.get_setting(_settings.MAX_OUTPUT_CHARS)
        # Errors come first, so that the limit does not cut them off.
        streams = [ended.stdout] if ended.code == 0 else [ended.stderr, ended.stdout]
        text = self.runtime.mask(b"\n".join(filter(None, streams)).decode(errors="replace"))
        return Run(
            command=command,
            ok=ended.code == 0,
            exit_code=ended.code,
            timed_out=ended.code is None,
            truncated=len(text) > limit,
            output=text[:limit],
        )

    def _read_settings(self) -> None:
        get = self.runtime.get_setting
        self._program = _find_program(get(_settings.CLI_PATH))
        self._root = (get(_settings.WORKSPACE_ROOT) or Path.cwd()).expanduser().resolve()
        if not self._root.is_dir():
            raise ConfigError(
                f"the workspace {self._root} is not a folder",
                remedy="Set REPOPROMPT_WORKSPACE_ROOT to your project's folder.",
            )
        self._allowed = list(get(_settings.ALLOWED_COMMANDS))
        for name in self._allowed:
            if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
                raise ConfigError(
                    f"{name!r} is not the name of a tool",
                    remedy="List names such as read_file in REPOPROMPT_ALLOWED_COMMANDS.",
                )
        for limit in _settings.LIMITS:
            if get(limit) < 1:
                raise ConfigError(
                    f"{limit.key} is {get(limit)}", remedy=f"Set {limit.key} to 1 or more."
                )


def _full_name(command: str) -> str:
    return _SHORT_NAMES.get(command, command)


def _find_program(name: str) -> str:
    found = shutil.which(os.path.expanduser(name))
    # Windows would run a batch file through its shell.
    if found is None or found.lower().endswith((".bat", ".cmd")):
        raise ConfigError(
            f"{name} is not a program that can be run",
            remedy="Install rp-cli from RepoPrompt's settings, and set REPOPROMPT_CLI_PATH to it.",
        )
    return os.path.abspath(found)
