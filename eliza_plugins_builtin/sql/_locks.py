"""Named locks: a queue for this storage's own tasks, and a row against everyone else."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from sqlite3 import Connection
from weakref import WeakValueDictionary

import anyio

from eliza_core import LockedError, StorageError

from ._database import Database, transaction
from ._holders import Holder
from ._rows import to_column

_FIRST_PAUSE = 0.002
_LONGEST_PAUSE = 0.1


class Locks:
    """The locks of one agent. Rows, since a file for each would use up a process's handles."""

    def __init__(self, database: Database, holder: Holder, *, agent: str) -> None:
        self._database = database
        self._holder = holder
        self._agent = agent
        self._queues: WeakValueDictionary[str, anyio.Semaphore] = WeakValueDictionary()
        # Touched only from work given to the database: rows that are ours, but no longer in use.
        self._spent: set[str] = set()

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
                    await self._database.write(partial(self._give_back, name), size=0)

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
        self._spent.discard(name)
        return True

    def _give_back(self, name: str, connection: Connection) -> None:
        self._spent.add(name)
        connection.executemany(
            "DELETE FROM locks WHERE agent = ? AND name = ? AND holder = ?",
            [(self._agent, to_column(each), self._holder.name) for each in self._spent],
        )
        self._spent.clear()


def taken(name: str) -> LockedError:
    """Return the error for a lock that was asked for without waiting."""
    return LockedError(
        f"The lock {name!r} is held by another task or process",
        remedy="Stop the other one, or try again when it has finished.",
    )
