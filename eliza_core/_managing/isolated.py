"""Plugins in environments of their own. Writing the record is what puts one into use."""

import json
import os
import shutil
import sys
import sysconfig
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs

from .._config.editing.saving import locked, replace_file
from .._config.settings.cascade import Cascade
from .._contracts.errors import PluginError
from .._isolation.host.loading import Loading
from .._loading.discover.entry_points import Candidate
from .._loading.discover.environments import RECORD, Record, read_record, without_extras
from .builds import Build
from .installer import Installer
from .sources import Source, core_package

_BUILDS = ".builds"


def install(source: Source, installer: Installer, cascade: Cascade, *, folder: Path) -> Build:
    """Build an environment in `folder`, check it, and put it in the place of any earlier one."""
    with _new_place(folder) as place:
        core = core_package()
        try:
            build = Build(place, source, installer)
            if not build.offers.plugins:
                raise PluginError(
                    f"{build.package.name} has only hooks or commands, which cannot be isolated",
                    remedy="Install it without --isolated.",
                )
            build.refuse_taken_ids(cascade)
            build.assume([core])
            build.complete(also=[core.name])
            for plugin in build.meant:
                installer.progress(f"Checking {plugin.id}")
                _check(plugin._replace(python=str(build.python)), cascade)
        except BaseException:
            shutil.rmtree(place, ignore_errors=True)
            raise
        home = folder / build.package.name
        record = Record(
            python=os.path.relpath(build.python, home),
            site=os.path.relpath(build.site, home),
            python_version=sysconfig.get_python_version(),
            core_requires=without_extras(core.requires),
            ids=[each.id for each in build.offers.plugins],
            extras=list(source.extras),
        )
        path = home / RECORD
        content = json.dumps(attrs.asdict(record), indent=2).encode()
        replace_file(path, content, expected=path.read_bytes() if path.exists() else None)
        return build


def uninstall(name: str, *, folder: Path) -> None:
    with locked(folder):
        shutil.rmtree(folder / name)
        _sweep(folder)


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Lend a place among the builds, so that the next change removes it if we are killed."""
    with _new_place(folder) as place:
        try:
            yield place
        finally:
            shutil.rmtree(place, ignore_errors=True)


@contextmanager
def _new_place(folder: Path) -> Iterator[Path]:
    for each in (folder.parent, folder, folder / _BUILDS):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(folder):
        _sweep(folder)
        yield Path(tempfile.mkdtemp(prefix="", dir=folder / _BUILDS))


def _check(candidate: Candidate, cascade: Cascade) -> None:
    """Load it as the agent will: in a child, with its own interpreter."""
    loading = Loading(candidate, cascade, memory_mb=None, crashes=Counter())
    try:
        loading.finish()
    except PluginError as error:
        raise PluginError(
            f"{candidate.id} fails its check, so nothing was changed: {error.problem}",
            remedy="Tell its author, or install another version.",
        ) from error
    finally:
        loading.child.release()


def _sweep(folder: Path) -> None:
    """Remove the builds that no record names and no process runs from."""
    records = [read_record(path.parent) for path in folder.glob(f"*/{RECORD}")]
    paths = [*(record.python for record in records if record), *_command_lines()]
    for build in (folder / _BUILDS).glob("*"):
        if not any(os.path.join(_BUILDS, build.name, "") in path for path in paths):
            shutil.rmtree(build, ignore_errors=True)


def _command_lines() -> Iterator[str]:
    if sys.platform == "linux":  # psutil is no dependency on Linux.
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                yield os.fsdecode(Path("/proc", pid, "cmdline").read_bytes())
    else:
        import psutil

        for process in psutil.process_iter(["cmdline"]):
            yield from process.info["cmdline"] or ()
