"""The message that a thread hangs from, which the thread's own room has not heard."""

import anyio

from eliza_core import ElizaError, Runtime
from eliza_core.connectors import Incoming, dig

from ._api import Api
from ._attachments import as_quote
from ._events import address

_LOOKUP_SECONDS = 1
"""Slack wants an envelope acknowledged within three."""
_MAX_KEPT = 10_000


class Threads:
    def __init__(self, runtime: Runtime, api: Api) -> None:
        self._log = runtime.logger
        self._api = api
        self._quoted: set[str] = set()

    async def quote_for(self, incoming: Incoming) -> str:
        """Return the thread's first message, once. A failure never holds up a message."""
        from httpx2 import HTTPError

        place = address(incoming.room)
        if "thread_ts" not in place or incoming.room in self._quoted:
            return ""
        quote = ""
        if place["thread_ts"] != incoming.id:
            try:
                with anyio.fail_after(_LOOKUP_SECONDS):
                    quote = await self._first(place["channel"], place["thread_ts"])
            except (ElizaError, HTTPError, OSError) as error:
                self._log.info("could not read the start of thread %s: %r", incoming.room, error)
                return ""
        if len(self._quoted) >= _MAX_KEPT:
            self._quoted.clear()
        self._quoted.add(incoming.room)
        return quote

    async def _first(self, channel: str, thread: str) -> str:
        result = await self._api.call(
            "conversations.replies", channel=channel, ts=thread, limit="1"
        )
        return "".join(map(as_quote, dig(result.body, list, "messages")[:1]))
