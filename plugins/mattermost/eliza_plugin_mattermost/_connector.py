"""Mattermost's side of the conversation."""

import re
from collections import deque
from typing import Any
from urllib.parse import quote

from attrs import evolve

from eliza_core import Attachment, PermanentError, Runtime
from eliza_core.connectors import (
    Connector,
    Incoming,
    JsonApi,
    MalformedError,
    Outgoing,
    RemoteFile,
    UndeliverableError,
    dig,
    read_field,
    read_token,
)

from ._missed import History
from ._posts import Post, address, as_quote
from ._settings import BASE_URL, BOT_TOKEN, EXAMPLE_URL

_TOKEN_REMEDY = f"Set {BOT_TOKEN.key} anew. {BOT_TOKEN.description}"
_BROADCAST = re.compile(r"(?i)(?<![a-z0-9])@(?=(?:all|channel|here)(?![a-z0-9]))")


class Mattermost(Connector):
    service_type = "mattermost"
    max_length = 16_383
    max_upload_bytes = 100 * 2**20
    account_interval = 0.1
    code_fence = "```{language}\n"
    id_help = "Write to the bot to learn your id; a channel's is under View Info."
    slow_imports = (f"{__package__}._socket",)

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        token = read_token(runtime, BOT_TOKEN, remedy=_TOKEN_REMEDY)
        self._api = JsonApi(
            runtime,
            "Mattermost",
            BASE_URL,
            prefix="api/v4",
            headers={"Authorization": f"Bearer {token}"},
            token_remedy=_TOKEN_REMEDY,
            example=EXAMPLE_URL,
        )
        self._username = ""
        self._known_threads: deque[str] = deque(maxlen=1000)

    async def login(self) -> str:
        me = await self._api.call("GET", "users/me")
        account, self._username = read_field(me, "id", str), read_field(me, "username", str)
        if not dig(me, bool, "is_bot"):
            # With a person's token, the agent would answer that person's private messages.
            raise PermanentError(f"{BOT_TOKEN.key} is not a bot's token", remedy=_TOKEN_REMEDY)
        return account

    async def receive(self) -> None:
        from ._socket import open_socket

        await self.login()  # A socket opens for a wrong token too.
        history = History(self.runtime, self._api)
        if not (cursor := int(await self.load_state("cursor") or 0)):
            cursor = await history.end()
            await self.save_state("cursor", str(cursor))
        async with open_socket(self.runtime, self._api) as socket:
            self.runtime.logger.info("connected as @%s", self._username)
            missed = deque(await history.posts_from(cursor))
            while True:
                post = missed.popleft() if missed else await socket.next_post()
                await self._hear(post)
                if post.created > cursor:
                    cursor = post.created
                    await self.save_state("cursor", str(cursor))

    async def _hear(self, post: Post) -> None:
        if reason := post.reason_to_ignore(self.account):
            self.runtime.logger.info("ignored post %r: %s", post.fields.get("id"), reason)
            return
        try:
            incoming = post.read(self._username)
        except MalformedError as error:
            self.runtime.logger.warning("skipped a malformed post: %s", error)
            return
        if post.root and self.would_hear(evolve(incoming, mentioned=True)):
            incoming = await self._with_root(incoming, post.root)
        await self.accept(incoming)
        if self.would_hear(incoming) and incoming.room not in self._known_threads:
            self._known_threads.append(incoming.room)

    async def _with_root(self, incoming: Incoming, root_id: str) -> Incoming:
        """Add what the thread's first post tells. Its words are quoted once."""
        try:
            root = await self._api.call("GET", f"posts/{quote(root_id, safe='', errors='replace')}")
        except UndeliverableError as error:
            self.runtime.logger.info("could not read the start of a thread: %s", error)
            return incoming
        return evolve(
            incoming,
            mentioned=incoming.mentioned or dig(root, str, "user_id") == self.account,
            quote="" if incoming.room in self._known_threads else as_quote(root),
        )

    def compose(self, text: str) -> list[tuple[str, Any]]:
        return super().compose(_BROADCAST.sub("@\N{ZERO WIDTH SPACE}", text))

    async def send(self, outgoing: Outgoing) -> None:
        await self._create_post(outgoing, [])

    async def upload(self, outgoing: Outgoing, file: Attachment) -> None:
        answer = await self._api.request(
            "POST",
            "files",
            data={"channel_id": address(outgoing.room)[0]},
            files={"files": (file.name, file.data, file.media_type)},
        )
        if answer.status == 501:
            raise UndeliverableError(answer.problem(), remedy="Allow file sharing on the server.")
        stored = read_field(answer.result(), "file_infos", list)
        await self._create_post(outgoing, [read_field(info, "id", str) for info in stored])

    async def _create_post(self, outgoing: Outgoing, file_ids: list[str]) -> None:
        channel, root = address(outgoing.room)
        post = {
            "channel_id": channel,
            "root_id": root,
            "message": outgoing.text,
            "file_ids": file_ids,
            "pending_post_id": f"{self.account}:{outgoing.id}",
            # For a preview, the server would fetch any address that a model was talked into.
            "props": {"unsafe_links": "true"},
        }
        answer = await self._api.request("POST", "posts", json=post)
        if answer.status == 403:
            raise answer.error(remedy="Add the bot to the team and the channel, and let it post.")
        answer.result()

    async def download(self, file: RemoteFile) -> bytes:
        url = self._api.url(f"files/{quote(file.ref, safe='')}")
        return await self.fetch(url, headers=self._api.headers)

    async def show_typing(self, room: str) -> None:
        channel, root = address(room)
        place = {"channel_id": channel, "parent_id": root}
        await self._api.call("POST", "users/me/typing", json=place)

    def normalize_id(self, id: str) -> str:
        return id.strip().lower().removeprefix("mattermost:")

    def is_id(self, entry: str, *, group: bool) -> bool:
        return bool(re.fullmatch(r"[a-z0-9]{26}", self.normalize_id(entry)))
