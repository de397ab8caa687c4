"""Holding a plugin's requirements against what is installed."""

from contextlib import suppress
from typing import TYPE_CHECKING

from ..._contracts.catalog import CORE_DISTRIBUTION
from ..._contracts.errors import PluginError
from ..._contracts.version import VERSION
from .distributions import canonical, required_name
from .entry_points import Candidate

if TYPE_CHECKING:
    from packaging.requirements import Requirement


def load_blocker(candidate: Candidate) -> PluginError | None:
    """Return what is known to keep `candidate` from loading: damage, or the core's version."""
    if problem := candidate.problem:
        return PluginError(f"{problem.path}: {problem.fault}", remedy=problem.remedy)
    name = candidate.distribution or candidate.id
    for line in candidate.requires:
        if required_name(line) != CORE_DISTRIBUTION:
            continue
        try:
            needed = _applicable(line)
            if needed is None or needed.specifier.contains(VERSION, prereleases=True):
                continue
        except ValueError:
            return PluginError(
                f"{name} has a requirement that cannot be read: {line!r}",
                remedy=f"Correct its dependencies and reinstall {name}.",
            )
        return PluginError(
            f"{name} needs {line}, and {CORE_DISTRIBUTION} {VERSION} is installed",
            remedy=f"Install versions of {CORE_DISTRIBUTION} and {name} that go together.",
        )
    return None


def unmet_requirements(candidate: Candidate) -> PluginError | None:
    """Return which other packages are missing, or of a version that `candidate` excludes.

    That keeps no plugin from loading, since it may work all the same. What is installed here
    says nothing about a plugin with an environment of its own.
    """
    if candidate.distribution == CORE_DISTRIBUTION or candidate.python:
        return None
    unmet: dict[str, str] = {}
    for line in candidate.requires:
        with suppress(Exception):  # Foreign metadata: what cannot be read cannot be judged.
            needed = _applicable(line)
            if (
                needed
                and canonical(needed.name) != CORE_DISTRIBUTION
                and (fact := _mismatch(needed))
            ):
                unmet[f"{needed.name}{needed.specifier}"] = fact
    if not unmet:
        return None
    name = candidate.distribution or candidate.id
    return PluginError(
        "; ".join(f"{name} needs {wanted}, and {fact}" for wanted, fact in unmet.items()),
        remedy=f"Install {' and '.join(unmet)}, or another version of {name}.",
    )


def _applicable(line: str) -> "Requirement | None":
    """Read a requirement, unless it is for an extra or another platform. Raises `ValueError`."""
    from packaging.requirements import Requirement

    requirement = Requirement(line)
    applies = not requirement.marker or requirement.marker.evaluate({"extra": ""})
    return requirement if applies else None


def _mismatch(needed: "Requirement") -> str:
    """Say what is installed instead of `needed`, or nothing if it is there."""
    from importlib_metadata import PackageNotFoundError, version

    try:
        installed = version(needed.name)
    except PackageNotFoundError:
        return f"{needed.name} is not installed"
    is_met = not installed or needed.specifier.contains(installed, prereleases=True)
    return "" if is_met else f"{needed.name} {installed} is installed"
