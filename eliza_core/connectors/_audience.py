"""Replies that anyone can read: what stays out of them, how many go out, and the dry run."""

import json
import time
from typing import Any

import anyio

from .._contracts.setting import Setting
from .._contracts.storage import Storage
from ._access import setting_prefix
from ._dialect import Dialect
from ._splitting import split_text
from ._values import Outgoing

_CUT_MARK = " …"


class PublicDialect(Dialect):
    """What a `PublicConnector` may override besides."""

    splits_replies: bool = False
    """Whether an answer may become several posts. If not, it is cut short."""

    def is_public(self, room: str) -> bool:
        """Say whether anyone can read `room`. Override it if there are private messages too."""
        return True


def public_settings(source: str) -> list[Setting[Any]]:
    """Return the dry run and the daily cap of the `PublicConnector` `source`, to be declared.

    They are obeyed even if undeclared.
    """
    prefix = setting_prefix(source)
    return [
        Setting(f"{prefix}_DRY_RUN", default=False, description="Log each message, and send none."),
        Setting(
            f"{prefix}_MAX_POSTS_PER_DAY",
            default=50,
            description="The most public posts in a day (UTC). Further ones are dropped.",
        ),
    ]


class Audience:
    """Applies a `PublicConnector`'s rules. For any other, all rooms are private and unlimited."""

    def __init__(self, connector: Dialect, storage: Storage) -> None:
        self._connector = connector
        self._public = connector if isinstance(connector, PublicDialect) else None
        self._runtime = runtime = connector.runtime
        self._storage = storage
        self._counting = anyio.Lock()
        dry_run, self._cap = public_settings(connector.service_type)
        self._is_dry = bool(self._public and runtime.get_setting(dry_run))
        self._max_posts: int = runtime.get_setting(self._cap) if self._public else 0
        if self._is_dry:
            runtime.set_warning("dry run", f"nothing is sent, since {dry_run.key} is on.")

    def is_public(self, room: str) -> bool:
        return self._public is not None and self._public.is_public(room)

    def takes_one_post(self, room: str) -> bool:
        return self._public is not None and not self._public.splits_replies and self.is_public(room)

    def withholds(self, room: str, notice: str) -> bool:
        """Say whether `notice`, which is no answer, has to stay out of `room`. It is logged."""
        if (is_public := self.is_public(room)) and notice:
            self._runtime.logger.warning("not posted in the public room %r: %r", room, notice)
        return is_public

    def fitted(self, room: str, composed: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
        """Return the parts that are not blank, or what fits into one where one post is all."""
        parts = [part for part in composed if part[0].strip()]
        if not parts or not self.takes_one_post(room):
            return parts
        text, markup = parts[0]
        limit, measure = self._connector.max_length, self._connector.measure
        if len(parts) == 1 and measure(text.strip()) <= limit:
            return parts
        self._runtime.logger.info("an answer in room %r was cut to one post", room)
        if markup is None:  # Markup may point into the text.
            text = split_text(text.strip(), limit - measure(_CUT_MARK), measure)[0].rstrip()
            text += _CUT_MARK
        return [(text, markup)]

    async def should_send(self, outgoing: Outgoing) -> bool:
        """Say whether to send this now. If not, it is logged, and is not to be sent later."""
        room, shown = outgoing.room, outgoing.text or "[A file]"
        if self._is_dry:
            self._runtime.logger.warning("dry run, not sent to room %r: %r", room, shown)
            return False
        if not self.is_public(room):
            return True
        if await self._count(outgoing.id):
            self._runtime.set_warning("daily cap", None)
            return True
        text = f"{self._cap.key} ({self._max_posts}) is reached: posts are dropped until 00:00 UTC."
        self._runtime.set_warning("daily cap", text)
        self._runtime.logger.warning("over the daily cap, not sent to room %r: %r", room, shown)
        return False

    async def _count(self, id_: str) -> bool:
        """Counted before it is sent and by its id, so that neither a crash nor a retry skews it."""
        where = self._connector.service_type, f"{self._connector.account}/eliza/posts"
        async with self._counting:
            today = time.strftime("%Y-%m-%d", time.gmtime())
            ids = json.loads(await self._storage.get_value(*where) or "{}").get(today, [])
            if id_ in ids:
                return True
            if len(ids) >= self._max_posts:
                return False
            await self._storage.set_value(*where, json.dumps({today: [*ids, id_]}))
            return True
