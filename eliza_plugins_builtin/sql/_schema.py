"""The tables, and the steps that bring an older database up to them."""

from sqlite3 import Connection

from eliza_core import StorageError

APPLICATION_ID = int.from_bytes(b"ELZA")

_VERSION_1 = (
    """CREATE TABLE rooms (
    key INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    source TEXT NOT NULL,
    id TEXT NOT NULL,
    UNIQUE (agent, source, id)
)""",
    # AUTOINCREMENT: a number is never given out twice, even after messages are deleted.
    """CREATE TABLE messages (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    room INTEGER NOT NULL REFERENCES rooms (key) ON DELETE CASCADE,
    id TEXT NOT NULL,
    role TEXT NOT NULL,
    user_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    is_group INTEGER NOT NULL,
    mentioned INTEGER NOT NULL,
    is_owner INTEGER NOT NULL,
    reply_to TEXT,
    created_at REAL NOT NULL,
    attachments TEXT,
    text TEXT NOT NULL,
    UNIQUE (room, id)
)""",
    "CREATE INDEX messages_in_order ON messages (room, sequence)",
    "CREATE INDEX messages_by_turn ON messages (room, reply_to) WHERE reply_to IS NOT NULL",
)

MIGRATIONS = [_VERSION_1]
"""The statements that lead from each version to the next. Append; never edit a released one."""


def read_version(connection: Connection, place: str) -> int:
    """Return the schema version, 0 for a blank database. Refuse one that we must not write to."""
    application, version, objects = connection.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if (application, version, objects) == (0, 0, 0):
        return 0
    if application != APPLICATION_ID or version < 1:
        raise StorageError(
            f"The database {place} belongs to another program, and was left as it is",
            remedy="Move it away, or set ELIZA_STATE_DIR to another folder.",
        )
    if version > len(MIGRATIONS):
        raise StorageError(
            f"The database {place} has schema version {version}, newer than this release's "
            f"{len(MIGRATIONS)}, and was left as it is",
            remedy="Upgrade eliza-core, or set ELIZA_STATE_DIR to another folder.",
        )
    return int(version)


def migrate(connection: Connection, place: str) -> int:
    """Apply the missing steps, all or none, and return the version that was found."""
    with connection:
        # Read under the write lock, so that of several processes only the first migrates.
        connection.execute("BEGIN IMMEDIATE")
        found = read_version(connection, place)
        if found == 0:
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        for version, statements in enumerate(MIGRATIONS[found:], start=found + 1):
            for statement in statements:
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {version}")
    return found
