"""The environments that are measured, and the fresh processes that run in them."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

ROOT = Path(__file__).parents[1]
WORKLOADS = Path(__file__).with_name("workloads")
PEERS = {
    "elizaos": ["elizaos==2.0.0a5", "elizaos-plugin-inmemorydb==2.0.0a5"],
    "loaders": ["pluggy", "stevedore"],
}

Result = dict[str, Any]
Command = Sequence[str | Path]


class BenchmarkError(Exception):
    """A process failed, so there is no figure."""


@attrs.frozen
class Row:
    """One line of the table. `ratio` is `ours / beside`, and `target` is its bound.

    The bound is an upper one, unless `at_least` is set. A row without one is only shown.
    """

    work: str
    ours: float
    beside: float
    unit: str
    ratio: float
    target: float | None
    holds: bool
    peer: str = attrs.field(default="", kw_only=True)
    at_least: bool = attrs.field(default=False, kw_only=True)

    @classmethod
    def of(
        cls,
        work: str,
        ours: float,
        beside: float,
        unit: str,
        *,
        peer: str,
        target: float | None = None,
        at_least: bool = False,
    ) -> "Row":
        """Work out the ratio and the verdict. `peer` says what `beside` is the figure of."""
        ratio = ours / beside
        holds = target is None or (ratio >= target if at_least else ratio <= target)
        return cls(work, ours, beside, unit, ratio, target, holds, peer=peer, at_least=at_least)


def median(results: Sequence[Result], key: str) -> float:
    return float(statistics.median(result[key] for result in results))


def cleared_environment(home: Path) -> dict[str, str]:
    """The least that a process needs, with `home` for its files."""
    env = {name: os.environ[name] for name in ["SYSTEMROOT"] if name in os.environ}
    env |= dict.fromkeys(["HOME", "USERPROFILE", "TMPDIR", "TEMP"], str(home))
    env |= {"PATH": os.defpath, "HF_HUB_OFFLINE": "1", "STARTED_AT": str(time.time())}
    return env


class Lab:
    """Use it in a `with` block, which removes the scratch folders at its end."""

    def __init__(self) -> None:
        # Not in the system's temporary folder, which may be in memory and so flatter SQLite.
        self._cache = ROOT / ".cache" / "benchmarks"
        self._cache.mkdir(parents=True, exist_ok=True)
        self._scratch = tempfile.TemporaryDirectory(prefix="scratch-", dir=self._cache)
        self._pythons: dict[str, Path] = {}

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def scratch(self) -> Path:
        """A new, empty folder."""
        return Path(tempfile.mkdtemp(dir=self._scratch.name))

    def python(self, name: str) -> Path:
        """The interpreter of "ours", which has a wheel of the checkout, or of one of `PEERS`."""
        if name not in self._pythons:
            self._pythons[name] = self._ours() if name == "ours" else self._peer(name)
        return self._pythons[name]

    def run(self, command: Command, *, timeout: float = 180) -> Result:
        """Run it in a new home and a cleared environment, and read its last line as JSON.

        `STARTED_AT` tells the process the `time.time()` at which it was asked for.
        """
        home = self.scratch()
        output = _run(command, env=cleared_environment(home), cwd=home, timeout=timeout)
        shutil.rmtree(home)
        result: Result = json.loads(output.splitlines()[-1])
        return result

    def compare(self, commands: Mapping[str, Command], *, samples: int) -> dict[str, list[Result]]:
        """Run the commands in turn, `samples` times, so that a busy spell hits them alike."""
        results: dict[str, list[Result]] = {label: [] for label in commands}
        for _ in range(samples):
            for label, command in commands.items():
                results[label].append(self.run(command))
        return results

    def _peer(self, name: str) -> Path:
        python = _environment(self._cache / name)
        _pip(python, "install", *PEERS[name])
        return python

    def _ours(self) -> Path:
        python, wheels = _environment(self._cache / "ours"), self.scratch()
        _pip(python, "wheel", "--no-deps", "--wheel-dir", wheels, ROOT)
        [wheel] = wheels.iterdir()
        _pip(python, "install", "--force-reinstall", "--no-deps", wheel)
        _pip(python, "install", wheel)
        return python


def _environment(folder: Path) -> Path:
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        _run([sys.executable, "-m", "venv", folder])
    return python


def _pip(python: Path, *arguments: str | Path) -> None:
    _run([python, "-m", "pip", "--disable-pip-version-check", *arguments])


def _run(command: Command, **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise BenchmarkError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-4000:]}")
    return str(done.stdout)
