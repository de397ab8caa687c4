"""Running pip or uv, and keeping the list that pipx or `uv tool` has of this environment."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from collections import deque
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .._contracts.errors import PluginError
from .._inspect.child import processes
from .._loading.discover.distributions import canonical
from .packages import packages

_TAIL_LINES = 12
_OURS = Path(sys.executable)
_IN_TURN = """
import json, subprocess, sys
for command in json.loads(sys.argv[1]):
    if status := subprocess.call(command):
        sys.exit(status)
"""


class InstallerError(PluginError):
    """The installer ran, and failed."""

    def __init__(self, ending: str, output: str) -> None:
        super().__init__(
            f"the installer {ending}:\n{output}\nNothing was changed",
            remedy="Correct what it says, and try again.",
        )


class Installer:
    """The installer that this interpreter has. `say` is told of progress, unmasked.

    A `quiet` one tells of none, and puts the whole log into its error.
    """

    def __init__(self, env: Mapping[str, str], say: Callable[[str], None], *, quiet: bool) -> None:
        # What is on PYTHONPATH would pass for installed in every environment.
        self._env = {key: value for key, value in env.items() if key != "PYTHONPATH"}
        self.say, self._quiet = say, quiet
        self._prefix = Path(sys.prefix)
        self._receipt = self._prefix / "uv-receipt.toml"
        self._pipx_list = self._prefix / "pipx_metadata.json"

    @property
    def lists(self) -> list[Path]:
        """The files that `add` and `drop` may change."""
        return [each for each in (self._receipt, self._pipx_list) if each.is_file()]

    def progress(self, text: str) -> None:
        if not self._quiet:
            self.say(text)

    def fill(self, python: Path, targets: Sequence[str], *options: str) -> None:
        """Install into an environment that nothing uses yet, showing what the installer prints."""
        tail: deque[str] = deque(maxlen=None if self._quiet else _TAIL_LINES)
        with subprocess.Popen(
            self._command("install", python, targets, options),
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process:
            try:
                for line in map(str.rstrip, process.stdout or ()):
                    if line and not line.startswith("Requirement already satisfied"):
                        tail.append(line)
                        self.progress(f"  {line}")
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            raise InstallerError(f"ended with status {process.returncode}", "\n".join(tail))

    def add(self, targets: Sequence[str], listed: Mapping[str, str]) -> None:
        """Install exactly `targets` beside the core.

        `listed` are the requirements, by name, that pipx or uv is to keep when it rebuilds this.
        """
        options = ["--no-deps", "--force-reinstall"]
        commands = [self._command("install", _OURS, targets, options)]
        if self._receipt.is_file():
            commands.append(self._uv_tool(without=listed, adding=listed.values()))
        elif self._pipx_list.is_file():
            # pipx skips what is installed, and with --force fetches the core again, from an index.
            commands.append(self._command("uninstall", _OURS, list(listed)))
            commands += (self._pipx("inject", each) for each in listed.values())
        self._run(*commands)

    def drop(self, name: str) -> None:
        """Uninstall a package, and take it off the list of pipx or uv."""
        command = self._command("uninstall", _OURS, [name])
        if self._receipt.is_file():
            self._run(command, self._uv_tool(without=[name]))
        elif self._pipx_list.is_file() and name in self._injected():
            self._run(self._pipx("uninject", name, "--leave-deps"))
        else:
            self._run(command)

    def erase(self, names: Sequence[str]) -> None:
        """Uninstall packages, and leave any list as it is."""
        self._run(self._command("uninstall", _OURS, names))

    def _uv_tool(self, *, without: Container[str], adding: Iterable[str] = ()) -> list[str]:
        """uv takes its list from the command alone, so that has to name everything again."""
        tool = tomllib.loads(self._receipt.read_text("utf-8"))["tool"]
        self._env["UV_TOOL_DIR"] = str(self._prefix.parent)
        self._env["UV_TOOL_BIN_DIR"] = os.path.dirname(tool["entrypoints"][0]["install-path"])
        installed = packages()

        def requirement(listed: Mapping[str, Any]) -> str:
            extras = f"[{','.join(listed['extras'])}]" if listed.get("extras") else ""
            package = installed.get(canonical(listed["name"]))
            url = package and package.url()
            version = f" @ {url}" if url else listed.get("specifier", "")
            return f"{listed['name']}{extras}{version}"

        main, *others = tool["requirements"]
        words = [*["--editable"] * ("editable" in main), requirement(main)]
        words += (
            f"--with{'-editable' * ('editable' in each)}={requirement(each)}"
            for each in others
            if canonical(each["name"]) not in without
        )
        words += (f"--with={each}" for each in adding)
        return [self._program("uv"), "tool", "install", "--no-sources", *words]

    def _pipx(self, verb: str, target: str, *options: str) -> list[str]:
        self._env["PIPX_HOME"] = str(self._prefix.parents[1])
        return [self._program("pipx"), verb, *options, self._prefix.name, target]

    def _injected(self) -> Iterable[str]:
        return map(canonical, json.loads(self._pipx_list.read_bytes())["injected_packages"])

    def _command(
        self, verb: str, python: Path, targets: Sequence[str], options: Sequence[str] = ()
    ) -> list[str]:
        if find_spec("pip") and not self._receipt.is_file():
            pip = [sys.executable, "-P", "-m", "pip", "--disable-pip-version-check", "--no-input"]
            where = [] if python == _OURS else ["--python", str(python)]
            start = [*pip, *where, verb, "--no-warn-conflicts" if verb == "install" else "--yes"]
        else:
            start = [self._program("uv"), "pip", verb, "--python", str(python)]
            # A project's own sources would replace the core with the one in its workspace.
            start += ["--compile-bytecode", "--no-sources"] if verb == "install" else []
        return [*start, *options, "--", *targets]

    def _program(self, name: str) -> str:
        if path := shutil.which(name, path=self._env.get("PATH")):
            return path
        raise PluginError(
            f"changing {self._prefix} takes {name}, which is not on PATH",
            remedy=f"Install {name}, or add its folder to PATH.",
        )

    def _run(self, *commands: Sequence[str]) -> None:
        """They share a process with its own session and log, so all run even if we are killed."""
        command = [sys.executable, "-I", "-c", _IN_TURN, json.dumps(commands)]
        outcome = processes.run(command, seconds=None, env=self._env)
        if outcome.status != 0:
            raise InstallerError(outcome.ending, outcome.output)
