"""Feishu's side of the conversation."""

import json
import re
from collections import deque
from typing import Any

from attrs import evolve

from eliza_core import Attachment, PermanentError, Runtime
from eliza_core.connectors import (
    Connector,
    Incoming,
    MalformedError,
    Outgoing,
    RemoteFile,
    UndeliverableError,
    convert_markdown,
    dig,
    read_field,
)

from ._api import Api, ContentError
from ._lookups import Lookups
from ._messages import FORWARD, Message, message_path
from ._missed import PrivateChats

_BOT_REMEDY = "Add the feature Bot to the app, publish a version, and restart."
_IMAGE_TYPES = {"image/gif", "image/jpeg", "image/png", "image/webp"}
_MAX_IMAGE_BYTES = 10_000_000
_MENTION_TAG = re.compile(r"(?i)<(?=at\b)")


class Feishu(Connector):
    service_type = "feishu"
    max_length = 4000  # Whatever the characters, that keeps a rich text under its 30 KB.
    max_upload_bytes = 30_000_000
    room_interval = 0.2
    account_interval = 0.06
    code_fence = "```{language}\n"
    id_help = "Write to the bot to learn your id (ou_...); a group's (oc_...) is in its settings."
    slow_imports = (f"{__package__}._socket",)

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._api = Api(runtime)
        self._lookups = Lookups(runtime, self._api)
        self._private_chats = PrivateChats(self, self._api)
        self._known_threads: deque[str] = deque(maxlen=1000)

    async def login(self) -> str:
        try:
            info = await self._api.call("GET", "bot/v3/info")
        except UndeliverableError as error:
            raise PermanentError(error.problem, remedy=error.remedy or _BOT_REMEDY) from None
        if not (bot := dig(info, str, "bot", "open_id")):
            raise PermanentError("the app has no bot", remedy=_BOT_REMEDY)
        return bot

    async def receive(self) -> None:
        from ._socket import open_socket

        async with open_socket(self.runtime, await self._api.socket_endpoint()) as socket:
            self.runtime.logger.info("connected as app %s", self._api.app_id)
            for message in await self._private_chats.missed():
                await self._hear(message, is_group=False)
            await socket.listen(self._take)

    async def _take(self, envelope: Any) -> None:
        kind, app = (dig(envelope, str, "header", name) for name in ("event_type", "app_id"))
        if (kind, app) != ("im.message.receive_v1", self._api.app_id):
            self.runtime.logger.info("ignored an event %r for the app %r", kind, app)
            return
        event = dig(envelope, dict, "event")
        try:
            message = Message.from_event(event)
        except MalformedError as error:
            self.runtime.logger.warning("skipped a malformed message: %s", error)
            return
        await self._hear(message, is_group=dig(event, str, "message", "chat_type") != "p2p")

    async def _hear(self, message: Message, *, is_group: bool) -> None:
        if not (message.is_from_person and message.sender):
            self.runtime.logger.info("ignored message %r: it is not from a person", message.id)
            return
        incoming = message.as_incoming(self.account, is_group=is_group)
        if self.would_hear(evolve(incoming, mentioned=True)):
            incoming = await self._complete(incoming, message)
        await self.accept(incoming)
        if self.would_hear(incoming):
            if message.thread and incoming.room not in self._known_threads:
                self._known_threads.append(incoming.room)
            if not is_group:
                await self._private_chats.note(message)

    async def _complete(self, incoming: Incoming, message: Message) -> Incoming:
        if message.parent and (quoted := await self._lookups.messages(message.parent)):
            # Each message of a thread has the first as its parent, which is quoted once.
            incoming = evolve(
                incoming,
                mentioned=incoming.mentioned or quoted[0].sender == self._api.app_id,
                quote="" if incoming.room in self._known_threads else _words(quoted),
            )
        if message.kind == FORWARD:
            words = _words(await self._lookups.messages(message.id))
            unreadable = "" if words else "forwarded messages"
            incoming = evolve(incoming, forwarded=words or None, unreadable=unreadable)
        files = await self._lookups.with_image_types(incoming.files)
        return evolve(incoming, files=files, user_name=await self._lookups.name(message.sender))

    def compose(self, text: str) -> list[tuple[str, Any]]:
        return super().compose(_without_mentions(text))

    async def send(self, outgoing: Outgoing) -> None:
        rich_text = {"zh_cn": {"content": [[{"tag": "md", "text": outgoing.text}]]}}
        try:
            await self._create_message(outgoing, "post", rich_text)
        except ContentError as error:
            self.runtime.logger.warning("sending as plain text, because %s", error)
            text = _without_mentions(convert_markdown(outgoing.text))
            await self._create_message(outgoing, "text", {"text": text})

    async def upload(self, outgoing: Outgoing, file: Attachment) -> None:
        if file.media_type in _IMAGE_TYPES and len(file.data) <= _MAX_IMAGE_BYTES:
            try:
                return await self._upload_as("image", outgoing, file, image_type="message")
            except ContentError as error:
                self.runtime.logger.info("sending a picture as a file, because %s", error)
        return await self._upload_as(
            "file", outgoing, file, file_type="stream", file_name=file.name
        )

    async def _upload_as(
        self, kind: str, outgoing: Outgoing, file: Attachment, **form: str
    ) -> None:
        part = {kind: (file.name, file.data, file.media_type)}
        stored = await self._api.call("POST", f"im/v1/{kind}s", data=form, files=part)
        key = read_field(dig(stored, dict, "data"), f"{kind}_key", str)
        await self._create_message(outgoing, kind, {f"{kind}_key": key})

    async def _create_message(self, outgoing: Outgoing, kind: str, content: object) -> None:
        chat, _, thread = outgoing.room.partition(":")
        message = {
            "msg_type": kind,
            "content": json.dumps(content, ensure_ascii=False),
            "uuid": f"{outgoing.id}-{kind}",
        }
        if thread:
            path = f"{message_path(thread)}/reply"
            await self._api.call("POST", path, json={**message, "reply_in_thread": True})
        else:
            query = {"receive_id_type": "open_id" if chat.startswith("ou_") else "chat_id"}
            body = {**message, "receive_id": chat}
            await self._api.call("POST", "im/v1/messages", params=query, json=body)

    async def download(self, file: RemoteFile) -> bytes:
        return await self.fetch(self._api.url(file.ref), headers=await self._api.token.headers())

    def normalize_id(self, id: str) -> str:
        return id.strip().removeprefix("feishu:")

    def is_id(self, entry: str, *, group: bool) -> bool:
        return self.normalize_id(entry).startswith(("ou_", "oc_") if group else "ou_")

    def pacing_key(self, room: str) -> str:
        return room.partition(":")[0]


def _without_mentions(text: str) -> str:
    return _MENTION_TAG.sub("<\N{ZERO WIDTH SPACE}", text)


def _words(messages: list[Message]) -> str:
    return "\n".join(message.as_quote() for message in messages if message.kind != FORWARD)
