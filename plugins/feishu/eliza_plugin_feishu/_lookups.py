"""What an event leaves out: names, formats, and the messages that it quotes or forwards."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import anyio
from attrs import evolve

from eliza_core import Runtime
from eliza_core.connectors import (
    MalformedError,
    RemoteFile,
    RetryLaterError,
    UndeliverableError,
    dig,
)

from ._api import Api
from ._messages import SOME_IMAGE, Message, message_path, segment

_LOOKUP_SECONDS = 1
"""Feishu wants an event acknowledged within three."""
_MAX_NAMES = 10_000


class Lookups:
    """A lookup that fails gives nothing, and never holds up a message."""

    def __init__(self, runtime: Runtime, api: Api) -> None:
        self._runtime = runtime
        self._api = api
        self._names: dict[str, str] = {}

    async def name(self, user: str) -> str:
        if len(self._names) >= _MAX_NAMES:
            self._names.clear()
        if user not in self._names:
            with self._best_effort(f"the name of {user}"):
                try:
                    found = await self._api.call("GET", f"contact/v3/users/{segment(user)}")
                except UndeliverableError:  # The app may not read contacts, or not this one.
                    found = None
                self._names[user] = dig(found, str, "data", "user", "name")
        return self._names.get(user, "")

    async def messages(self, id_: str) -> list[Message]:
        """Return a message, followed by those that it forwards."""
        with self._best_effort(f"message {id_}"):
            found = await self._api.call("GET", message_path(id_))
            return [Message.from_item(item) for item in dig(found, list, "data", "items")]
        return []

    async def with_image_types(self, files: Sequence[RemoteFile]) -> list[RemoteFile]:
        """Only a download's headers tell an image's format, which a model may insist on."""
        typed = list(files)
        with self._best_effort("the format of an image"):
            for number, file in enumerate(files):
                if file.media_type == SOME_IMAGE and not file.name:
                    url, headers = self._api.url(file.ref), await self._api.token.headers()
                    async with self._runtime.http.stream("GET", url, headers=headers) as response:
                        media_type = response.headers.get("content-type", "")
                    if media_type.startswith("image/"):
                        typed[number] = evolve(file, media_type=media_type)
        return typed

    @contextmanager
    def _best_effort(self, what: str) -> Iterator[None]:
        from httpx2 import HTTPError

        try:
            with anyio.fail_after(_LOOKUP_SECONDS):
                yield
        except (MalformedError, RetryLaterError, UndeliverableError, HTTPError, OSError) as error:
            self._runtime.logger.info("could not look up %s: %r", what, error)
