"""Find installed distributions, and read their metadata no further than needed."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from importlib_metadata import Distribution, EntryPoint

SearchPath = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None

_FIELD = re.compile(r"^(name|version|requires-dist):(.*(?:\n[ \t].*)*)", re.I | re.M)


class DamageError(Exception):
    """A distribution's metadata cannot be used. The text says which file, and why."""


class Header(NamedTuple):
    """The fields of METADATA that loading uses."""

    name: str
    version: str | None
    requires: tuple[str, ...]


class Install:
    """One metadata folder. Each method raises `DamageError` for what it cannot read."""

    def __init__(self, location: str, distribution: Distribution | None = None) -> None:
        self.location = location
        self._given = distribution

    @property
    def in_source_tree(self) -> bool:
        """Whether this is the kind of metadata that a build leaves in a checkout."""
        return self.location.lower().endswith(".egg-info")

    def raw_entry_points(self) -> bytes:
        """Return `entry_points.txt` unparsed, or nothing if there is none."""
        try:
            return self._read("entry_points.txt")
        except Exception as error:
            raise DamageError(f"entry_points.txt cannot be read ({error})") from error

    def entry_points(self, raw: bytes) -> list[EntryPoint]:
        """Have importlib-metadata parse the bytes that `raw_entry_points` gave."""
        from .parser import ReadEntryPoints

        try:
            return list(ReadEntryPoints(raw.decode()).entry_points)
        except UnicodeDecodeError as error:
            raise DamageError("entry_points.txt is not UTF-8") from error
        except Exception as error:
            raise DamageError("entry_points.txt has a line that is not `name = target`") from error

    def header(self) -> Header:
        """Pick out three fields: importing and running the e-mail parser would cost far more."""
        try:
            modern = self._read("METADATA")
            raw = modern or self._read("PKG-INFO") or self._read("")
            text = raw.replace(b"\r\n", b"\n").partition(b"\n\n")[0].decode()
            fields: dict[str, list[str]] = {"name": [], "version": [], "requires-dist": []}
            for key, value in _FIELD.findall(text):
                fields[key.lower()].append(" ".join(value.split()))
            requires = fields["requires-dist"]
            if not requires and not modern and self._read("requires.txt"):
                requires = self._distribution().requires or []
        except Exception as error:
            raise DamageError(f"METADATA cannot be read ({error})") from error
        if not any(fields["name"]):
            raise DamageError("METADATA has no Name" if text else "METADATA is missing")
        return Header(fields["name"][0], next(iter(fields["version"]), None), tuple(requires))

    def _distribution(self) -> Distribution:
        from importlib_metadata import Distribution

        return self._given or Distribution.at(self.location)

    def _read(self, name: str) -> bytes:
        """Return one file of the folder, or for no name an old egg-info that is a file itself."""
        if self._given is not None:
            try:
                return (self._given.read_text(name) or "").encode()
            except UnicodeDecodeError as error:
                return error.object
        path = f"{self.location}{os.sep}{name}" if name else self.location
        # Most distributions have no entry points, and asking costs less than an exception.
        if not (os.access(path, os.F_OK) if name else os.path.isfile(path)):
            return b""
        with open(path, "rb", buffering=0) as file:
            return file.read()


def canonical(name: str) -> str:
    """Return the one spelling of a distribution's name."""
    return re.sub(r"[-_.]+", "-", name).lower()


def required_name(requirement: str) -> str:
    """Return the canonical name in a requirement string, without importing `packaging`."""
    return canonical(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


def installs(path: SearchPath, damage: dict[str, str]) -> Iterator[Install]:
    """Yield all that importlib-metadata would find, in the order of `path`.

    A finder that fails is noted in `damage`, under its name.
    """
    if isinstance(path, str | os.PathLike):
        path = [path]
    entries = [
        os.path.abspath(entry)
        for entry in (sys.path if path is None else path)
        if isinstance(entry, str | os.PathLike)
    ]
    for entry in dict.fromkeys(entries):
        if os.path.isdir(entry) and not entry.lower().endswith(".egg"):
            yield from _in_folder(entry, damage)
        elif os.path.exists(entry):
            yield from _from_finder(None, [entry], damage)
    for finder in list(sys.meta_path):
        standard = finder is PathFinder or type(finder).__module__ == "importlib_metadata"
        if not standard and hasattr(finder, "find_distributions"):
            yield from _from_finder(finder, entries, damage)


def _in_folder(folder: str, damage: dict[str, str]) -> Iterator[Install]:
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        damage[folder] = f"the folder cannot be read ({error.strerror})"
        return
    prefix = os.path.join(folder, "")
    for name in names:
        if name.lower().endswith((".dist-info", ".egg-info")):
            yield Install(prefix + name)


def _from_finder(finder: object, path: list[str], damage: dict[str, str]) -> Iterator[Install]:
    """Ask another package's finder, or with None the standard one, which reads zips and eggs."""
    from importlib_metadata import DistributionFinder, MetadataPathFinder

    name = path[0] if finder is None else repr(finder)
    find = getattr(finder, "find_distributions", MetadataPathFinder.find_distributions)
    try:
        for distribution in find(DistributionFinder.Context(path=path)):  # type: ignore[no-untyped-call]
            yield Install(str(distribution) if finder is None else name, distribution)
    except Exception as error:  # noqa: BLE001 - foreign metadata
        damage[name] = f"its distributions cannot be listed ({error})"
