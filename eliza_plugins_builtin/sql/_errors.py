"""What a failure of SQLite or of the file system means to the person running the agent."""

import errno
import sqlite3
from json import JSONDecodeError

from eliza_core import StorageError

FAILURES = (sqlite3.Error, OSError, UnicodeError, JSONDecodeError)

_LOCKED = (
    "is locked by another process",
    "Close the program that is writing to it, and try again.",
)
_READ_ONLY = (
    "is read-only or out of reach",
    "Let this user write to the file and its folder, or set ELIZA_STATE_DIR to another folder.",
)
_FULL = ("is on a full disk", "Free some space, and try again.")
_DAMAGED = (
    "is damaged",
    "Restore a backup, or move it away with its -wal and -shm files to start with no history.",
)
_UNUSABLE = (
    "cannot be used",
    "Check the path and the disk, or set ELIZA_STATE_DIR to another folder.",
)

_BY_SQLITE_CODE = {
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_LOCKED: _LOCKED,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_PERM: _READ_ONLY,
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}
_BY_ERRNO = {
    errno.EACCES: _READ_ONLY,
    errno.EPERM: _READ_ONLY,
    errno.EROFS: _READ_ONLY,
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
}


def _primary_code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_busy(error: sqlite3.Error) -> bool:
    """Say whether another connection holds a lock, so that a later try may succeed."""
    return _primary_code(error) == sqlite3.SQLITE_BUSY


def explain(error: Exception, place: str) -> StorageError:
    """Return the error to raise for one of the `FAILURES`."""
    if isinstance(error, OSError):
        cause, remedy = _BY_ERRNO.get(error.errno or 0, _UNUSABLE)
    else:
        cause, remedy = _BY_SQLITE_CODE.get(_primary_code(error), _UNUSABLE)
    return StorageError(f"The database {place} {cause} ({error})", remedy=remedy)
