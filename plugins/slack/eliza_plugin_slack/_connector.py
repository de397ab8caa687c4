"""Slack's side of the conversation."""

import asyncio
import json
import re
from typing import Any

from attrs import evolve

from eliza_core import Attachment, PermanentError, Runtime
from eliza_core.connectors import (
    Connector,
    Incoming,
    Outgoing,
    RemoteFile,
    RetryLaterError,
    UndeliverableError,
    dig,
    read_url,
    utf16_length,
)

from ._api import Api, BlocksError, ScopeError
from ._escaping import escape, mentions, unescape
from ._events import SkippedError, address, read_command, read_event
from ._names import Names
from ._settings import APP_TOKEN, BOT_TOKEN, FILES_ROOT
from ._threads import Threads

_UPLOAD_SECONDS = 60
_WANTED_SCOPES = {
    "im:history": "hear direct messages",
    "files:read": "read attachments",
    "files:write": "send files",
    "users:read": "learn people's names",
}


class Slack(Connector):
    service_type = "slack"
    max_length = 4000
    max_upload_bytes = 10**9
    room_interval = 1.0
    id_help = "Write to the bot to learn your member id; a channel's id ends its link."
    slow_imports = (f"{__package__}._socket", f"{__package__}._rich_text")

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._bot = Api(runtime, BOT_TOKEN)
        self._app = Api(runtime, APP_TOKEN)
        # The slash ends the host, so that no other can begin with it.
        self._files_root = read_url(runtime, FILES_ROOT) + "/"
        self._names = Names(runtime, self._bot)
        self._threads = Threads(runtime, self._bot)

    async def login(self) -> str:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            raise PermanentError(
                "Slack's SDK needs asyncio", remedy="Run the agent on asyncio, not on trio."
            ) from None
        me = await self._bot.require("auth.test")
        if not me.body.get("bot_id"):
            # With a person's token, the agent would write in that person's name.
            raise PermanentError(f"{BOT_TOKEN.key} is not a bot's token", remedy=self._bot.remedy)
        if me.scopes is not None:
            self._check_scopes(me.scopes)
        self.runtime.logger.info("logged in to %s as @%s", me.body.get("team"), me.body.get("user"))
        return str(me.body["user_id"])

    def _check_scopes(self, granted: set[str]) -> None:
        if "chat:write" not in granted:
            raise PermanentError("the bot may not write", remedy=self._bot.lacks("chat:write"))
        for scope, use in _WANTED_SCOPES.items():
            if scope not in granted:
                self.runtime.set_warning(scope, f"the bot cannot {use}. {self._bot.lacks(scope)}")

    async def receive(self) -> None:
        from ._socket import Socket

        # The socket needs only the app's token, and would stay open and silent without the bot's.
        await self._bot.require("auth.test")
        await Socket(self._app, self.runtime.logger, self._take).listen()

    async def _take(self, payload: Any) -> None:
        try:
            match payload:
                case {"event": {"type": "tokens_revoked" | "app_uninstalled"}}:
                    await self._bot.require("auth.test")  # It may be about another token.
                case {"event": dict(event)}:
                    await self._hear(read_event(event, self.account))
                case {"command": _}:
                    await self._hear(read_command(payload))
                case _:
                    self.runtime.logger.info("ignored an envelope that holds no event")
        except SkippedError as reason:
            stamp = dig(payload, str, "event", "ts")
            self.runtime.logger.info("ignored event %r: %s", stamp, reason)

    async def _hear(self, incoming: Incoming) -> None:
        is_asked = self.would_hear(incoming) and (incoming.mentioned or not incoming.is_group)
        quote = await self._threads.quote_for(incoming) if is_asked else ""
        forwarded = incoming.forwarded
        everything = f"{incoming.text} {quote} {forwarded or ''}"
        names = await self._names.of([incoming.user, *mentions(everything)])
        readable = evolve(
            incoming,
            user_name=names.get(incoming.user, ""),
            text=unescape(incoming.text, names),
            quote=unescape(quote, names),
            forwarded=forwarded and unescape(forwarded, names),
            preview=unescape(incoming.preview, names),
        )
        await self.accept(readable)

    def compose(self, text: str) -> list[tuple[str, Any]]:
        from ._rich_text import render

        return render(text.encode(errors="replace").decode(), self.split)

    async def send(self, outgoing: Outgoing) -> None:
        parameters = address(outgoing.room) | {
            "text": escape(outgoing.text),  # Shown in notifications.
            "mrkdwn": "false",
            "parse": "none",
            # For a preview, Slack would fetch any address that a model was talked into writing.
            "unfurl_links": "false",
            "unfurl_media": "false",
        }
        blocks = {"blocks": json.dumps(outgoing.markup)} if outgoing.markup else {}
        try:
            await self._bot.call("chat.postMessage", **parameters, **blocks)
        except BlocksError as error:
            from ._rich_text import with_addresses

            self.runtime.logger.warning("sending as plain text, because %s", error)
            for part in self.split(with_addresses(outgoing.markup) or outgoing.text):
                await self._bot.call("chat.postMessage", **parameters | {"text": escape(part)})

    async def upload(self, outgoing: Outgoing, file: Attachment) -> None:
        name = file.name
        try:
            slot = await self._bot.call(
                "files.getUploadURLExternal", filename=name, length=str(len(file.data))
            )
        except ScopeError as error:  # Text still goes out, so this must not stop the connector.
            raise UndeliverableError(error.problem, remedy=error.remedy) from None
        await self._transfer(dig(slot.body, str, "upload_url"), file.data)
        files = [{"id": dig(slot.body, str, "file_id"), "title": name}]
        place = address(outgoing.room)
        place["channel_id"] = place.pop("channel")
        await self._bot.call("files.completeUploadExternal", files=json.dumps(files), **place)

    async def _transfer(self, url: str, data: bytes) -> None:
        if not url.startswith(self._files_root):
            raise UndeliverableError(
                f"Slack wants the file elsewhere than at {self._files_root}",
                remedy=f"Check {FILES_ROOT.key}.",
            )
        response = await self.runtime.http.post(url, content=data, timeout=_UPLOAD_SECONDS)
        if not response.is_success:
            is_retryable = response.is_server_error or response.status_code in (408, 429)
            kind = RetryLaterError if is_retryable else UndeliverableError
            raise kind(f"Slack answered the upload with HTTP {response.status_code}")

    async def download(self, file: RemoteFile) -> bytes:
        # For a file that is kept elsewhere, the event names whatever address its sender chose.
        if not file.ref.startswith(self._files_root):
            raise UndeliverableError(f"it is not kept at {self._files_root}")
        return await self.fetch(file.ref, headers=self._bot.headers)

    def measure(self, text: str) -> int:
        return utf16_length(escape(text))

    def normalize_id(self, id: str) -> str:
        return id.strip().upper().removeprefix("SLACK:")

    def is_id(self, entry: str, *, group: bool) -> bool:
        kinds = "UWCG" if group else "UW"
        return bool(re.fullmatch(rf"[{kinds}][A-Z0-9]+", self.normalize_id(entry)))

    def pacing_key(self, room: str) -> str:
        return address(room)["channel"]
