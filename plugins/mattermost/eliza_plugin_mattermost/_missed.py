"""The posts that were written while no socket was open."""

import time
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import quote

from attrs import frozen

from eliza_core import Runtime
from eliza_core.connectors import JsonApi, UndeliverableError, dig

from ._posts import Post

_OLDEST_SECONDS = 24 * 3600
_MAX_POSTS = 1000
"""The most that the server returns of one channel."""
_CHANNELS = "users/me/channels"
_NO_CHANNELS = "app.channel.get_channels.not_found.app_error"


@frozen
class History:
    """The bot's channels. Times are milliseconds, by the server's clock."""

    _runtime: Runtime
    _api: JsonApi

    async def end(self) -> int:
        """Return a time just after the latest post."""
        channels = await self._channels()
        return 1 + max((dig(each, int, "last_post_at") for each in channels), default=0)

    async def posts_from(self, start: int) -> list[Post]:
        """Return the posts from `start` on, oldest first."""
        start = max(start, int(time.time() - _OLDEST_SECONDS) * 1000)
        found = [
            (post, dig(channel, str, "type"))
            for channel in await self._channels()
            if dig(channel, int, "last_post_at") >= start
            async for post in self._read(dig(channel, str, "id"), start)
        ]
        names = await self._names({dig(post, str, "user_id") for post, _ in found})
        posts = [Post(post, kind, names.get(dig(post, str, "user_id"), "")) for post, kind in found]
        return sorted(posts, key=lambda post: post.created)

    async def _channels(self) -> list[Any]:
        answer = await self._api.request("GET", _CHANNELS)
        if answer.is_success and answer.body is None:
            if await self._has_no_channel():
                return []
            answer = await self._api.request("GET", _CHANNELS)  # The first may just have come.
        return dig(answer.result(), list)

    async def _has_no_channel(self) -> bool:
        """The server writes any error into the list that it has opened, which breaks the JSON."""
        response = await self._runtime.http.get(self._api.url(_CHANNELS), headers=self._api.headers)
        return _NO_CHANNELS in response.text

    async def _read(self, channel: str, start: int) -> AsyncIterator[dict[str, Any]]:
        path = f"channels/{quote(channel, safe='')}/posts"
        try:
            page = await self._api.call("GET", path, params={"since": start - 1})
        except UndeliverableError as error:
            self._runtime.logger.warning("could not catch up on channel %s: %s", channel, error)
            return
        if len(dig(page, list, "order")) >= _MAX_POSTS:
            self._runtime.logger.warning(
                "channel %s has too many missed posts; some are skipped", channel
            )
        # The page also has older posts that were changed or replied to, and deleted ones.
        for post in dig(page, dict, "posts").values():
            if dig(post, int, "create_at") >= start and not dig(post, int, "delete_at"):
                yield post

    async def _names(self, users: set[str]) -> dict[str, str]:
        if not users:
            return {}
        profiles = dig(await self._api.call("POST", "users/ids", json=sorted(users)), list)
        return {dig(each, str, "id"): dig(each, str, "username") for each in profiles}
