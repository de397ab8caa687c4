"""Teams' side of the conversation."""

import json
from typing import Any

import anyio

from eliza_core import Attachment, Request, Runtime
from eliza_core.connectors import (
    Connector,
    JsonApi,
    Outgoing,
    RemoteFile,
    SigningKeys,
    UndeliverableError,
    dig,
    fence_tables,
    utf16_length,
)

from ._api import BotApi
from ._files import Offers, as_picture, on_sharepoint
from ._messages import chat_of, read_message
from ._settings import GUID, KEYS_URL, SERVICE_URL, TENANT_ID

_ISSUER = "https://api.botframework.com"
_BOT_PREFIX, _USER_PREFIX, _GROUP_PREFIX = "28:", "29:", "19:"


class Teams(Connector):
    service_type = "msteams"
    max_length = 20_000
    max_upload_bytes = 10_000_000
    code_fence = "```{language}\n"
    room_interval = 30 / 60
    account_interval = 1 / 50
    slow_imports = ("jwt",)
    id_help = "Your id is your Object ID in Microsoft Entra. Write to the agent to learn it."

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._api = BotApi(runtime)
        self._keys = SigningKeys(JsonApi(runtime, "the Bot Framework", KEYS_URL))
        self._offers = Offers(self)

    async def login(self) -> str:
        await self._api.token.headers()
        return self._api.app_id

    async def receive(self) -> None:
        await anyio.sleep_forever()

    async def verify(self, request: Request) -> bool:
        """Say whether Microsoft has signed for this bot, and for the address that is to reply."""
        claims = await self._keys.claims(request, issuers=[_ISSUER], audience=self._api.app_id)
        if not (signed := dig(claims, str, "serviceurl")):
            return False
        try:
            named = dig(json.loads(request.body), str, "serviceUrl")
        except (ValueError, RecursionError):
            return False
        return named.rstrip("/") == signed.rstrip("/")

    async def take(self, activity: object) -> None:
        """Store a message, or obey the answer to the offer of a file."""
        if reason := self._reason_to_ignore(activity):
            self.runtime.logger.warning("ignored an activity: %s", reason)
            return
        kind, room = dig(activity, str, "type"), dig(activity, str, "conversation", "id")
        if kind == "message" and not dig(activity, str, "from", "id").startswith(_BOT_PREFIX):
            incoming = read_message(activity)
            await self.save_state(f"service/{chat_of(room)}", dig(activity, str, "serviceUrl"))
            await self.accept(incoming)
        elif kind == "invoke" and dig(activity, str, "name") == "fileConsent/invoke":
            await self._settle_offer(room, dig(activity, dict, "value"))

    def _reason_to_ignore(self, activity: object) -> str:
        # On the bot's other channels, such as Web Chat, callers choose their own id.
        if (channel := dig(activity, str, "channelId")) != "msteams":
            return f"it is from {channel!r}, not from Teams"
        if not self._api.is_service(service := dig(activity, str, "serviceUrl")):
            return f"it wants its reply at {service!r}, which is not under {SERVICE_URL.key}"
        tenant = dig(activity, str, "channelData", "tenant", "id")
        tenant = tenant or dig(activity, str, "conversation", "tenantId")
        if tenant.lower() != self._api.tenant:
            return f"it is from the tenant {tenant!r}, not from {TENANT_ID.key}"
        return ""

    async def _settle_offer(self, room: str, answer: object) -> None:
        try:
            card = await self._offers.settle(room, answer)
        except UndeliverableError as error:
            self.runtime.logger.warning("an accepted file was not sent: %s", error.problem)
            await self.post(room, f"The file was not sent: {error.problem}.")
        else:
            if card:
                await self._post(room, type="message", attachments=[card])

    def normalize_id(self, id: str) -> str:
        return id.lower() if GUID.fullmatch(id) else id

    def is_id(self, entry: str, *, group: bool) -> bool:
        is_user = bool(GUID.fullmatch(entry)) or entry.startswith(_USER_PREFIX)
        return is_user or (group and entry.startswith(_GROUP_PREFIX))

    def pacing_key(self, room: str) -> str:
        return chat_of(room)

    def measure(self, text: str) -> int:
        return utf16_length(text)

    def compose(self, text: str) -> list[tuple[str, Any]]:
        return super().compose(fence_tables(text))

    async def send(self, outgoing: Outgoing) -> None:
        await self._post(outgoing.room, type="message", text=outgoing.text, textFormat="markdown")

    async def upload(self, outgoing: Outgoing, file: Attachment) -> None:
        if (attachment := as_picture(file)) is None:
            if outgoing.room.startswith(_GROUP_PREFIX):
                raise UndeliverableError("outside a private chat, a bot can send only pictures")
            attachment = await self._offers.make(outgoing.room, outgoing.id, file)
        await self._post(outgoing.room, type="message", attachments=[attachment])

    async def show_typing(self, room: str) -> None:
        # It counts against the rate limit, and a channel does not show it.
        if room == chat_of(room):
            await self._post(room, type="typing")

    async def _post(self, room: str, **activity: Any) -> None:
        service = await self.load_state(f"service/{chat_of(room)}") or ""
        sender = {"id": _BOT_PREFIX + self.account}
        await self._api.post(
            service, room, {**activity, "from": sender, "conversation": {"id": room}}
        )

    async def download(self, file: RemoteFile) -> bytes:
        if self._api.is_attachment(file.ref):
            return await self.fetch(file.ref, headers=await self._api.token.headers())
        return await self.fetch(on_sharepoint(file.ref))
