"""Named locks, who holds a lock or a job, and whether that holder is still alive."""

import os
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from weakref import WeakValueDictionary

import anyio

from eliza_core import StorageError

from .._shared.queues import taken
from .._shared.rows import to_column
from .database import Database, transaction
from .errors import is_busy

_FIRST_PAUSE = 0.002
_LONGEST_PAUSE = 0.1


class Holder:
    """One open storage of the database at `path`. Use it only in work given to the database."""

    def __init__(self, path: Path | None) -> None:
        self.name = os.urandom(12).hex()
        self.has_appeared = False
        self._path = path
        self._lock: sqlite3.Connection | None = None

    def appear(self) -> None:
        """Take the lock file. Call it under the write lock, so that no two sweep at once."""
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
        """Release the lock file, so that other processes treat our locks as free."""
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


class Locks:
    """The locks of one agent. Rows, since a file for each would use up a process's handles."""

    def __init__(self, database: Database, holder: Holder, *, agent: str) -> None:
        self._database = database
        self._holder = holder
        self._agent = agent
        self._queues: WeakValueDictionary[str, anyio.Semaphore] = WeakValueDictionary()
        # Touched only from work given to the database: rows that are ours, but no longer in use.
        self._unreleased: set[str] = set()

    @asynccontextmanager
    async def hold(self, name: str, *, wait: bool) -> AsyncIterator[None]:
        queue = self._queues.setdefault(name, anyio.Semaphore(1, fast_acquire=True))
        if not wait and not queue.value:
            raise taken(name)
        async with queue:
            try:
                pause = _FIRST_PAUSE
                while not await self._database.write(partial(self._take, name), size=0):
                    if not wait:
                        raise taken(name)
                    await anyio.sleep(pause)
                    pause = min(2 * pause, _LONGEST_PAUSE)
                yield
            finally:
                # The block's work is done, whatever happens here. A row that cannot be deleted
                # now goes with the next one, or when the storage closes.
                with suppress(StorageError):
                    await self._database.write(partial(self._release, name), size=0)

    def _take(self, name: str, connection: Connection) -> bool:
        key = (self._agent, to_column(name))
        with transaction(connection):
            self._holder.appear()
            row = connection.execute(
                "SELECT holder FROM locks WHERE agent = ? AND name = ?", key
            ).fetchone()
            if row and row[0] != self._holder.name and self._holder.is_alive(row[0]):
                return False
            connection.execute("REPLACE INTO locks VALUES (?, ?, ?)", (*key, self._holder.name))
        self._unreleased.discard(name)
        return True

    def _release(self, name: str, connection: Connection) -> None:
        self._unreleased.add(name)
        connection.executemany(
            "DELETE FROM locks WHERE agent = ? AND name = ? AND holder = ?",
            [(self._agent, to_column(each), self._holder.name) for each in self._unreleased],
        )
        self._unreleased.clear()
