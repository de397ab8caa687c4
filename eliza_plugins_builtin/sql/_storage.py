"""One agent's `Storage`, in SQL."""

from collections.abc import Sequence
from functools import partial
from sqlite3 import Connection

from eliza_core import Message, Storage

from ._database import Database
from ._rows import COLUMNS, encode_attachments, from_row, to_row
from ._windows import Windows

_CONVERSATION = ("user", "assistant")
_LARGEST_INTEGER = 2**63 - 1

_FROM_ROOM = "FROM rooms WHERE agent = ? AND source = ? AND id = ?"
_IN_ROOM = f"room = (SELECT key {_FROM_ROOM})"
_ADD_ROOM = "INSERT INTO rooms (agent, source, id) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
_ADD = (
    f"INSERT INTO messages ({COLUMNS}, room)"
    f" SELECT {', '.join('?' for _ in COLUMNS.split(','))}, key {_FROM_ROOM}"
    " ON CONFLICT (room, id) DO NOTHING"
)
_UPDATE = f"UPDATE messages SET text = ?, role = ?, attachments = ? WHERE {_IN_ROOM} AND id = ?"
_SELECT = f"SELECT {COLUMNS} FROM messages WHERE {_IN_ROOM}"
_RECENT = f"{_SELECT} AND role IN {_CONVERSATION} ORDER BY sequence DESC LIMIT ?"
_BY_ID = f"{_SELECT} AND id = ?"
_REPLIES = f"{_SELECT} AND reply_to = ? ORDER BY sequence"


class SqliteStorage(Storage):
    """The rooms of `agent` in a database that other agents and processes may share."""

    def __init__(self, database: Database, *, agent: str) -> None:
        self._database = database
        self._agent = agent.encode("utf-8", "backslashreplace").decode()
        # Touched only from work given to the database, which runs one piece at a time.
        self._windows = Windows()
        self._seen: tuple[Connection, int] | None = None

    async def open(self) -> None:
        await self._database.open()

    async def close(self) -> None:
        await self._database.close()

    async def add_message(self, message: Message) -> bool:
        return await self._database.write(partial(self._add, message), size=len(message.text))

    async def update_message(self, message: Message) -> None:
        await self._database.write(partial(self._update, message), size=len(message.text))

    async def recent_messages(self, *, source: str, room: str, limit: int) -> Sequence[Message]:
        if limit < 1:
            return ()
        return await self._database.read(partial(self._recent, source, room, limit))

    async def turn_messages(self, message: Message) -> Sequence[Message]:
        return await self._database.read(partial(self._turn, message))

    def _add(self, message: Message, connection: Connection) -> bool:
        source, room, row = message.source, message.room, to_row(message)
        values = (*row, self._agent, source, room)
        if not connection.execute(_ADD, values).rowcount:
            # The id is taken, or this is the room's first message.
            connection.execute(_ADD_ROOM, (self._agent, source, room))
            if not connection.execute(_ADD, values).rowcount:
                return False
        if message.role in _CONVERSATION:
            stored = from_row(row, source=source, room=room) if message.attachments else message
            self._windows.append((source, room), stored)
        return True

    def _update(self, message: Message, connection: Connection) -> None:
        room = (message.source, message.room)
        changes = (message.text, message.role, encode_attachments(message))
        connection.execute(_UPDATE, (*changes, self._agent, *room, message.id))
        self._windows.drop(room)

    def _recent(
        self, source: str, room: str, limit: int, connection: Connection
    ) -> tuple[Message, ...]:
        self._notice_other_writers(connection)
        messages = self._windows.get((source, room), limit)
        if messages is None:
            values = (self._agent, source, room, min(limit, _LARGEST_INTEGER))
            rows = connection.execute(_RECENT, values).fetchall()
            messages = tuple(from_row(row, source=source, room=room) for row in reversed(rows))
            self._windows.put((source, room), limit, messages)
        return messages

    def _turn(self, message: Message, connection: Connection) -> tuple[Message, ...]:
        values = (self._agent, message.source, message.room, message.id)
        rows = [*connection.execute(_BY_ID, values), *connection.execute(_REPLIES, values)]
        return tuple(from_row(row, source=message.source, room=message.room) for row in rows)

    def _notice_other_writers(self, connection: Connection) -> None:
        """Empty the cache if any other connection has committed since the last look."""
        seen = (connection, connection.execute("PRAGMA data_version").fetchone()[0])
        if seen != self._seen:
            self._seen = seen
            self._windows.clear()
