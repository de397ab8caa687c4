"""Running a job that tries plugins, even though some of them end the process.

The job runs in a child. If that dies, its last frames say whose code was running, and a new
child runs the job with that plugin refused. A death that leaves no frame, such as `exit()` in C,
is repeated with every line of the plugins traced.
"""

import json
import pkgutil
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

from attrs import asdict, frozen

from ..._contracts.catalog import CORE_DISTRIBUTION
from ..._contracts.errors import PluginError
from ..._isolation.frames import Frame, Suspect, culprit, owner, summary
from ..._loading.discover.entry_points import Candidate, discover
from ..._loading.load.importing import IMPORT_EVENT, CrashError
from . import calling

_RECORD_BYTES = 4096


@frozen(kw_only=True)
class Crash:
    """One death of the child. `id` and `source` are empty if no plugin could be named."""

    id: str = ""
    source: str = ""
    ending: str
    where: str = ""

    @property
    def problem(self) -> str:
        subject = "it takes the whole process down, which" if self.id else "a trial start"
        return f"{subject} {self.ending}{self.where}"

    @property
    def remedy(self) -> str:
        if self.id:
            return crash_remedy(self.id, self.source)
        return "Try again, and check that the machine has enough memory."


def crash_remedy(id: str, source: str) -> str:
    """Say what to do about a plugin that ends the process, or a hook, which cannot be isolated."""
    disable = f"`eliza plugins disable {id}`"
    if any((hook.id, hook.target) == (id, source) for hook in discover().hooks):
        return f"Run {disable}, and tell its author."
    isolate = f"`eliza config set plugins.entries.{id}.isolated true`"
    return f"Run {isolate} to give it a process of its own, or {disable}. Tell its author."


def survive(
    job: Callable[..., object], arguments: Mapping[str, object]
) -> tuple[Any, Sequence[Crash]]:
    """Return what `job(**arguments)` returns in a child, and the crashes on the way there.

    To the job, a plugin that has crashed is one that fails to import. Raises `PluginError` if
    the child keeps dying and no plugin is to blame.
    """
    crashes: list[Crash] = []
    unexplained: Crash | None = None
    while True:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            request = {
                "job": calling.qualified_name(job),
                "arguments": arguments,
                "crashes": [asdict(crash) for crash in crashes],
                "folder": folder,
                "trace": unexplained is not None,
            }
            try:
                value, _ = calling.call(_watched, request, path=sys.path, capture=False)
            except calling.DiedError as death:
                crash = _Journal(folder).explain(death)
            else:
                return value, [*crashes, *filter(None, [unexplained])]
        if crash.id:  # It is refused from here on, so the rounds come to an end.
            crashes.append(crash)
        elif unexplained:
            raise PluginError(crash.problem, remedy=crash.remedy)
        unexplained = None if crash.id else crash


class _Journal:
    """What the child leaves for the parent: whom it has imported, and whose line ran last."""

    def __init__(self, folder: str) -> None:
        self.imports = Path(folder, "imports.jsonl")
        self.last_line = Path(folder, "last-line.json")
        self.imports.touch()
        self.last_line.touch()

    def explain(self, death: calling.DiedError) -> Crash:
        lines = self.imports.read_text("ascii").splitlines()
        suspect = culprit(death.frames, [Suspect(*json.loads(line)) for line in lines])
        where = summary(death.frames)
        if suspect is None and (record := self.last_line.read_text("ascii")):
            fields, frame = json.loads(record)
            suspect = Suspect(*fields)
            where = f", and the last plugin code to run was {Frame(*frame)}" if frame else where
        id, source = suspect[:2] if suspect else ("", "")
        return Crash(id=id, source=source, ending=death.outcome.ending, where=where)


class _Tracer:
    """Keeps the last line of plugin code in a file. It is slow, and so is not the first try."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb", buffering=0)
        self._writing = threading.RLock()
        self._suspects: list[Suspect] = []
        self._owners: dict[str, Suspect | None] = {}
        threading.settrace(self._trace)

    def add(self, suspect: Suspect) -> None:
        self._suspects.append(suspect)
        self._owners.clear()
        self._record(suspect, None)  # A native module has no line.

    def _trace(self, frame: FrameType, event: str, argument: object) -> Any:
        file = frame.f_code.co_filename
        if file not in self._owners:
            self._owners[file] = owner(file, self._suspects)
        if suspect := self._owners.get(file):
            self._record(suspect, Frame(file, frame.f_lineno, frame.f_code.co_name))
            return self._trace
        return None

    def _record(self, suspect: Suspect, frame: Frame | None) -> None:
        record = json.dumps([suspect._replace(places=()), frame]).ljust(_RECORD_BYTES)
        with self._writing:
            self._file.seek(0)
            self._file.write(record.encode())


def _watched(
    job: str, arguments: dict[str, Any], crashes: list[dict[str, str]], folder: str, trace: bool
) -> object:
    """The child's side."""
    journal = _Journal(folder)
    tracer = _Tracer(journal.last_line) if trace else None
    known = {(each["id"], each["source"]): Crash(**each) for each in crashes}

    def before_import(event: str, values: tuple[Any, ...]) -> None:
        if event != IMPORT_EVENT:
            return
        candidate: Candidate = values[0]
        suspect = Suspect.of(candidate)
        if crash := known.get((suspect.id, suspect.source)):
            raise CrashError(crash.problem, remedy=crash.remedy, traceback="", frames=())
        with journal.imports.open("a", encoding="ascii") as file:
            file.write(json.dumps(suspect) + "\n")
        if tracer and candidate.distribution != CORE_DISTRIBUTION:
            tracer.add(suspect)

    sys.addaudithook(before_import)
    return pkgutil.resolve_name(job)(**arguments)
