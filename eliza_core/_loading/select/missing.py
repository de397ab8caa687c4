"""Why an id has no candidate, and how to install one into this interpreter."""

import os
import shlex
import subprocess
import sys
from collections.abc import Collection
from difflib import get_close_matches
from importlib.util import find_spec

from ..._contracts import catalog
from ..._contracts.catalog import plugin_id
from ..._contracts.errors import PluginError
from ..discover import other_runtime
from ..discover.distributions import DamageError, Install, canonical, installs
from ..discover.entry_points import GROUPS, PLUGINS, listed_ids

_NOT_INSTALLED = "it is not installed"


def explain_missing(id: str, known: Collection[str], *, selected: bool) -> PluginError:
    """Explain an id that is none of the `known` ones."""
    for install in installs(None, {}):
        if fault := _misplaced(id, install):
            return fault
    if fault := _for_other_runtime(id):
        return fault
    if id in catalog.CORE_PLUGINS:
        return PluginError(_NOT_INSTALLED, remedy=f"Reinstall {catalog.CORE_DISTRIBUTION}.")
    if id in catalog.SHIPPED:
        return PluginError(_NOT_INSTALLED, remedy=_install_remedy(id))
    otherwise = f', or add "{id}" to plugins.deny.' if selected else "."
    close = get_close_matches(id, {*known, *catalog.SHIPPED}, 1, 0.75)
    hint = f"Did you mean {close[0]}? If not, install" if close else "Install"
    return PluginError(
        _NOT_INSTALLED, remedy=f'{hint} a package that has "{id}" in [{PLUGINS}]{otherwise}'
    )


def _for_other_runtime(id: str) -> PluginError | None:
    bare = id.removeprefix(other_runtime.DISTRIBUTION_PREFIX)
    name = other_runtime.DISTRIBUTION_PREFIX + bare
    if id != name and name not in map(_name, installs(None, {})):
        return None
    remedy = other_runtime.REMEDY
    if bare in catalog.SHIPPED:
        remedy = f'Use our own, "{bare}". {_install_remedy(bare)}'
    return PluginError(f"{name} {other_runtime.PROBLEM}", remedy=remedy)


def _name(install: Install) -> str:
    return canonical(os.path.splitext(os.path.basename(install.location))[0].partition("-")[0])


def _misplaced(id: str, install: Install) -> PluginError | None:
    """Say what is amiss if `install` seems meant to offer `id`."""
    try:
        groups = listed_ids(install.raw_entry_points())
    except DamageError:
        groups = {}
    name = _name(install)
    namesake = name.startswith("eliza-plugin-") and plugin_id(name) == id
    for group, ids in groups.items():
        if id in ids and group not in GROUPS and (namesake or "eliza" in group.lower()):
            return PluginError(
                f"it is installed under the wrong entry-point group, [{group}], "
                f"in {install.location}",
                remedy=f"Rename the group to [{PLUGINS}] and reinstall the package.",
            )
    if not namesake:
        return None
    offered = groups.get(PLUGINS)
    return PluginError(
        f'{name} is installed in {install.location} without an entry "{id}" in [{PLUGINS}]',
        remedy=f"Did you mean {' or '.join(offered)}?"
        if offered
        else f'Add one under [project.entry-points."{PLUGINS}"] and reinstall the package.',
    )


def _install_remedy(id: str) -> str:
    """Say how to install one of our plugins."""
    return f"Run: eliza plugins install {id}"


def pip_install(*arguments: str) -> list[str]:
    """Return the command that installs into this interpreter: pip's, or without pip, uv's."""
    if find_spec("pip") is None:
        return ["uv", "pip", "install", "--python", sys.executable, *arguments]
    return [sys.executable, "-m", "pip", "install", *arguments]


def shell_line(words: list[str]) -> str:
    """Quote a command for the user to paste into this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
