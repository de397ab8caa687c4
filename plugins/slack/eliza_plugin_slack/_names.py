"""People's names, which events do not carry."""

from collections.abc import Iterable

import anyio

from eliza_core import ElizaError, Runtime
from eliza_core.connectors import RetryLaterError, UndeliverableError

from ._api import Api

_LOOKUP_SECONDS = 1
"""Slack wants an envelope acknowledged within three."""
_PAUSE_SECONDS = 60
_MAX_KEPT = 10_000


class Names:
    def __init__(self, runtime: Runtime, api: Api) -> None:
        self._log = runtime.logger
        self._api = api
        self._known: dict[str, str] = {}
        self._paused_until = float("-inf")

    async def of(self, users: Iterable[str]) -> dict[str, str]:
        """Return the names that can be had quickly. A failure never holds up a message."""
        from httpx2 import HTTPError

        if len(self._known) > _MAX_KEPT:
            self._known.clear()
        if anyio.current_time() < self._paused_until:
            return self._known
        try:
            with anyio.fail_after(_LOOKUP_SECONDS):
                for user in users:
                    if user not in self._known:
                        self._known[user] = await self._look_up(user)
        except (ElizaError, HTTPError, OSError) as error:
            self._log.info("using ids for names for a while, after %r", error)
            asked = error.wait if isinstance(error, RetryLaterError) else None
            self._paused_until = anyio.current_time() + (asked or _PAUSE_SECONDS)
        return self._known

    async def _look_up(self, user: str) -> str:
        try:
            result = await self._api.call("users.info", user=user)
        except UndeliverableError:  # Such as someone from another workspace.
            return ""
        match result.body.get("user"):
            case {"profile": {"display_name": str(name)}} if name:
                return name
            case {"profile": {"real_name": str(name)}}:
                return name
        return ""
