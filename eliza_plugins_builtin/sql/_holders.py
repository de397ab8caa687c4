"""Who has a lock or a job, and whether they are still alive.

Rows name their holder, and each holder keeps a file of that name locked, which the operating
system undoes when the process dies. The file is an empty database, because SQLite's locking works
on every platform, between connections of one process too, and is not inherited by a fork.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from ._errors import is_busy


class Holder:
    """One open storage of the database at `path`. Use it only in work given to the database."""

    def __init__(self, path: Path | None) -> None:
        self.name = os.urandom(12).hex()
        self.has_appeared = False
        self._path = path
        self._lock: sqlite3.Connection | None = None

    def appear(self) -> None:
        """Be alive to others. Call it under the write lock, so that no two sweep at once."""
        if not self.has_appeared and self._path is not None:
            file = _file(self._path, self.name)
            file.parent.mkdir(mode=0o700, exist_ok=True)
            for other in file.parent.glob("*.lock"):
                if not self.is_alive(other.stem):
                    with suppress(OSError):
                        other.unlink()
            file.touch(mode=0o600)
            self._lock = _connect(file)
            self._lock.execute("PRAGMA journal_mode = MEMORY")
            # Another process may be having a look, for an instant.
            self._lock.execute("PRAGMA busy_timeout = 1000")
            self._lock.execute("BEGIN EXCLUSIVE")
        self.has_appeared = True

    def vanish(self) -> None:
        """Be dead to others."""
        lock, self._lock, self.has_appeared = self._lock, None, False
        if lock is not None and self._path is not None:
            lock.close()
            with suppress(OSError):
                _file(self._path, self.name).unlink()
        self.name = os.urandom(12).hex()

    def is_alive(self, name: str) -> bool:
        """Say whether the holder of that name still has its storage open."""
        if name == self.name or self._path is None:
            return name == self.name
        file = _file(self._path, name)
        try:
            with closing(_connect(file)) as probe:
                probe.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            if is_busy(error):
                return True
            if file.exists():
                raise
        return False


def _file(database: Path, name: str) -> Path:
    real = database.resolve()
    return real.with_name(f"{real.stem}-holders") / f"{name}.lock"


def _connect(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{file.as_uri()}?mode=rw",
        uri=True,
        timeout=0,
        isolation_level=None,
        check_same_thread=False,
    )
