"""Plugins in the agent's own environment. A change is rehearsed elsewhere, and can be undone."""

import filecmp
import shutil
import sys
import threading
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from attrs import evolve

from .._config.editing.saving import locked
from .._config.settings.cascade import Cascade
from .._contracts.core_settings import PLUGIN_TIMEOUT
from .._contracts.errors import PluginError
from .._inspect.check.probe import probe
from .._loading.discover.distributions import canonical
from .._loading.discover.entry_points import discover
from .builds import Build
from .installer import Installer, InstallerError
from .packages import Dependency, Package, extras_in_use, met_dependencies, packages
from .sources import Source

_ISOLATE = "Install it with --isolated, which gives it an environment of its own."


def install(
    source: Source,
    installer: Installer,
    cascade: Cascade,
    *,
    scratch: Path,
    isolated: Container[str],
) -> Build:
    """Install beside the core, unless the package is among the `isolated`. Raises `PluginError`."""
    with locked(Path(sys.prefix)):
        build, before = Build(scratch / "rehearsal", source, installer), packages()
        name = build.package.name
        if name in isolated:
            raise PluginError(
                f"{name} has an environment of its own",
                remedy="Add --isolated to replace that, or uninstall it first.",
            )
        if name in before:
            extras = {*source.extras, *extras_in_use(before[name], before)}
            build.source = evolve(source, extras=sorted(extras))
        _rehearse(build, {other: each for other, each in before.items() if other != name})
        build.refuse_taken_ids(cascade)
        _refuse_overwriting(build, before)
        _check(build, installer, cascade.get(PLUGIN_TIMEOUT))
        changes = build.contents()
        installer.progress(f"Installing {', '.join(changes)} in {sys.prefix}")
        _all_or_nothing(partial(installer.add, *_requirements(build)), changes, installer, scratch)
        return build


def uninstall(name: str, installer: Installer, *, scratch: Path) -> None:
    """Remove one package, and leave what it required. Raises `PluginError`."""
    with locked(Path(sys.prefix)):
        met = met_dependencies(packages(), with_extras=())
        if users := sorted({each.owner for each in met if each.name == name}):
            raise PluginError(
                f"{name} is required by {', '.join(users)}",
                remedy="Uninstall that first, or use `eliza plugins disable`.",
            )
        _all_or_nothing(partial(installer.drop, name), [name], installer, scratch)


def _rehearse(build: Build, others: Mapping[str, Package]) -> None:
    """Add what the plugin lacks to `build`, in versions that the `others` can live with."""
    plugins = {canonical(each.distribution or "") for each in discover().plugins}
    met = list(met_dependencies(packages(), with_extras=plugins))
    build.assume(others.values())
    build.complete()
    imposed: set[Dependency] = set()
    while broken := _broken(met, build.contents()):
        if broken.keys() <= imposed:
            raise _refusal(build.package, broken)
        imposed |= broken.keys()
        try:
            build.complete(constraints=imposed)
        except InstallerError as error:
            raise _refusal(build.package, broken) from error


def _broken(met: Iterable[Dependency], new: Mapping[str, Package]) -> dict[Dependency, Package]:
    """Return what the `new` packages break, of the dependencies of those that stay."""
    return {
        each: new[each.name]
        for each in met
        if each.owner not in new and each.name in new and not each.is_met_by(new[each.name])
    }


def _refusal(plugin: Package, broken: Mapping[Dependency, Package]) -> PluginError:
    facts = (
        f"{dependency.owner} needs {dependency}, and this would install {new.name} {new.version}"
        for dependency, new in broken.items()
    )
    return PluginError(
        f"{plugin.name} was not installed: {'; '.join(facts)}",
        remedy=_ISOLATE,
    )


def _refuse_overwriting(build: Build, installed: Mapping[str, Package]) -> None:
    new = build.contents()
    written = {file for each in new.values() for file in each.files() if not file.endswith(".pyc")}
    for name in sorted(installed.keys() - new.keys()):
        if clashes := written & installed[name].files().keys():
            raise PluginError(
                f"{build.package.name} was not installed: "
                f"it would overwrite {min(clashes)}, which belongs to {name}",
                remedy=_ISOLATE,
            )


def _check(build: Build, installer: Installer, seconds: float) -> None:
    for each in (*build.meant, *build.offers.hooks):
        installer.progress(f"Checking {each.id}")
        hook = each in build.offers.hooks
        for finding in probe(each, seconds=seconds, root=build.site, hook=hook):
            if finding.level == "fault":
                raise PluginError(
                    f"{each.id} fails its check, so nothing was changed: {finding.text}",
                    remedy=finding.remedy,
                )


def _requirements(build: Build) -> tuple[list[str], dict[str, str]]:
    """Return what installs exactly the contents of `build`, and what a tool has to remember.

    That is the plugin, after those of its dependencies that an index must not supply.
    """
    name, target = build.package.name, build.source.target
    others = [each for each in build.contents().values() if each.name != name]
    listed = {each.name: f"{each.name} @ {each.url()}" for each in others if each.origin}
    pins = [listed.get(each.name, f"{each.name}=={each.version}") for each in others]
    if build.package.origin:  # The recorded URL has no credentials, so use the given one.
        exact = wanted = f" @ {target.removeprefix(f'{name} @ ')}"
    else:
        exact, wanted = f"=={build.package.version}", target.removeprefix(name)
    return [*pins, name + exact], listed | {name: build.name_with_extras + wanted}


def _all_or_nothing(
    change: Callable[[], None], names: Collection[str], installer: Installer, scratch: Path
) -> None:
    """Run `change`. If it fails or is interrupted, put the packages `names` back as they were.

    An installer that is cut short leaves files that nothing lists. So it runs in a thread, where
    no interrupt arrives, and is undone after its end.
    """
    interrupted = threading.Event()

    def work() -> bool:
        restore, is_done = _back_up(names, installer, scratch), False
        try:
            change()
            is_done = not interrupted.is_set()
        finally:
            if not is_done:
                restore()
        return is_done

    interrupt = KeyboardInterrupt()
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(work)
        while not outcome.done():
            try:
                outcome.exception()
            except KeyboardInterrupt as error:
                interrupt = error
                interrupted.set()
                installer.say("Putting things back as they were")
    if not outcome.result():
        raise interrupt


def _back_up(names: Collection[str], installer: Installer, folder: Path) -> Callable[[], None]:
    """Copy the files of these packages into `folder`, and return what puts them back."""
    before = packages()
    files = list(installer.lists)
    for name in before.keys() & names:
        files += filter(Path.is_file, before[name].files().values())
    copies = {path: Path(shutil.copy2(path, folder / str(n))) for n, path in enumerate(files)}

    def restore() -> None:
        now = packages()
        if added := [name for name in names if name in now and now[name] != before.get(name)]:
            installer.erase(added)
        for path, copy in copies.items():
            if not (path.exists() and filecmp.cmp(path, copy, shallow=False)):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)  # It may be a hard link into uv's cache.
                shutil.copy2(copy, path)

    return restore
