"""Matrix's side of the conversation."""

import re
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
import httpx2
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
    json_length,
    poll,
)

from ._api import Api, Json, ServerError
from ._content import content_of, file_content, media_type_of
from ._events import (
    MESSAGE_TYPES,
    THREAD_MARK,
    UnreadableError,
    as_quote,
    membership,
    read_message,
    replied_to,
)
from ._settings import ACCESS_TOKEN, ROOMS, USER_ID
from ._timeline import Timeline

_EMPTY_POLL_SECONDS = 1
_JOIN_SECONDS = 120
_MAX_KEPT_ROOMS = 1_000
_QUOTE_SECONDS = 5
_TYPING_MILLISECONDS = 8_000
_ENCRYPTED = (
    "This room is encrypted, and I cannot read encrypted messages. "
    "Please invite me to a room that has encryption switched off."
)


class Matrix(Connector):
    service_type = "matrix"
    max_length = 24_000  # The same text as HTML has to fit into the event too.
    max_upload_bytes = 50 * 2**20  # Synapse's default. `upload` asks for the real one.
    # A stranger's invitation is ignored, so nobody can learn their id by writing.
    id_help = "Your id is your whole Matrix address, like @ada:example.org."

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._api = Api(runtime)
        self._members: dict[str, dict[str, str]] = {}
        self._typing: set[str] = set()
        self._has_joined = False

    async def login(self) -> str:
        me = dig(await self._api.call("GET", "account", "whoami"), str, "user_id")
        expected = (self.runtime.get_setting(USER_ID) or me).strip()
        if expected != me:
            raise PermanentError(
                f"the access token belongs to {me}, not to {expected}",
                remedy=f"Correct {ACCESS_TOKEN.key} or {USER_ID.key}.",
            )
        self.runtime.logger.info("logged in as %s", me)
        return me

    async def receive(self) -> None:
        timeline = Timeline(self.runtime, self._api, self.account)
        await self._prepare(timeline)
        step = partial(self._sync, timeline)
        await poll(self, step, interval=_EMPTY_POLL_SECONDS, key="since", long_poll=True)

    async def _sync(self, timeline: Timeline, since: str | None) -> str:
        assert since is not None
        try:
            batch = await timeline.poll(since)
        except UndeliverableError:
            # If a request without the cursor succeeds, it is the cursor that was refused.
            batch = await timeline.glance()
            self.runtime.set_warning(
                "cursor", "the homeserver could not resume, so messages may have been missed."
            )
        else:
            for room, update in dig(batch, dict, "rooms", "join").items():
                await self._read_room(timeline, room, update, since)
        await self._answer_invitations(batch)
        return str(batch["next_batch"])

    async def _prepare(self, timeline: Timeline) -> None:
        """Join the rooms, and see to it that a cursor is stored."""
        since = await self.load_state("since")
        if since and self._has_joined:
            return
        # An invitation that was passed over before may be welcome under today's settings.
        batch = await timeline.glance()
        await self._answer_invitations(batch)
        for room in self.runtime.get_setting(ROOMS):
            if room not in dig(batch, dict, "rooms", "join"):
                await self._join(room)
        if not since:
            # Taken after the joins, so that a first start answers no history.
            batch = await timeline.glance(batch["next_batch"])
            await self._answer_invitations(batch)
            await self.save_state("since", dig(batch, str, "next_batch"))
        self._has_joined = True

    async def _answer_invitations(self, batch: Json) -> None:
        for room, invitation in dig(batch, dict, "rooms", "invite").items():
            for event in dig(invitation, list, "invite_state", "events"):
                if membership(event, self.account)[1] != "invite":
                    continue
                inviter = dig(event, str, "sender")
                is_group = not dig(event, bool, "content", "is_direct")
                if self.would_hear(Incoming(id="", room=room, user=inviter, is_group=is_group)):
                    await self._join(room)
                else:
                    self.runtime.logger.info(
                        "ignored the invitation to %r: %r would not be heard there", room, inviter
                    )

    async def _join(self, room: str) -> None:
        try:
            joined = await self._api.call(
                "POST", "join", room, body={}, extra_seconds=_JOIN_SECONDS
            )
        except (UndeliverableError, ServerError) as error:
            self.runtime.set_warning(
                f"join {room}", f"could not join {room}: {error.problem}. Invite the agent again."
            )
            return
        self.runtime.set_warning(f"join {room}", None)
        id_ = dig(joined, str, "room_id")
        with suppress(UndeliverableError):  # A room without encryption has no such state.
            await self._api.call("GET", "rooms", id_, "state", "m.room.encryption")
            await self._say_encrypted(id_)

    async def _read_room(self, timeline: Timeline, room: str, update: object, since: str) -> None:
        recent = dig(update, dict, "timeline")
        kinds = [dig(event, str, "type") for event in dig(recent, list, "events")]
        if recent.get("limited") or "m.room.member" in kinds:
            self._members.pop(room, None)
        try:
            for event in await timeline.news(room, recent, since):
                await self._take(room, event)
        except UndeliverableError as error:
            self.runtime.logger.warning("skipped the news of room %r: %s", room, error)

    async def _take(self, room: str, event: object) -> None:
        kind = dig(event, str, "type")
        if kind in ("m.room.encryption", "m.room.encrypted"):
            await self._say_encrypted(room)
        if kind not in MESSAGE_TYPES or dig(event, str, "sender") == self.account:
            return
        try:
            incoming = read_message(event, room, self.account, await self._members_of(room))
        except UnreadableError as reason:
            self.runtime.logger.info("ignored event %r: %s", dig(event, str, "event_id"), reason)
            return
        earlier = replied_to(event)
        if earlier and self.would_hear(evolve(incoming, mentioned=True)):
            original = await self._look_up(room, earlier)
            mentioned = incoming.mentioned or original.get("sender") == self.account
            incoming = evolve(incoming, mentioned=mentioned, quote=as_quote(original))
        await self.accept(incoming)

    async def _look_up(self, room: str, event_id: str) -> Json:
        """Return a quoted event, or an empty one: all rooms wait while it is asked for."""
        with (
            anyio.move_on_after(_QUOTE_SECONDS),
            suppress(UndeliverableError, RetryLaterError, httpx2.HTTPError),
        ):
            return await self._api.call("GET", "rooms", room, "event", event_id)
        return {}

    async def _members_of(self, room: str) -> dict[str, str]:
        """Return the names, by id, of those who are in the room or invited to it."""
        if room not in self._members:
            answer = await self._api.call("GET", "rooms", room, "members")
            if len(self._members) >= _MAX_KEPT_ROOMS:
                del self._members[next(iter(self._members))]
            self._members[room] = {
                dig(event, str, "state_key"): dig(event, str, "content", "displayname")
                for event in dig(answer, list, "chunk")
                if dig(event, str, "content", "membership") in ("join", "invite")
            }
        return self._members[room]

    async def _say_encrypted(self, room: str) -> None:
        self.runtime.set_warning(
            f"encrypted {room}",
            f"the room {room} is encrypted, so the agent cannot read it. "
            "Invite it to a room without encryption.",
        )
        if not await self.load_state(f"encrypted/{room}"):
            await self.post(room, _ENCRYPTED)
            await self.save_state(f"encrypted/{room}", "told")

    def is_id(self, entry: str, *, group: bool) -> bool:
        return bool(re.fullmatch(r"@\S+:\S+|!\S+" if group else r"@\S+:\S+", entry))

    def measure(self, text: str) -> int:
        return json_length(text)

    def compose(self, text: str) -> list[tuple[str, Any]]:
        from ._formatting import render  # The parser would slow every start.

        return render(self.split(text))

    async def send(self, outgoing: Outgoing) -> None:
        await self._send(outgoing, content_of(outgoing))

    async def upload(self, outgoing: Outgoing, file: Attachment) -> None:
        url = await self._api.upload(file.data, media_type_of(file))
        await self._send(outgoing, file_content(outgoing, file, url))

    async def _send(self, outgoing: Outgoing, content: Json) -> None:
        room = self.pacing_key(outgoing.room)
        if room in self._typing:
            self._typing.remove(room)
            with suppress(UndeliverableError, ServerError):
                await self._set_typing(room, {"typing": False})
        await self._api.call(
            "PUT", "rooms", room, "send", "m.room.message", outgoing.id, body=content
        )

    def pacing_key(self, room: str) -> str:
        return room.partition(THREAD_MARK)[0]

    async def show_typing(self, room: str) -> None:
        room = self.pacing_key(room)
        if len(self._typing) >= _MAX_KEPT_ROOMS:
            self._typing.pop()  # That indicator ends by itself.
        self._typing.add(room)
        await self._set_typing(room, {"typing": True, "timeout": _TYPING_MILLISECONDS})

    async def _set_typing(self, room: str, body: Json) -> None:
        await self._api.call("PUT", "rooms", room, "typing", self.account, body=body)

    async def download(self, file: RemoteFile) -> bytes:
        # Our own homeserver fetches it, whichever server the address names.
        url = self._api.url("v1", "media", "download", *file.ref.removeprefix("mxc://").split("/"))
        return await self.fetch(url, headers=self._api.headers, follow_redirects=True)
