"""WhatsApp's side of the conversation."""

import time
from typing import Any

import anyio
from attrs import evolve

from eliza_core import Attachment, PermanentError, Runtime
from eliza_core.connectors import (
    Connector,
    Outgoing,
    RemoteFile,
    UndeliverableError,
    convert_markdown,
    dig,
    read_field,
    utf16_length,
)

from ._graph import Graph, PairLimitError, refusal
from ._ids import address, bare_id, comparable_id, is_id
from ._messages import UnreadableError, read_message
from ._settings import (
    ACCESS_TOKEN,
    ALLOW_FROM,
    APP_SECRET,
    GUESTS,
    PHONE_NUMBER_ID,
    VERIFY_TOKEN,
    read,
)

_REMEMBERED_ROOMS = 2_000
_REMEMBERED_MESSAGES = 2_000
_UNKNOWN_QUOTE = "[An earlier message, whose text WhatsApp does not pass on]"
_MAX_PAIR_WAIT = 256
_PICTURES = ("image/jpeg", "image/png")
_GRACE_SECONDS = 600
"""How long before the first start a message may be written, and still count as new."""


def render(markdown: str) -> str:
    """Lists, quotes and inline code are the same in WhatsApp's markup."""
    return convert_markdown(markdown, bold="*", italic="_", strike="~", fence="```")


def _media_type(file: Attachment) -> str:
    """Return a type without parameters. Of all kinds of text, Meta takes only the plain one."""
    bare = file.media_type.partition(";")[0].strip().lower()
    is_text = bare.startswith("text/") or bare.endswith(("/json", "+json", "/xml", "+xml"))
    return "text/plain" if is_text else bare


def _has_code(error: object) -> bool:
    return isinstance(error, dict) and isinstance(error.get("code"), int)


class WhatsApp(Connector):
    service_type = "whatsapp"
    max_length = 4096
    max_upload_bytes = 100_000_000
    code_fence = "```"
    # Bursts to one user are allowed, so only the number's whole throughput is kept in advance.
    account_interval = 1 / 80
    id_help = "Your id is your number with its country code, like +1 202 555 0100."

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.account = read(runtime, PHONE_NUMBER_ID)
        self.app_secret, self.verify_token = (
            runtime.reveal(read(runtime, setting), reason="checking calls of the webhook").strip()
            for setting in (APP_SECRET, VERIFY_TOKEN)
        )
        self._graph = Graph(runtime)
        self._owners = set(map(comparable_id, runtime.get_setting(ALLOW_FROM)))
        self._guests = set(map(comparable_id, runtime.get_setting(GUESTS)))
        self._since = 0
        self._has_heard = False
        self._latest: dict[str, str] = {}
        self._texts: dict[tuple[str, str], str] = {}
        """The latest messages by room and id, since a reply names only the id of what it quotes."""
        self._pair_waits: dict[str, int] = {}

    async def login(self) -> str:
        fields = {"fields": "display_phone_number"}
        try:
            number = await self._graph.call("GET", self.account, params=fields)
        except UndeliverableError as error:
            raise PermanentError(
                error.problem,
                remedy=f"Set {PHONE_NUMBER_ID.key} to the Phone number ID under API Setup, and "
                f"check that {ACCESS_TOKEN.key} is for that number's account.",
            ) from error
        # Meta repeats failed deliveries for days, those meant for an earlier program included.
        if (since := await self.load_state("since")) is None:
            since = str(int(time.time()) - _GRACE_SECONDS)
            await self.save_state("since", since)
        self._since = int(since)
        self.runtime.logger.info("logged in as %s", number.get("display_phone_number"))
        return self.account

    async def receive(self) -> None:
        await anyio.sleep_forever()

    async def take(self, batch: object) -> None:
        """Store the messages of one call of the webhook, and log its failed deliveries."""
        for entry in dig(batch, list, "entry"):
            for change in dig(entry, list, "changes"):
                field, value = dig(change, str, "field"), dig(change, dict, "value")
                number = dig(value, str, "metadata", "phone_number_id")
                if field != "messages":
                    self.runtime.logger.info("ignored an event of the field %r", field)
                elif number != self.account:
                    self.runtime.logger.info("ignored an event for another number, %r", number)
                    self._warn_of_number()
                else:
                    self._has_heard = True
                    self.runtime.set_warning(PHONE_NUMBER_ID.key, None)
                    for message in dig(value, list, "messages"):
                        await self._take_message(message, dig(value, list, "contacts"))
                    for status in dig(value, list, "statuses"):
                        self._note_status(status)

    def _warn_of_number(self) -> None:
        """Warn that the number's id may be wrong, unless an event has shown that it is right."""
        if not self._has_heard:
            problem = "Meta has sent events for another number, and none for this one."
            self.runtime.set_warning(PHONE_NUMBER_ID.key, f"{problem} Check {PHONE_NUMBER_ID.key}.")

    async def _take_message(self, message: object, contacts: list[Any]) -> None:
        # A guest's scoped id must not take the place of an owner's number.
        is_owner = comparable_id(dig(message, str, "from")) in self._owners
        listed = self._owners if is_owner else self._owners | self._guests
        try:
            incoming = read_message(message, contacts, since=self._since, listed=listed)
        except UnreadableError as reason:
            self.runtime.logger.info("ignored message %r: %s", dig(message, str, "id"), reason)
            return
        self._latest.pop(incoming.room, None)
        self._latest[incoming.room] = incoming.id
        if len(self._latest) > _REMEMBERED_ROOMS:
            del self._latest[next(iter(self._latest))]
        if incoming.context["quotes"]:
            quoted = incoming.room, dig(message, str, "context", "id")
            incoming = evolve(incoming, quote=self._texts.get(quoted) or _UNKNOWN_QUOTE)
        if self.would_hear(incoming):
            self._remember(incoming.room, incoming.id, incoming.forwarded or incoming.text)
        await self.accept(incoming)

    def _remember(self, room: str, id_: str, text: str) -> None:
        self._texts[room, id_] = text[: self.max_length]
        if len(self._texts) > _REMEMBERED_MESSAGES:
            del self._texts[next(iter(self._texts))]

    def _note_status(self, status: object) -> None:
        if dig(status, str, "status") != "failed":
            return
        errors = [each for each in dig(status, list, "errors") if _has_code(each)]
        why = " ".join(f"{error.problem} {error.remedy}".strip() for error in map(refusal, errors))
        user = dig(status, str, "recipient_id") or dig(status, str, "recipient_user_id")
        self.runtime.logger.warning("a message to %r was not delivered. %s", user, why)

    def normalize_id(self, id: str) -> str:
        return comparable_id(id)

    def is_id(self, entry: str, *, group: bool) -> bool:
        return is_id(bare_id(entry))

    def measure(self, text: str) -> int:
        # Meta does not say how it counts a character, so this is the stricter way.
        return utf16_length(text)

    def compose(self, text: str) -> list[tuple[str, Any]]:
        return super().compose(render(text))

    async def send(self, outgoing: Outgoing) -> None:
        await self._send(outgoing, "text", {"body": outgoing.text, "preview_url": False})

    async def upload(self, outgoing: Outgoing, file: Attachment) -> None:
        name, media_type = file.name, _media_type(file)
        form = {"messaging_product": "whatsapp", "type": media_type}
        files = {"file": (name, file.data, media_type)}
        stored = await self._graph.call("POST", self.account, "media", data=form, files=files)
        media = {"id": read_field(stored, "id", str)}
        if media_type in _PICTURES:
            await self._send(outgoing, "image", media)
        else:
            await self._send(outgoing, "document", media | {"filename": name})

    async def _send(self, outgoing: Outgoing, kind: str, content: dict[str, Any]) -> None:
        room, asked = outgoing.room, outgoing.context.get("id")
        message = {"recipient_type": "individual", **address(room), "type": kind, kind: content}
        is_overtaken = self._latest.get(room) != asked
        if asked and outgoing.part == 0 and (is_overtaken or outgoing.context["quotes"]):
            message["context"] = {"message_id": asked}
        wait = self._pair_waits.pop(room, 1)
        try:
            answer = await self._post(message)
        except PairLimitError as error:
            # Meta asks for waits of 1, 4, 16... seconds.
            error.wait, self._pair_waits[room] = wait, min(4 * wait, _MAX_PAIR_WAIT)
            raise
        for sent in dig(answer, list, "messages"):
            self._remember(room, dig(sent, str, "id"), outgoing.text or "[A file]")

    async def show_typing(self, room: str) -> None:
        if id_ := self._latest.get(room):
            await self._post(
                {"status": "read", "message_id": id_, "typing_indicator": {"type": "text"}}
            )

    async def _post(self, fields: dict[str, Any]) -> object:
        body = {"messaging_product": "whatsapp", **fields}
        return await self._graph.call("POST", self.account, "messages", json=body)

    async def download(self, file: RemoteFile) -> bytes:
        # Looked up only now, since a file's address lasts five minutes.
        media = await self._graph.call("GET", file.ref, params={"phone_number_id": self.account})
        url = dig(media, str, "url")
        if not self._graph.may_have_token(url):
            raise UndeliverableError("its address is not on one of Meta's hosts")
        return await self.fetch(url, headers=self._graph.authorization)
