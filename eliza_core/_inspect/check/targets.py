"""Working out what is to be checked, and running the checks that apply to it."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from importlib_metadata import Distribution

from ..._contracts.catalog import CORE_DISTRIBUTION, plugin_id
from ..._contracts.errors import PluginError
from ..._contracts.version import VERSION
from ..._loading.discover.compatibility import load_blocker
from ..._loading.discover.distributions import canonical, required_name
from ..._loading.discover.entry_points import (
    PLUGINS,
    Candidate,
    Discovery,
    Problem,
    damaged_distributions,
    discover,
)
from ..._loading.discover.environments import without_extras
from ..._loading.load import dropins
from ..._loading.select.wishes import is_system_variable
from ..._validation.foreign import likely_meant
from . import wheels
from .contents import Contents
from .probe import probe
from .review import Finding


def check(target: str, installed: Discovery, *, seconds: float) -> Iterator[Finding]:
    """Check an id, a drop-in, a project or a wheel. `seconds` is the deadline of each import."""
    try:
        if dropins.is_path(target) or target.endswith((".whl", ".toml")):
            yield from _path(target, seconds)
        else:
            yield from _id(target, installed, seconds)
    except PluginError as error:
        yield Finding("fault", "target", error.problem, error.remedy, subject=target)


def _id(name: str, installed: Discovery, seconds: float) -> Iterator[Finding]:
    id = plugin_id(name)
    offers = [each for each in (*installed.plugins, *installed.hooks) if each.id == id]
    for offer in {each.location: each for each in offers}.values():
        metadata = Path(str(offer.location))
        if offer.python and offer.problem:
            raise PluginError(offer.problem.fault, remedy=offer.problem.remedy)
        if offer.python:
            yield from _distribution(metadata, None, seconds, only=id, python=offer.python)
        elif offer.distribution != CORE_DISTRIBUTION and (project := _editable_project(metadata)):
            yield from _project(project, seconds, only=id)
        else:
            yield from _distribution(metadata, None, seconds, only=id)
    if offers:
        return
    if problems := [p for p in (*installed.problems, *damaged_distributions()) if id in p.ids]:
        yield from (_entry_point_fault(problem).about(problem.path) for problem in problems)
    elif os.path.exists(name):
        yield from _path(name, seconds)
    else:
        meant = likely_meant(id, [each.id for each in installed.plugins], cutoff=0.7)
        raise PluginError(
            f"no installed plugin has the id {id!r}",
            remedy=f"Did you mean {meant}?" if meant else "Install it, or give its path.",
        )


def _path(text: str, seconds: float) -> Iterator[Finding]:
    path = Path(os.path.realpath(os.path.expanduser(text)))
    project = path.parent if path.name == "pyproject.toml" else path
    if os.path.isfile(project / "pyproject.toml"):
        yield from _project(project, seconds)
    elif path.suffix == ".whl":
        yield from _wheel(path, None, seconds)
    elif problem := (candidate := dropins.from_path(text, origin="--plugin")).problem:
        raise PluginError(
            f"{problem.path}: {problem.fault}",
            remedy="Name a .py file, a package, a wheel, or a folder with a pyproject.toml.",
        )
    else:
        yield from (each.about(candidate.id) for each in probe(candidate, seconds=seconds))


def _project(project: Path, seconds: float, *, only: str | None = None) -> Iterator[Finding]:
    """Check the project's wheel or, with nothing here to build it, its editable install."""
    try:
        yield from _wheel(None, project, seconds, only=only)
    except wheels.NoBuilderError as error:
        found = discover()
        installs = (Path(str(each.location)) for each in (*found.plugins, *found.hooks))
        metadata = next((each for each in installs if _editable_project(each) == project), None)
        if metadata is None:
            raise
        text = f"{error.problem}. The installed code is checked, but not what a wheel would lack"
        yield Finding("warning", "target", text, error.remedy, subject=metadata.stem)
        yield from _distribution(metadata, project, seconds, only=only)


def _wheel(
    wheel: Path | None, project: Path | None, seconds: float, *, only: str | None = None
) -> Iterator[Finding]:
    """Check `wheel`, or else the one that `project` builds."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        root = Path(scratch, "site-packages")
        if wheel is None:
            assert project is not None
            wheel = wheels.build(project, Path(scratch, "dist"))
        wheels.unpack(wheel, root)
        metadata = next(root.glob("*.dist-info"), None)
        if metadata is None:
            raise PluginError(f"{wheel} has no .dist-info folder", remedy="Build it again.")
        if project is None:
            name = canonical(metadata.name.partition("-")[0])
            installed = (e for e in discover().plugins if canonical(e.distribution or "") == name)
            locations = (Path(str(each.location)) for each in installed)
            project = next(filter(None, map(_editable_project, locations)), None)
        yield from _distribution(metadata, project, seconds, only=only)


def _distribution(
    metadata: Path,
    project: Path | None,
    seconds: float,
    *,
    only: str | None,
    python: str | None = None,
) -> Iterator[Finding]:
    root, location = metadata.parent, str(metadata)
    found, subject = discover(path=root), metadata.stem
    problems = [p for p in (*found.problems, *damaged_distributions(root)) if p.path == location]
    chosen = [
        each._replace(python=python)
        for each in (*found.plugins, *found.hooks)
        if each.location == location and only in (None, each.id)
    ]
    findings = list(map(_entry_point_fault, problems))
    if chosen:
        findings += _triggers(chosen)
    elif not problems:
        remedy = f'Add `{only or "ID"} = "MODULE"` under [project.entry-points."{PLUGINS}"].'
        findings.append(
            Finding("fault", "entry points", f"none offers {only or 'a plugin'}", remedy)
        )
    if not findings:
        findings.append(Finding("ok", "entry points", ", ".join(each.id for each in chosen)))
    if chosen and chosen[0].distribution != CORE_DISTRIBUTION:
        findings += _packaging(chosen, metadata, project)
    yield from (finding.about(subject) for finding in findings)
    for candidate in chosen:
        hook = candidate._replace(python=None) in found.hooks
        findings = probe(candidate, seconds=seconds, root=root, hook=hook)
        yield from (finding.about(candidate.id) for finding in findings)


def _entry_point_fault(problem: Problem) -> Finding:
    return Finding("fault", "entry points", problem.fault, problem.remedy)


def _triggers(candidates: Sequence[Candidate]) -> Iterator[Finding]:
    for key in (key for each in candidates for key in each.triggers if is_system_variable(key)):
        text = f"the trigger {key} is ignored, as it is a system variable"
        yield Finding("warning", "entry points", text, "Use one of the plugin's own settings.")


def _packaging(chosen: list[Candidate], metadata: Path, project: Path | None) -> Iterator[Finding]:
    candidate = chosen[0]  # They share their metadata.
    lines = without_extras(candidate.requires)
    on_core = [line for line in lines if required_name(line) == CORE_DISTRIBUTION]
    if error := load_blocker(candidate):
        yield Finding("fault", "requirement", error.problem, error.remedy)
    elif on_core:
        yield Finding("ok", "requirement", f"{on_core[0]} is met by {VERSION}")
    else:
        text = f"it does not require {CORE_DISTRIBUTION}, so any version of it would try to load it"
        remedy = f'Add "{CORE_DISTRIBUTION}>={VERSION}" to its dependencies.'
        yield Finding("fault", "requirement", text, remedy)
    try:
        files = Distribution.at(metadata).files if metadata.suffix == ".dist-info" else None
    except Exception as damage:  # noqa: BLE001 - foreign metadata
        yield Finding("fault", "modules", f"RECORD cannot be read ({damage})", "Build it again.")
        return
    if files and not _editable_project(metadata):  # Its RECORD lists none of the code.
        required = set(map(required_name, candidate.requires))
        contents = Contents(metadata.parent, map(Path, files), project=project, required=required)
        yield from contents.findings(str(each.target).partition(":")[0] for each in chosen)


def _editable_project(metadata: Path) -> Path | None:
    """Return the project's folder, if this is an editable install of one."""
    try:
        origin = Distribution.at(metadata).origin
        project = Path(url2pathname(urlsplit(origin.url).path)).resolve()
        editable = origin.dir_info.editable and (project / "pyproject.toml").is_file()
    except Exception:  # noqa: BLE001 - foreign metadata, and most have no such record
        return None
    return project if editable else None
