"""Replacing a damaged database with what can be salvaged from it. Nothing is deleted.

The replacement is built beside the damaged files, which are only read. Renaming it to
`<kept name>.salvaged` settles the matter. A crash before that has changed nothing, and after
that the next start makes whichever moves are left.
"""

import itertools
import os
import sqlite3
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from ..errors import is_damage
from ..schema import APPLICATION_ID, migrate, refuse_newer
from .pages import read_pages
from .salvage import LOST_ROOMS, salvage
from .sole_use import sole_use

_PARTS = ("-wal", "-shm", "-journal", "")
_KEPT, _READY = ".corrupt-", ".salvaged"


def marker(path: Path) -> Path:
    """Return the file whose presence asks the next start to check the whole database."""
    return Path(f"{path}.suspect")


def note_damage(error: Exception, path: Path | None) -> None:
    """Leave the marker, if `error` says that the database in use is damaged."""
    if path is not None and is_damage(error):
        with suppress(OSError):  # The error being raised matters more, and will come again.
            marker(path.resolve()).touch(mode=0o600)


def begin_recovery(path: Path, *, agent: str) -> None:
    """Build the replacement, which `finish_recovery` puts in place. Refuse a file in use."""
    draft = Path(f"{path}.salvaging")
    try:
        with sole_use(path), read_pages(path) as pages:
            application, version = pages.identity() or (0, 0)
            if application == APPLICATION_ID:
                refuse_newer(version, str(path))
            draft.unlink(missing_ok=True)
            draft.touch(mode=0o600)
            with closing(sqlite3.connect(draft, isolation_level=None)) as fresh:
                fresh.execute("PRAGMA journal_mode = MEMORY")
                migrate(fresh, str(draft))
                fresh.execute("BEGIN")
                salvage(pages, fresh, agent=agent)
                fresh.execute("COMMIT")
        with sole_use(path):  # Another program may have come meanwhile.
            draft.rename(f"{_unused_name(path)}{_READY}")
    finally:
        draft.unlink(missing_ok=True)


def finish_recovery(path: Path) -> str | None:
    """Make the moves of a recovery that was begun, if there is one, and return its warning."""
    prefix = f"{path.name}{_KEPT}"
    for ready in path.parent.iterdir():
        if ready.name.startswith(prefix) and ready.suffix == _READY:
            sync_folder(path.parent)
            warning = _describe(path, _move_aside(path, ready.with_suffix("")), ready)
            marker(path).unlink(missing_ok=True)
            sync_folder(path.parent)
            ready.rename(path)
            sync_folder(path.parent)
            return warning
    return None


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` survive a power cut. Windows sees to that by itself."""
    if sys.platform != "win32":
        with suppress(OSError):  # Not every file system can.
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _unused_name(path: Path) -> Path:
    stem = f"{path}{_KEPT}{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return Path(next(n for n in names if not any(os.path.lexists(n + part) for part in _PARTS)))


def _move_aside(path: Path, kept: Path) -> Path:
    if path.exists():  # It goes last, so without it all the moves have been made.
        parts = [part for part in _PARTS if os.path.lexists(f"{path}{part}")]
        if any(os.path.lexists(f"{kept}{part}") for part in parts):
            kept = _unused_name(path)  # Somebody has put files here since the crash.
        with sole_use(path):
            for part in parts:
                os.rename(f"{path}{part}", f"{kept}{part}")
    return kept


def _describe(path: Path, kept: Path, ready: Path) -> str:
    with closing(sqlite3.connect(ready)) as connection:
        saved, unnamed = connection.execute(
            "SELECT count(*), count(CASE source WHEN ? THEN 1 END)"
            " FROM messages JOIN rooms ON key = room",
            (LOST_ROOMS,),
        ).fetchone()
    warning = (
        f"The database {path} was damaged, and is kept as {kept}. "
        f"{saved} {'message was' if saved == 1 else 'messages were'} saved from it."
    )
    if unnamed:
        warning += (
            f" {unnamed} of them lost their room's name: "
            f'`eliza db export` shows them under the source "{LOST_ROOMS}".'
        )
    return warning
