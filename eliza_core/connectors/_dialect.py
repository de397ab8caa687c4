"""The half of `Connector` that a subclass writes or overrides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from .._contracts.components import Service
from .._contracts.limits import MAX_ATTACHMENT_BYTES
from .._contracts.messages import Attachment
from ._errors import UndeliverableError
from ._splitting import split_fenced, split_text
from ._values import Outgoing, RemoteFile


class Dialect(Service, ABC):
    """All that the inbox and the outbox know of a chat service."""

    max_length: int = 2000
    """The longest message, as `measure` counts."""
    room_interval: float = 0.0
    """The least time between two messages to one room, in seconds."""
    account_interval: float = 0.0
    """The least time between any two messages, in seconds."""
    max_upload_bytes: int = 0
    """The largest file that `upload` takes. Of any other, the room is told in text."""
    code_fence: str = ""
    """What reopens a code block that is cut, with any line break. It may hold `{language}`."""
    id_help: str = "Write to it to learn your id."
    """How people find their id, for warnings about the allow lists."""
    slow_imports: Sequence[str] = ()
    """The full names of modules to import in a thread before `login`, to spare the loop."""

    account: str
    """What `login` returned."""

    # What a connector writes

    @abstractmethod
    async def login(self) -> str:
        """Check the credentials, and return the account's lasting id, which is no secret."""

    @abstractmethod
    async def receive(self) -> None:
        """Hold one connection, or poll, and `accept` each message before acknowledging it.

        It is called again when it ends, in one process at a time. A connector that is fed by a
        webhook alone sleeps for ever.
        """

    @abstractmethod
    async def send(self, outgoing: Outgoing) -> None:
        """Send one message. Raise `UndeliverableError` if the service will never take it."""

    # What it may override

    async def upload(self, outgoing: Outgoing, file: Attachment) -> None:
        """Send a file, which has a name. `outgoing` has no text. Errors are as in `send`."""
        raise NotImplementedError

    def measure(self, text: str) -> int:
        """Return the length of `text` as the service counts it; at least its characters."""
        return len(text)

    def split(self, text: str) -> list[str]:
        """Cut a reply into the texts of its messages."""
        if self.code_fence:
            return split_fenced(text, self.max_length, self.measure, self.code_fence)
        return split_text(text, self.max_length, self.measure)

    def compose(self, text: str) -> list[tuple[str, Any]]:
        """Turn a reply into messages: each one's text, and plain JSON for its `Outgoing.markup`.

        Override it to render the whole reply before you `split` it, so that no cut breaks a style.
        For a long reply it is called in a thread. If it raises, an apology is sent instead.
        """
        return [(part, None) for part in self.split(text)]

    def normalize_id(self, id: str) -> str:
        """Return the one spelling of a user's or group's id, for the allow lists."""
        return id

    def is_id(self, entry: str, *, group: bool) -> bool:
        """Say whether an entry of `allowFrom`, or of `groupAllowFrom` if `group`, can be an id.

        One that cannot, such as a username, gets a warning.
        """
        return True

    def pacing_key(self, room: str) -> str:
        """Return what the service's rate limit counts, such as the chat that a thread is in."""
        return room

    async def show_typing(self, room: str) -> None:
        """Show that a reply is on its way. Called every few seconds during a turn."""

    async def download(self, file: RemoteFile) -> bytes:
        """Return an attachment's bytes. By default `ref` is a URL that needs no credentials."""
        return await self.fetch(file.ref)

    async def fetch(
        self, url: str, *, headers: Mapping[str, str] | None = None, follow_redirects: bool = False
    ) -> bytes:
        """Download a file through `runtime.http`, giving up at the limit for attachments.

        A redirect to another host drops `Authorization`, but no other header.
        """
        data = bytearray()
        async with self.runtime.http.stream(
            "GET", url, headers=headers, follow_redirects=follow_redirects
        ) as response:
            if not response.is_success:
                raise UndeliverableError(f"the server answered HTTP {response.status_code}")
            async for chunk in response.aiter_bytes():
                if len(data) + len(chunk) > MAX_ATTACHMENT_BYTES:
                    raise UndeliverableError("it is larger than 20 MB")
                data += chunk
        return bytes(data)
