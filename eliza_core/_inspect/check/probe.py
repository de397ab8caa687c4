"""Importing one plugin in a child process."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs

import eliza_core

from ..._contracts.errors import PluginError
from ..._isolation.frames import summary
from ..._loading.discover.entry_points import Candidate
from ..._loading.hooks.manager import Hooks
from ..._loading.load.exports import find_runtime_plugin_export, near_misses
from ..._loading.load.importing import CrashError, Importer, guarded
from ..._validation.plugins import to_plugin
from ..child import calling
from .review import Finding, review

_GRACE_SECONDS = 10.0
"""For the child to start, and to report its own timeout, which says more than a kill does."""
_SLOW_SECONDS = 1.0
_STEPS = {
    1: "the name `default`",
    2: "the name `plugin`",
    3: "the module itself",
    4: '`{}`, a name with "plugin" in it',
    5: "`{}`, an export with a plugin's shape",
    6: "an export with only a name and a description",
}


def probe(
    candidate: Candidate, *, seconds: float, root: Path | None = None, hook: bool = False
) -> list[Finding]:
    """Load `candidate` in a child that has `root` first on its path, and return what it finds."""
    names = ("id", "target", "location", "distribution")
    request = {
        "candidate": {name: getattr(candidate, name) for name in names},
        "path": [str(root)] if root else [],
        "seconds": seconds,
        "hook": hook,
    }
    try:
        answer, output = calling.call(
            _probe, request, python=candidate.python, seconds=seconds + _GRACE_SECONDS
        )
    except calling.DiedError as death:
        ending = f"{death.outcome.ending}{summary(death.frames)}"
        text = f"the process that loaded it {ending}\n{death.outcome.output}".strip()
        remedy = (
            "Unless isolated, it would take the agent down too. Move that work out of the import."
        )
        return [Finding("fault", "import", text, remedy)]
    findings = [Finding(**fields) for fields in answer]
    if output:
        text = f"it prints while it loads:\n{output}"
        findings.append(Finding("warning", "output", text, "Use runtime.logger, from `init` on."))
    return findings


def _probe(candidate: dict[str, Any], path: list[str], seconds: float, hook: bool) -> object:
    sys.path[:0] = path
    findings = _examine(Candidate(**candidate), seconds=seconds, hook=hook)
    return [attrs.asdict(each) for each in findings]


def _examine(candidate: Candidate, *, seconds: float, hook: bool) -> Iterator[Finding]:
    for name in dir(eliza_core):  # An agent has loaded these, so their time does not count.
        getattr(eliza_core, name)
    topic, began = "import", time.perf_counter()
    try:
        value = Importer(seconds=seconds).load(candidate)
        yield _timed(time.perf_counter() - began)
        topic = "shape"
        found = _hooks(value, candidate, seconds) if hook else _plugin(value, candidate)
        yield from guarded(lambda: list(found), doing="reading it", seconds=seconds)
    except PluginError as error:
        traceback = error.traceback if isinstance(error, CrashError) else ""
        yield Finding("fault", topic, error.problem, error.remedy, traceback)


def _timed(seconds: float) -> Finding:
    text = f"it takes {seconds * 1000:.0f} ms"
    if seconds < _SLOW_SECONDS:
        return Finding("ok", "import", text)
    remedy = "Every start waits for it. Import heavy packages where they are used."
    return Finding("warning", "import", text, remedy)


def _plugin(value: object, candidate: Candidate) -> Iterator[Finding]:
    if not isinstance(value, ModuleType) or ":" in (candidate.target or ""):
        yield Finding("ok", "detection", f"the entry point names {candidate.target}")
    elif export := find_runtime_plugin_export(value, plugin_id=candidate.id):
        value, step = export.value, _STEPS[export.step].format(export.name)
        yield Finding("ok", "detection", f"step {export.step} matched: {step}")
        yield from (Finding("warning", "detection", text) for text in export.warnings)
    else:
        text = "\n".join(["its module exports no plugin", *near_misses(value)])
        yield Finding("fault", "detection", text, "Export `plugin = Plugin(name=..., ...)`.")
        return
    plugin, faults = to_plugin(value)
    yield from (Finding("fault", "shape", fault) for fault in faults)
    if plugin:
        yield from review(plugin, candidate)


def _hooks(value: object, candidate: Candidate, seconds: float) -> Iterator[Finding]:
    errors: list[PluginError] = []
    hooks = Hooks(seconds=seconds, listener_seconds=seconds, report=lambda _, e: errors.append(e))
    hooks.add(value, name=candidate.id)
    yield from (Finding("fault", "shape", error.problem, error.remedy) for error in errors)
    if not errors:
        yield Finding("ok", "shape", "its hooks have sound signatures")
