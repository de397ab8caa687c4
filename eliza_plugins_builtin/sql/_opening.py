"""From a path to a connection that is ready for use."""

import errno
import os
import sqlite3
from contextlib import ExitStack, closing
from logging import Logger
from pathlib import Path

from ._schema import migrate, read_version

_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = NORMAL",
    "foreign_keys = ON",
    # `Database` does the checkpoints, away from the event loop.
    "wal_autocheckpoint = 0",
    f"journal_size_limit = {32 * 1024 * 1024}",
)


def create_file(path: Path) -> bool:
    """Create the file and its folder for this user alone. Say False if the file was there."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        path.touch(mode=0o600, exist_ok=False)
    except FileExistsError:
        # SQLite would open it for reading without a word, and fail at the first message.
        if path.exists() and not os.access(path, os.R_OK | os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES)) from None
        return False
    return True


def connect(path: Path | None, *, place: str, is_new: bool, logger: Logger) -> sqlite3.Connection:
    """Return a connection to the current schema. It never waits for a lock, but raises."""
    if path is not None and Path(f"{path}-wal").exists():
        # Even closing a writable connection would fold this log into a file that we may refuse.
        read_only = f"{path.absolute().as_uri()}?mode=ro"
        with closing(sqlite3.connect(read_only, timeout=0, uri=True)) as reader:
            read_version(reader, place)
    was_emptied = path is not None and not is_new and path.stat().st_size == 0
    connection = sqlite3.connect(
        path or ":memory:", timeout=0, isolation_level=None, check_same_thread=False
    )
    with ExitStack() as on_failure:
        on_failure.callback(connection.close)
        read_version(connection, place)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        if migrate(connection, place) == 0 and was_emptied:
            logger.warning("The database %s was an empty file. Starting with no history.", place)
        on_failure.pop_all()
    return connection
