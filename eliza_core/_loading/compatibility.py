"""The version check, made before a plugin is imported."""

import re

from .._contracts.catalog import CORE_DISTRIBUTION
from .._contracts.errors import PluginError
from .._contracts.version import VERSION
from .discovery import Candidate
from .distributions import canonical


def obstacle(candidate: Candidate) -> PluginError | None:
    """Return what is known to keep `candidate` from loading: damage, or the core's version."""
    if problem := candidate.problem:
        return PluginError(f"{problem.path}: {problem.fault}", remedy=problem.remedy)
    name = candidate.distribution or candidate.id
    for line in candidate.requires:
        if canonical(re.split(r"[^\w.-]", line.strip(), maxsplit=1)[0]) != CORE_DISTRIBUTION:
            continue
        try:
            if _is_met(line):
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


def _is_met(line: str) -> bool:
    from packaging.requirements import Requirement

    requirement = Requirement(line)
    if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
        return True
    return requirement.specifier.contains(VERSION, prereleases=True)
