"""A character's `knowledge`: facts and paths. Those of a character file stay inside its folder."""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from ..._contracts.errors import ConfigError
from ..file.locations import absolute_path

_SUBFOLDER = "knowledge"
"""Where upstream looks for a character's files."""
_PATH = r"""(?ix)
      (~|\.\.?|[a-z]:)[/\\].*
    | [/\\]\S*[/\\]\S*
    | (?!\S*://)\S+(\.(md|mdx|markdown|txt|text|rst|pdf|docx?|html?|csv|jsonl?|ya?ml)|[/\\])
"""
_NAME_OF_A_FILE = re.compile(r".{1,200}\.\w{1,8}|\S+/\S+")
_MAX_QUOTED = 100


def read_knowledge(
    entries: str | Iterable[Any],
    folder: Path,
    warn: Callable[[str], None],
    *,
    trusted: bool = False,
) -> tuple[str | Path, ...]:
    """Turn entries that fit the schema into facts and real, absolute paths, or warnings."""
    folder = Path(os.path.realpath(folder))
    locate = partial(_locate_anywhere if trusted else _locate, folder=folder)
    items = []
    for index, entry in enumerate([entries] if isinstance(entries, str) else entries):
        try:
            items.append(_item(entry, locate))
        except ConfigError as error:
            warn(f"knowledge[{index}] is left out: {error}")
    return tuple(dict.fromkeys(filter(None, items)))


def _item(entry: Any, locate: Callable[[str], Path]) -> str | Path:
    if isinstance(entry, str):
        return _fact_or_path(entry.strip(), locate)
    content = entry.get("content", "")
    if text := (content if isinstance(content, str) else content.get("text", "")).strip():
        return text
    if name := entry.get("path", "").strip() or entry.get("directory", "").strip():
        return locate(name)
    raise ConfigError("it has no path, directory or content", remedy="Add one, or remove it.")


def _fact_or_path(text: str, locate: Callable[[str], Path]) -> str | Path:
    if re.fullmatch(_PATH, text):
        return locate(text)
    try:
        # "tea notes.md" and "I know Node.js" differ only in whether there is such a file.
        return locate(text) if _NAME_OF_A_FILE.fullmatch(text) else text
    except ConfigError:
        return text


def _locate_anywhere(name: str, folder: Path) -> Path:
    path = absolute_path(name, base=folder)
    if os.path.isfile(path) or os.path.isdir(path):
        return Path(os.path.realpath(path))
    raise ConfigError(
        f"there is no file or folder {name[:_MAX_QUOTED]!r}", remedy="Correct the path."
    )


def _locate(name: str, folder: Path) -> Path:
    quoted = repr(name[:_MAX_QUOTED])
    outside = ConfigError(
        f"{quoted} is hidden, or not inside the character's folder",
        remedy="Put a copy beside the character file.",
    )
    for base in (folder, folder / _SUBFOLDER):
        path = Path(os.path.normpath(base / name.replace("\\", "/")))
        # By its spelling first: on Windows, merely looking at //host/share contacts that host.
        if name.startswith("~") or not _is_inside(path, folder):
            raise outside
        if not os.path.exists(path):
            continue
        path = Path(os.path.realpath(path))
        if not _is_inside(path, folder):
            raise outside
        if link := _escaping_link(path, folder):
            raise ConfigError(
                f"{quoted} holds a link that leads out of it, {link.name!r}",
                remedy="Replace the link with a copy.",
            )
        if path.is_file() or path.is_dir():
            return path
    raise ConfigError(f"there is no file or folder {quoted}", remedy="Correct the path.")


def _is_inside(path: Path, folder: Path) -> bool:
    """The folder may be the user's home, so neither all of it nor its dotfiles are on offer."""
    parts = path.relative_to(folder).parts if path.is_relative_to(folder) else ()
    return bool(parts) and not any(part.startswith(".") for part in parts)


def _escaping_link(directory: Path, folder: Path) -> Path | None:
    for parent, folders, files in os.walk(directory):
        for names, bounds in ((folders, directory), (files, folder)):
            for path in (Path(parent, name) for name in names):
                target = Path(os.path.realpath(path))
                if target != path and not _is_inside(target, bounds):
                    return path
    return None
