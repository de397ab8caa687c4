"""How to install a missing plugin into this very interpreter."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from importlib_metadata import distribution

from .._contracts.catalog import CORE_DISTRIBUTION


def install_remedy(folder: str) -> str:
    """Say how to install what `plugins/<folder>` builds, from where the core came.

    The command never holds the plugin's bare name, which a stranger could publish.
    """
    source = _plugin_source(folder)
    command = shell_line(_command(source or f"./plugins/{folder}"))
    return f"Run: {command}" if source else f"In a clone of {CORE_DISTRIBUTION}, run: {command}"


def pip_install(*arguments: str) -> list[str]:
    """Return the command that installs into this interpreter: pip's, or without pip, uv's."""
    if find_spec("pip") is None:
        return ["uv", "pip", "install", "--python", sys.executable, *arguments]
    return [sys.executable, "-m", "pip", "install", *arguments]


def shell_line(words: list[str]) -> str:
    """Quote a command for the user to paste into this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _command(source: str) -> list[str]:
    prefix = Path(sys.prefix)
    if (prefix / "pipx_metadata.json").is_file():
        return ["pipx", "inject", prefix.name, source]
    # uv rebuilds a tool's environment from the command alone, so it has to name everything again.
    if kept := _uv_tool_requirements(prefix / "uv-receipt.toml"):
        tool, *others = kept
        additions = (word for each in (*others, source) for word in ("--with", each))
        return ["uv", "tool", "install", tool, *additions]
    return pip_install(source)


def _uv_tool_requirements(receipt: Path) -> list[str]:
    try:
        listed = tomllib.loads(receipt.read_text("utf-8"))["tool"]["requirements"]
        return [_requirement(each) for each in listed]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _requirement(listed: dict[str, Any]) -> str:
    name = listed["name"] + (f"[{','.join(listed['extras'])}]" if listed.get("extras") else "")
    origin = _origin(listed["name"])
    return f"{name} @ {_url(origin)}" if origin else f"{name}{listed.get('specifier', '')}"


def _plugin_source(folder: str) -> str | None:
    origin = _origin(CORE_DISTRIBUTION)
    if "vcs_info" in origin:
        return _url(origin, f"plugins/{folder}")
    url = urlsplit(origin.get("url", ""))
    if url.scheme != "file":
        return None
    path = Path(url2pathname(url.path))
    if "dir_info" in origin:
        found = list(path.glob(f"plugins/{folder}"))
    else:
        found = sorted(path.parent.glob(f"eliza_plugin_{folder.replace('-', '_')}-*.whl"))
    return str(found[-1]) if found else None


def _origin(name: str) -> dict[str, Any]:
    """Return the installer's record of where `name` came from. An index leaves none."""
    try:
        origin = json.loads(distribution(name).read_text("direct_url.json") or "{}")
    except Exception:  # noqa: BLE001 - foreign metadata
        return {}
    return origin if isinstance(origin, dict) and isinstance(origin.get("url"), str) else {}


def _url(origin: dict[str, Any], inside: str = "") -> str:
    url: str = origin["url"]
    if vcs := origin.get("vcs_info"):
        revision = vcs.get("requested_revision")
        url = f"{vcs.get('vcs', 'git')}+{url}" + (f"@{revision}" if revision else "")
    folder = "/".join(filter(None, [origin.get("subdirectory"), inside]))
    return f"{url}#subdirectory={folder}" if folder else url
