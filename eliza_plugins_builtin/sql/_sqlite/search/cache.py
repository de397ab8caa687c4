"""The messages that searches have recently returned. Building one costs more than finding it."""

from sqlite3 import Connection

from eliza_core import Message

from ..._shared.rows import COLUMNS, from_row, searchable_text
from ..windows import size_of

BUDGET = 2 * 1024 * 1024

_MESSAGE = f"""SELECT {COLUMNS}, (SELECT source FROM rooms WHERE key = room),
    (SELECT id FROM rooms WHERE key = room) FROM messages WHERE sequence = ?"""


class MessageCache:
    """A cache of about `BUDGET` bytes. Whoever changes or deletes a message must `clear` it."""

    def __init__(self) -> None:
        self._messages: dict[int, tuple[Message, str]] = {}
        self._size = 0

    def get(self, sequence: int, connection: Connection) -> tuple[Message, str]:
        """Return a message that exists, and its searchable text."""
        if found := self._messages.get(sequence):
            return found
        row = connection.execute(_MESSAGE, (sequence,)).fetchone()
        *_, attachments, text, _, source, room = row
        message = from_row(row[:-2], source=source, room=room)
        found = self._messages[sequence] = (message, searchable_text(text, attachments))
        self._size += size_of(message)
        if self._size > BUDGET:
            self.clear()
        return found

    def clear(self) -> None:
        self._messages.clear()
        self._size = 0
