"""Lens's side of the conversation."""

import time
from typing import Any

from eliza_core import Attachment, PermanentError, Runtime
from eliza_core.connectors import (
    MalformedError,
    Outgoing,
    PublicConnector,
    RemoteFile,
    UndeliverableError,
    dig,
    poll,
    read_field,
)

from . import _queries
from ._grove import Grove
from ._posts import PICTURE_TYPES, picture_metadata, read_post, text_metadata, written_at
from ._session import Session
from ._settings import ACCOUNT, APP, POLL_INTERVAL, is_address, normalize

# By default Lens hides accounts with a low score, which every fresh one has.
_FILTER = {
    "notificationTypes": ["MENTIONED", "COMMENTED", "QUOTED"],
    "includeLowScore": True,
    "timeBasedAggregation": False,
}
_MAX_PAGES = 20
_INDEXING_SECONDS = 600
"""How long Lens may take to show a post: someone else's, or ours."""
_SIGNLESS = f"Turn on signless mode for the account in {ACCOUNT.key}, as its owner."
_SPONSORED = f"Set {APP.key} to an app that sponsors this account, and check its funds and limits."
_REMEDIES = {"SponsoredTransactionRequest": _SIGNLESS, "SelfFundedTransactionRequest": _SPONSORED}


class Lens(PublicConnector):
    service_type = "lens"
    # Lens sets no limit. This one keeps a comment readable.
    max_length = 5000
    max_upload_bytes = 8_000_000
    id_help = "Your id is the address of your Lens account, not your username or your wallet's."

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._session = Session(runtime)
        self._grove = Grove(runtime)
        self._seen: set[str] = set()
        """The posts of the last poll, since the next one overlaps it."""
        self._unconfirmed: dict[str, tuple[str, float]] = {}
        """The room and time of each post of ours that is on its way, by transaction hash."""

    async def login(self) -> str:
        me = await self._session.call(_queries.ME)
        if not read_field(me, "isSignless", bool):
            raise PermanentError("the account's posts need a signature each", remedy=_SIGNLESS)
        if not read_field(me, "isSponsored", bool):
            raise PermanentError("nobody pays for the account's posts", remedy=_SPONSORED)
        return self._session.account

    async def receive(self) -> None:
        await poll(self, self._read_news, interval=self.runtime.get_setting(POLL_INTERVAL))

    async def _read_news(self, cursor: str | None) -> str:
        """Accept the news. The cursor is the Unix time from which posts may still turn up."""
        if cursor is None:
            return str(int(time.time()))
        posts = await self._posts_since(float(cursor))
        for _, post in posts:
            await self._take(post)
        self._seen = {dig(post, str, "id") for _, post in posts}
        await self._confirm()
        newest = min(max((at for at, _ in posts), default=0), time.time())
        return str(max(int(cursor), int(newest) - _INDEXING_SECONDS))

    async def _posts_since(self, since: float) -> list[tuple[float, object]]:
        """Return each post with its time, oldest first. Lens lists the newest first."""
        posts: list[tuple[float, object]] = []
        request: dict[str, Any] = {"filter": _FILTER}
        for _ in range(_MAX_PAGES):
            page = await self._session.call(_queries.NOTIFICATIONS, request)
            dated = self._dated(dig(page, list, "items"))
            posts += [each for each in dated if each[0] >= since]
            request["cursor"] = dig(page, str, "pageInfo", "next")
            if not request["cursor"] or (dated and dated[-1][0] < since):
                break
        else:
            if not any(dig(post, str, "id") in self._seen for _, post in posts):
                self.runtime.logger.warning("skipped notifications beyond page %d", _MAX_PAGES)
        posts.reverse()  # Those of one block have the same time.
        return sorted(posts, key=lambda each: each[0])

    def _dated(self, notifications: list[object]) -> list[tuple[float, object]]:
        dated: list[tuple[float, object]] = []
        for post in (dig(each, dict, "post") for each in notifications):
            try:
                dated.append((written_at(post), post))
            except MalformedError as error:
                self.runtime.logger.info("skipped a notification: %s", error)
        return dated

    async def _take(self, post: object) -> None:
        if dig(post, str, "id") in self._seen or dig(post, bool, "isDeleted"):
            return
        try:
            incoming = read_post(post, self.account)
        except MalformedError as error:
            self.runtime.logger.warning("skipped a malformed post: %s", error)
            return
        if incoming.user != self.account:
            await self.accept(incoming)

    async def _confirm(self) -> None:
        """Warn of our posts that have failed. Checked here, since a retried `send` posts again."""
        for hash_, (room, sent_at) in list(self._unconfirmed.items()):
            if time.monotonic() - sent_at > _INDEXING_SECONDS:
                self.runtime.logger.warning("a post in room %r was not confirmed: %s", room, hash_)
            else:
                match await self._session.call(_queries.STATUS, {"txHash": hash_}):
                    case {"__typename": "FailedTransactionStatus", "reason": reason}:
                        self.runtime.logger.warning("a post in room %r failed: %r", room, reason)
                    case {"__typename": "PendingTransactionStatus" | "NotIndexedYetStatus"}:
                        continue
            del self._unconfirmed[hash_]

    def normalize_id(self, id: str) -> str:
        return normalize(id)

    def is_id(self, entry: str, *, group: bool) -> bool:
        return is_address(entry) or (group and entry.isdecimal())

    async def send(self, outgoing: Outgoing) -> None:
        await self._comment(outgoing, text_metadata(outgoing.id, outgoing.text))

    async def upload(self, outgoing: Outgoing, file: Attachment) -> None:
        if file.media_type not in PICTURE_TYPES:
            raise UndeliverableError("only a GIF, JPEG, PNG or WebP picture can be posted")
        uri = await self._grove.store(file.data, file.media_type)
        await self._comment(outgoing, picture_metadata(outgoing.id, uri, file.media_type))

    async def _comment(self, outgoing: Outgoing, metadata: bytes) -> None:
        request = {
            "contentUri": await self._grove.store(metadata, "application/json"),
            "commentOn": {"post": outgoing.context.get("post", outgoing.room)},
        }
        result = await self._session.call(_queries.POST, request, key=outgoing.id)
        if not (hash_ := dig(result, str, "hash")):
            raise UndeliverableError(
                f"Lens did not take the post: {dig(result, str, 'reason')}",
                remedy=_REMEDIES.get(dig(result, str, "__typename"), ""),
            )
        self._unconfirmed[hash_] = outgoing.room, time.monotonic()

    async def download(self, file: RemoteFile) -> bytes:
        return await self.fetch(self._grove.url(file.ref))
