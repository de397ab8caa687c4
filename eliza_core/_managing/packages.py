"""The distributions in an environment, and what they require of each other."""

import json
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import frozen
from importlib_metadata import Distribution
from packaging.requirements import Requirement

from .._loading.discover.distributions import DamageError, SearchPath, canonical, installs

_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']+)""")


@frozen
class Package:
    """An installed distribution. `name` is canonical, and `metadata` its folder."""

    name: str
    version: str
    requires: tuple[str, ...]
    metadata: Path

    @property
    def extras(self) -> list[str]:
        return sorted(set(_EXTRA.findall("\n".join(self.requires))))

    @property
    def origin(self) -> dict[str, Any]:
        """The installer's record of where it came from. An index leaves none."""
        try:
            origin = json.loads((self.metadata / "direct_url.json").read_bytes())
        except (OSError, ValueError):
            return {}
        return origin if isinstance(origin, dict) and isinstance(origin.get("url"), str) else {}

    @property
    def is_editable(self) -> bool:
        return bool(self.origin.get("dir_info", {}).get("editable"))

    def url(self, inside: str = "") -> str | None:
        """Return where it came from, or a folder `inside` that, as installers spell it."""
        if not (origin := self.origin):
            return None
        url: str = origin["url"]
        if vcs := origin.get("vcs_info"):
            revision = vcs.get("requested_revision")
            url = f"{vcs.get('vcs', 'git')}+{url}" + (f"@{revision}" if revision else "")
        folder = "/".join(filter(None, [origin.get("subdirectory"), inside]))
        return f"{url}#subdirectory={folder}" if folder else url

    def files(self) -> dict[str, Path]:
        """Return where its files are, by the names that its record has for them."""
        listed = Distribution.at(self.metadata).files or ()
        return {str(each): Path(str(each.locate())) for each in listed}

    def needs(self, extras: Iterable[str] = ()) -> Iterator[Requirement]:
        """Yield the requirements that apply on this platform, and that can be read."""
        extras = ["", *extras]
        for line in self.requires:
            with suppress(ValueError):
                needed = Requirement(line)
                marker = needed.marker
                if not marker or any(marker.evaluate({"extra": each}) for each in extras):
                    yield needed


@frozen
class Dependency:
    """`owner` needs `versions` of `name`, and has one of them."""

    owner: str
    name: str
    versions: str

    def is_met_by(self, package: Package) -> bool:
        return Requirement(str(self)).specifier.contains(package.version, prereleases=True)

    def __str__(self) -> str:
        return f"{self.name}{self.versions}"


def packages(path: SearchPath = None) -> dict[str, Package]:
    """Return what is installed on `path` (default `sys.path`), by name."""
    found: dict[str, Package] = {}
    for install in sorted(installs(path, {}), key=lambda each: each.in_source_tree):
        with suppress(DamageError):
            name, version, requires = install.header()
            package = Package(canonical(name), version or "0", requires, Path(install.location))
            found.setdefault(package.name, package)
    return found


def met_dependencies(
    installed: Mapping[str, Package], *, with_extras: Container[str]
) -> Iterator[Dependency]:
    """Yield the requirements that hold today.

    Nobody records which extras were asked for, so for the packages `with_extras` all count.
    """
    for owner in installed.values():
        for needed in owner.needs(owner.extras if owner.name in with_extras else ()):
            dependency = Dependency(owner.name, canonical(needed.name), str(needed.specifier))
            if dependency.name in installed and dependency.is_met_by(installed[dependency.name]):
                yield dependency


def extras_in_use(package: Package, installed: Mapping[str, Package]) -> list[str]:
    """Return the extras that require something, and have all of it."""

    def added_by(owner: Package, extras: Iterable[str]) -> set[Requirement]:
        return set(owner.needs(extras)) - set(owner.needs())

    def is_met(needed: Requirement, seen: set[Requirement]) -> bool:
        found = installed.get(canonical(needed.name))
        if found is None or not needed.specifier.contains(found.version, prereleases=True):
            return False
        return all(is_met(each, {*seen, each}) for each in added_by(found, needed.extras) - seen)

    return [
        extra
        for extra in package.extras
        if (added := added_by(package, [extra])) and all(is_met(each, {each}) for each in added)
    ]
