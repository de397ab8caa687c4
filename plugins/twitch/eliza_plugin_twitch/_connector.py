"""Twitch's side of the conversation: EventSub in, Helix out."""

import re
from typing import Any

import anyio

from eliza_core import Runtime
from eliza_core.connectors import (
    Connector,
    Outgoing,
    RetryLaterError,
    UndeliverableError,
    convert_markdown,
    read_url,
    utf16_length,
)

from . import _settings
from ._helix import Helix
from ._messages import NotForUsError, defuse, mark_spaces, one_line, read_notification
from ._subscriptions import Subscriptions
from ._token import WHISPER_SCOPE, Token

_VALIDATE_SECONDS = 3600
_REVALIDATE_SECONDS = 60


class Twitch(Connector):
    service_type = "twitch"
    # Of Twitch's 500, the rest is for `defuse` and for the "@name " that it puts before a reply.
    max_length = 470
    id_help = "Mention the bot in chat to learn your numeric id; a whole channel is channel:ID."
    slow_imports = (f"{__package__}._eventsub",)

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.account_interval = runtime.get_setting(_settings.SEND_INTERVAL)
        self._url = read_url(runtime, _settings.EVENTSUB_URL)
        self._other_bots = set(map(_settings.login_name, runtime.get_setting(_settings.OTHER_BOTS)))
        self._token = Token(runtime)
        self._helix = Helix(runtime, self._token)
        self._subscriptions = Subscriptions(runtime, self._helix, _settings.channel_names(runtime))

    async def login(self) -> str:
        await self._token.validate()
        self.runtime.logger.info("logged in as %s", self._token.grant.login)
        return self._token.grant.user_id

    async def receive(self) -> None:
        from ._eventsub import Session

        # The hour starts anew with each connection, so each needs a check of its own.
        await self._token.validate()
        async with anyio.create_task_group() as group:
            session = await Session(self.runtime, group, self._take).open(self._url)
            await self._subscriptions.create(session, whispers=self._takes_whispers())
            await self._validate_hourly()

    def _takes_whispers(self) -> bool:
        if self.runtime.get_setting(_settings.DM_POLICY) == "disabled":
            return False
        if WHISPER_SCOPE not in self._token.grant.scopes:
            self.runtime.set_warning(
                "whispers",
                f"whispers are not heard: the token lacks {WHISPER_SCOPE}. Get one with that "
                f"scope, or set {_settings.DM_POLICY.key} to disabled.",
            )
            return False
        return True

    async def _validate_hourly(self) -> None:
        """Twitch demands this. A check that gets no answer must not cost the connection."""
        from httpx2 import TransportError

        pause = _VALIDATE_SECONDS
        while True:
            await anyio.sleep(pause)
            try:
                await self._token.validate()
                pause = _VALIDATE_SECONDS
            except (RetryLaterError, UndeliverableError, TransportError) as error:
                self.runtime.logger.warning("the token could not be validated: %r", error)
                pause = _REVALIDATE_SECONDS

    async def _take(self, kind: str, payload: Any) -> None:
        match kind, payload:
            case "notification", _:
                await self._hear(payload)
            case "revocation", {"subscription": {"status": "authorization_revoked"}}:
                # Reconnecting validates the token, and so renews it or stops for good.
                raise RetryLaterError("Twitch revoked the authorization")
            case "revocation", {"subscription": {"status": str(status)} as subscription}:
                self._subscriptions.revoke(subscription, status)
            case _ if kind != "session_keepalive":
                self.runtime.logger.info("ignored an EventSub message of type %r", kind)

    async def _hear(self, payload: object) -> None:
        try:
            incoming = read_notification(payload, self._token.grant, self._other_bots)
        except ValueError as error:
            self.runtime.logger.warning("skipped a malformed notification: %s", error)
        except NotForUsError as reason:
            self.runtime.logger.info("ignored a message: %s", reason)
        else:
            await self.accept(incoming)

    def is_id(self, entry: str, *, group: bool) -> bool:
        # Twitch hands old names out again, so none is matched.
        return bool(re.fullmatch(r"(channel:)?[0-9]+" if group else r"[0-9]+", entry))

    def measure(self, text: str) -> int:
        return utf16_length(text)

    def compose(self, text: str) -> list[tuple[str, Any]]:
        return super().compose(convert_markdown(mark_spaces(text)))

    def split(self, text: str) -> list[str]:
        parts = map(str.strip, super().split(one_line(text)))
        return [defuse(part) for part in parts if part]

    async def send(self, outgoing: Outgoing) -> None:
        match outgoing.room.split(":"):
            case ["channel", channel]:
                asked = outgoing.context.get("reply_to") if outgoing.part == 0 else None
                await self._helix.chat(channel, outgoing.text, reply_to=asked)
            case ["whisper", user]:
                await self._helix.whisper(user, outgoing.text)
            case _:
                raise UndeliverableError(
                    "that is no room on Twitch", remedy="Write it as channel:ID or whisper:ID."
                )
