"""Asking /sync what has happened, and fetching what it leaves out."""

import json
import os
from collections.abc import AsyncGenerator
from contextlib import aclosing

from eliza_core import Runtime
from eliza_core.connectors import RetryLaterError, dig

from ._api import Api, Json
from ._events import MESSAGE_TYPES, membership

_TYPES = [*MESSAGE_TYPES, "m.room.member", "m.room.encrypted", "m.room.encryption"]
_PAGE = 50
_MAX_PAGES = 100
"""How far back one room is read. Its events wait in memory, to be taken oldest first."""
_POLL_SECONDS = 30
_SLOW_SERVER_SECONDS = 60


class Timeline:
    def __init__(self, runtime: Runtime, api: Api, me: str) -> None:
        self._runtime = runtime
        self._api = api
        self._me = me

    async def glance(self, since: str | None = None) -> Json:
        """Return a batch at once, for its invitations and its cursor."""
        # Synapse answers a repeated request from a cache, so no two filters are alike.
        return await self._sync(since, {"types": [os.urandom(8).hex()], "limit": 1}, 0)

    async def poll(self, since: str) -> Json:
        """Wait for the batch that follows `since`."""
        return await self._sync(since, {"types": _TYPES, "limit": _PAGE}, _POLL_SECONDS)

    async def _sync(self, since: str | None, timeline: Json, seconds: int) -> Json:
        nothing = {"not_types": ["*"]}
        room = {
            "timeline": timeline,
            "state": {"types": _TYPES, "lazy_load_members": True},
            "ephemeral": nothing,
            "account_data": nothing,
        }
        wanted = json.dumps({"room": room, "presence": nothing, "account_data": nothing})
        query = {"since": since, "filter": wanted, "timeout": seconds * 1000}
        batch = await self._api.call("GET", "sync", query=query, extra_seconds=_SLOW_SERVER_SECONDS)
        if not dig(batch, str, "next_batch"):
            raise RetryLaterError("the homeserver's answer to /sync has no `next_batch`")
        return batch

    async def news(self, room: str, timeline: Json, since: str) -> list[object]:
        """Return all of a room's new events, oldest first.

        In a room that was just joined, they begin at the invitation: people write without
        waiting for it to be accepted, and what is older was not meant for the agent.
        """
        events: list[object] = dig(timeline, list, "events")[::-1]
        earlier = dig(timeline, str, "prev_batch")
        if timeline.get("limited"):
            events += [event async for event in self._backwards(room, earlier, since)]
        if not any(self._is_arrival(event) for event in events):
            return events[::-1]
        if not any(self._is_beginning(event) for event in events):
            events = dig(timeline, list, "events")[::-1]
            async with aclosing(self._backwards(room, earlier, None)) as older:
                async for event in older:
                    events.append(event)
                    if self._is_beginning(event):
                        break
        # If the invitation cannot be seen, the arrival has to do.
        ends = [at for at, event in enumerate(events) if self._is_beginning(event)]
        ends += [at for at, event in enumerate(events) if self._is_arrival(event)]
        return events[: ends[0]][::-1] if ends else []

    def _is_arrival(self, event: object) -> bool:
        before, after = membership(event, self._me)
        return after == "join" and before != "join"

    def _is_beginning(self, event: object) -> bool:
        before, after = membership(event, self._me)
        return after == "invite" or (after == "join" and before not in ("invite", "join"))

    async def _backwards(
        self, room: str, start: str, stop: str | None
    ) -> AsyncGenerator[object, None]:
        query = {"dir": "b", "to": stop, "limit": _PAGE, "filter": json.dumps({"types": _TYPES})}
        for _ in range(_MAX_PAGES):
            if not start:
                return
            page = await self._api.call(
                "GET", "rooms", room, "messages", query=query | {"from": start}
            )
            for event in dig(page, list, "chunk"):
                yield event
            end = dig(page, str, "end")
            start = end if end != start else ""
        if start:
            self._runtime.set_warning(
                "backlog",
                f"only the newest {_MAX_PAGES * _PAGE} missed events of {room} were read.",
            )
