"""Where an agent keeps what it must not forget."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from .messages import Message


class Storage(ABC):
    """One agent's durable data. A plugin offers one through `Plugin(storage=factory)`.

    Whatever a method has written survives the death of the process once it has returned.
    Failures are raised as `StorageError`.
    """

    @abstractmethod
    async def open(self) -> None:
        """Connect, and bring the schema up to date. A newer schema is refused untouched."""

    @abstractmethod
    async def close(self) -> None:
        """Release everything."""

    @abstractmethod
    async def add_message(self, message: Message) -> bool:
        """Append to the message's room. If the room has that id, change nothing and say False."""

    @abstractmethod
    async def update_message(self, message: Message) -> None:
        """Replace the text, role and attachments of the stored message with the same id."""

    @abstractmethod
    async def recent_messages(self, *, source: str, room: str, limit: int) -> Sequence[Message]:
        """Return the room's last `user` and `assistant` messages, oldest first."""

    @abstractmethod
    async def turn_messages(self, message: Message) -> Sequence[Message]:
        """Return `message` as stored, then those whose `reply_to` is its id, oldest first."""
