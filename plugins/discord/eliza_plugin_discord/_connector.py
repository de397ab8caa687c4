"""Discord's side of the conversation."""

import json
import mimetypes
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import quote

import anyio

from eliza_core import Attachment, ElizaError, Runtime
from eliza_core.connectors import (
    Connector,
    Incoming,
    MalformedError,
    Outgoing,
    RetryLaterError,
    UndeliverableError,
    fence_tables,
    read_field,
    utf16_length,
)

from ._api import Api, QuoteError
from ._commands import SlashCommands
from ._event import UNREACHABLE, Event
from ._gateway import listen
from ._lookups import Lookups
from ._messages import (
    Json,
    command_name,
    id_of,
    is_id,
    read_command,
    read_message,
    reason_to_ignore,
)
from ._settings import MESSAGE_CONTENT

_MAX_KNOWN_ROOMS = 100
_NONCE_LENGTH = 25
_SUPPRESS_EMBEDS = 1 << 2
_ONLY_FOR_THE_SENDER = 1 << 6
_ANSWER_WITH_MESSAGE = 4


class Discord(Connector):
    service_type = "discord"
    max_length = 2000
    max_upload_bytes = 10 * 2**20
    code_fence = "```{language}\n"
    # Half of the 50 requests a second that a bot has. The limit for a channel is in each answer.
    account_interval = 1 / 25

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._api = Api(runtime)
        self._lookups = Lookups(runtime, self._api)
        self._commands = SlashCommands(self, self._api)
        self._known: dict[str, int] = {}
        """The last message taken in each room with an allowed sender, the quietest first."""

    async def login(self) -> str:
        me = await self._api.call("GET", "/users/@me")
        self.runtime.logger.info("logged in as %s", read_field(me, "username", str))
        return id_of(me)

    async def receive(self) -> None:
        gateway = await self._api.call("GET", "/gateway/bot")
        limit = read_field(gateway, "session_start_limit", dict)
        # Discord resets the token of a bot that goes over this limit.
        if read_field(limit, "remaining", int) < 1:
            raise RetryLaterError(
                "the bot has used up today's gateway sessions",
                remedy="Look for a program that keeps restarting with this token.",
                wait=read_field(limit, "reset_after", int) / 1000,
            )
        self._known = json.loads(await self.load_state("rooms") or "{}")
        async with anyio.create_task_group() as group:
            group.start_soon(self._commands.keep_current)
            await listen(
                read_field(gateway, "url", str),
                self.runtime.reveal(self._api.token, reason="identifying to Discord's gateway"),
                content=self.runtime.get_setting(MESSAGE_CONTENT),
                handle=self._handle,
            )
            group.cancel_scope.cancel()

    async def _handle(self, event: Event) -> None:
        trouble = "Discord's gateway cannot be reached; still trying."
        self.runtime.set_warning("gateway", trouble if event.name == UNREACHABLE else None)
        match event.name:
            case "READY":
                await self._catch_up()
            case "MESSAGE_CREATE":
                await self._take(event.data)
            case "INTERACTION_CREATE":
                await self._take_command(event.data)
            case "GUILD_CREATE" | "GUILD_ROLE_CREATE" | "GUILD_ROLE_UPDATE":
                self._lookups.forget_roles()

    async def _catch_up(self) -> None:
        """Fetch what a new session does not replay. Live events wait, to keep the order."""
        for room, last in list(self._known.items()):
            try:
                async for message in self._lookups.messages_after(room, last):
                    await self._take(message, fetched=True)
            except (UndeliverableError, MalformedError) as error:
                self.runtime.logger.info("cannot catch up in room %s: %s", room, error)
                self._known.pop(room, None)
                await self._save_known()

    async def _take(self, message: Any, *, fetched: bool = False) -> None:
        try:
            id_, room = id_of(message), id_of(message, "channel_id")
            heard = False
            if reason := reason_to_ignore(message):
                self.runtime.logger.info("ignored message %s in room %s: %s", id_, room, reason)
            else:
                incoming = await self._read(message, room, fetched=fetched)
                await self.accept(incoming)
                heard = self.would_hear(incoming)
        except MalformedError as error:
            self.runtime.logger.warning("skipped a malformed message: %s", error)
            return
        except UndeliverableError as error:
            self.runtime.logger.info("ignored a message in a room that is out of reach: %s", error)
            return
        if heard or room in self._known:
            self._known[room] = max(self._known.pop(room, 0), int(id_))
            await self._save_known()

    async def _read(self, message: Json, room: str, *, fetched: bool) -> Incoming:
        # Only on the gateway does the lack of a server's id mean that it is a DM.
        places = await self._lookups.places(room) if fetched or "guild_id" in message else []
        roles = {}
        if places and message.get("mention_roles"):
            roles = await self._lookups.own_roles(places[-1], self.account)
        return read_message(message, bot=self.account, roles=roles, places=places)

    async def _take_command(self, interaction: Any) -> None:
        name = command_name(interaction)
        if name not in (command.name.lower() for command in self.runtime.commands):
            self.runtime.logger.info("ignored an interaction that is no command of the agent's")
            return
        try:
            room, token = id_of(interaction, "channel_id"), read_field(interaction, "token", str)
            places = await self._lookups.places(room) if "guild_id" in interaction else []
            incoming = read_command(interaction, places)
        except (MalformedError, UndeliverableError) as error:
            self.runtime.logger.warning("skipped a use of /%s: %s", name, error)
            return
        await self.accept(incoming)
        receipt = f"Got /{name}." if self.would_hear(incoming) else "I may not answer you here."
        await self._acknowledge(incoming.id, token, receipt)

    async def _acknowledge(self, id_: str, token: str, receipt: str) -> None:
        """Discord waits three seconds for this. The reply follows as any other does."""
        from httpx2 import HTTPError

        path = f"/interactions/{id_}/{quote(token, safe='')}/callback"
        data = {"content": receipt, "flags": _ONLY_FOR_THE_SENDER}
        try:
            await self._api.call("POST", path, {"type": _ANSWER_WITH_MESSAGE, "data": data})
        except (ElizaError, HTTPError, OSError) as error:
            # The error's text has the path, and with it the token.
            self.runtime.logger.info("could not acknowledge %s: %s", id_, type(error).__name__)

    async def _save_known(self) -> None:
        self._known = dict(list(self._known.items())[-_MAX_KNOWN_ROOMS:])
        await self.save_state("rooms", json.dumps(self._known))

    def compose(self, text: str) -> list[tuple[str, Any]]:
        return super().compose(fence_tables(text))

    async def send(self, outgoing: Outgoing) -> None:
        await self._create(outgoing, partial(self._api.call, "POST"))

    async def upload(self, outgoing: Outgoing, file: Attachment) -> None:
        name = file.name
        if "." not in name:  # Discord knows a picture by its extension.
            name += mimetypes.guess_extension(file.media_type) or ""
        await self._create(outgoing, partial(self._api.upload, name, file.data))

    async def _create(
        self, outgoing: Outgoing, post: Callable[[str, Json], Awaitable[object]]
    ) -> None:
        if not is_id(outgoing.room):
            raise UndeliverableError(
                "the room is not a channel's id", remedy="Use Copy Channel ID in Discord."
            )
        path = f"/channels/{outgoing.room}/messages"
        body: Json = {
            "content": outgoing.text,
            "allowed_mentions": {"parse": [], "replied_user": False},
            "flags": _SUPPRESS_EMBEDS,
            "nonce": outgoing.id[:_NONCE_LENGTH],
            "enforce_nonce": True,
        }
        reply = {}
        if outgoing.part == 0 and (asked := outgoing.context.get("reply_to")):
            reply["message_reference"] = {"message_id": asked, "fail_if_not_exists": False}
        try:
            await post(path, body | reply)
        except QuoteError:
            await post(path, body)

    async def show_typing(self, room: str) -> None:
        await self._api.call("POST", f"/channels/{room}/typing")

    def measure(self, text: str) -> int:
        # Discord does not say which characters it counts, and this is never too few.
        return utf16_length(text)

    def is_id(self, entry: str, *, group: bool) -> bool:
        return is_id(self.normalize_id(entry))

    def normalize_id(self, id: str) -> str:
        """Drop a prefix such as `discord:` or `user:`, or the brackets of a pasted mention."""
        return re.sub(r"(?i)^(discord:|user:|channel:|<[@#]!?)|>$", "", id.strip())
