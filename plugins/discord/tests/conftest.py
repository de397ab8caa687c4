"""Discord's REST API and gateway on loopback, keeping the published rules."""

import asyncio
import json
import re
import socket
import threading
import time
from contextlib import ExitStack, suppress
from itertools import count
from types import SimpleNamespace

import pytest
from hikari.impl import EntityFactoryImpl
from websockets.exceptions import ConnectionClosed

from eliza_core.testing import isolated_runtime, wait_until
from tests.support.chat_fixtures import model as model
from tests.support.http import Answer, Server, read_form
from tests.support.websocket import websocket_server

CONTENT_INTENT = 1 << 15
EMPTY_FIELDS = {
    "timestamp": "2026-01-01T00:00:00+00:00",
    "edited_timestamp": None,
    **dict.fromkeys(["tts", "pinned", "mention_everyone"], False),
    **dict.fromkeys(["type", "flags"], 0),
    **{name: [] for name in ("attachments", "embeds")},
}


def refusal(status, code, message):
    return Answer({"code": code, "message": message}, status)


class FakeDiscord:
    token = "NzAwMA.fake.token-0123456789abcdefghijk"
    bot, owner, stranger = "7000", "1001", "2002"
    server, channel, thread, role, other_role = "50", "51", "52", "53", "54"
    application = "7001"

    def __init__(self):
        self.sent = []  # The body of each message that was taken, with its `room`.
        self.commands = {}  # The application's commands, by name.
        self.receipts = {}  # The answer to each interaction, by its id.
        self.handshakes = []  # "identify" or "resume", for each connection.
        self.violations = []
        self.hidden = set()  # The rooms that the bot may not see.
        self.allows_content = self.allows_quotes = self.allows_files = self.allows_commands = True
        self.sessions_left = 1000
        self.lose_next_answer = False
        self.limit_next_send = None  # "channel", "global", or "bucket" for a last free request.
        self._history, self._events, self._quiet_until = [], [], {}
        self._session = self._socket = None
        self._intents, self._numbers, self._lock = 0, count(1), threading.RLock()
        self.rest = Server(self._answer)
        self.env = {
            "DISCORD_BOT_TOKEN": self.token,
            "DISCORD_API_ROOT": self.rest.url,
            "DISCORD_ALLOW_FROM": self.owner,
        }

    def __enter__(self):
        self._servers = ExitStack()
        self._url = self._servers.enter_context(websocket_server(self._connection))
        self._servers.enter_context(self.rest)
        return self

    def __exit__(self, *_):
        self._servers.close()
        assert self.violations == []
        for message in self._history:
            EntityFactoryImpl(None).deserialize_message(message)

    # What a test does

    async def connected(self):
        await wait_until(lambda: self._socket)

    async def answers(self, number):
        await wait_until(lambda: len(self.sent) >= number)
        return [sent["content"] for sent in self.sent]

    def person(self, id_):
        user = {"id": id_, "username": f"user{id_}", "discriminator": "0", "avatar": None}
        return user | {"global_name": None, "bot": id_ == self.bot}

    def dm(self, user):
        return f"9{user}"

    def say(self, text, *, user=owner, room=None, age=0, **fields):
        with self._lock:
            milliseconds = int((time.time() - age - 1_420_070_400) * 1000)
            message = EMPTY_FIELDS | {
                "id": str((milliseconds << 22) + next(self._numbers)),
                "channel_id": room or self.dm(user),
                "author": self.person(user),
                "content": text,
                "mentions": [self.person(id_) for id_ in re.findall(r"<@!?(\d+)>", text)],
                "mention_roles": re.findall(r"<@&(\d+)>", text),
                **fields,
            }
            self._history.append(message)
            self.deliver(message)
            return message

    def use(self, name, arguments=None, *, user=owner, room=None):
        """Use a slash command that is registered, and return the interaction."""
        command, id_ = self.commands[name], str(next(self._numbers))
        data = {key: command[key] for key in ("id", "name", "type")}
        if arguments:
            data["options"] = [
                {"name": command["options"][0]["name"], "type": 3, "value": arguments}
            ]
        sender = {"user": self.person(user)}
        interaction = {"id": id_, "type": 2, "token": f"token-of-{id_}", "data": data}
        interaction |= {"application_id": self.application, "channel_id": room or self.dm(user)}
        interaction |= {"guild_id": self.server, "member": sender} if room else sender
        self.dispatch("INTERACTION_CREATE", interaction)
        return interaction

    def deliver(self, message):
        if message["channel_id"] in (self.channel, self.thread):
            message = message | {"guild_id": self.server}
            if not self._intents & CONTENT_INTENT and f"<@{self.bot}>" not in message["content"]:
                message["content"] = ""
        self.dispatch("MESSAGE_CREATE", message)

    def dispatch(self, name, data):
        with self._lock, suppress(ConnectionClosed):
            event = json.dumps({"op": 0, "t": name, "s": len(self._events) + 1, "d": data})
            self._events.append(event)
            if self._socket:
                self._socket.send(event)

    def drop_connection(self, *, end_session=False):
        with self._lock:
            self._socket.socket.shutdown(socket.SHUT_RDWR)
            self._socket = None
            if end_session:
                self._session = None

    def close(self, code):
        self._socket.close(code, "Closed.")

    # The gateway

    def _connection(self, client):
        self._require("v=10" in client.request.path, "the gateway's version")
        with suppress(ConnectionClosed):
            client.send(json.dumps({"op": 10, "d": {"heartbeat_interval": 41250}}))
            for frame in client:
                match json.loads(frame):
                    case {"op": 1}:
                        client.send(json.dumps({"op": 11}))
                    case {"op": 2 | 6, "d": data} if data["token"] != self.token:
                        client.close(4004, "Authentication failed.")
                    case {"op": 2, "d": data}:
                        self._identify(client, data["intents"])
                    case {"op": 6, "d": data}:
                        self._resume(client, data)
                    case other:
                        self.violations.append(other)
        with self._lock:
            if self._socket is client:
                self._socket = None

    def _identify(self, client, intents):
        self.handshakes.append("identify")
        self._require(intents & 1 << 9 and intents & 1 << 12, "the intents for messages")
        if intents & CONTENT_INTENT and not self.allows_content:
            client.close(4014, "Disallowed intent(s).")
            return
        with self._lock:
            self._session, self._events = f"session{next(self._numbers)}", []
            self._intents, self._socket = intents, client
            ready = {"v": 10, "user": self.person(self.bot), "guilds": []}
            ready |= {"session_id": self._session, "resume_gateway_url": f"{self._url}/resume"}
            self.dispatch("READY", ready)

    def _resume(self, client, data):
        self.handshakes.append("resume")
        self._require(client.request.path.startswith("/resume"), "the address for resuming")
        with self._lock:
            if data["session_id"] != self._session:
                client.send(json.dumps({"op": 9, "d": False}))
                return
            for event in self._events[data["seq"] :]:
                client.send(event)
            self._socket = client
            self.dispatch("RESUMED", {})

    # The REST API

    def _require(self, kept, rule):
        if not kept:
            self.violations.append(rule)

    def _answer(self, request):
        if request.path.startswith("/cdn/"):
            self._require("authorization" not in request.headers, "no token for the CDN")
            return Answer(b"the file's bytes")
        self._require(request.headers["user-agent"].startswith("DiscordBot ("), "the user agent")
        if request.headers.get("authorization") != f"Bot {self.token}":
            return refusal(401, 0, "401: Unauthorized")
        match request.method, *request.path.split("/")[1:]:
            case "GET", "users", "@me":
                return Answer(self.person(self.bot))
            case "GET", "gateway", "bot":
                limit = {"remaining": self.sessions_left, "reset_after": 3_600_000}
                return Answer({"url": self._url, "shards": 1, "session_start_limit": limit})
            case "GET", "oauth2", "applications", "@me":
                return Answer({"id": self.application})
            case _, "applications", self.application, "commands", *_ if not self.allows_commands:
                return refusal(403, 50001, "Missing Access")
            case "GET", "applications", self.application, "commands":
                return Answer(list(self.commands.values()))
            case "POST", "applications", self.application, "commands":
                return self._register(request.json)
            case "DELETE", "applications", self.application, "commands", id_:
                self.commands = {name: c for name, c in self.commands.items() if c["id"] != id_}
                return Answer(status=204)
            case "POST", "interactions", id_, token, "callback":
                self._require(token == f"token-of-{id_}", "an interaction's token")
                if id_ in self.receipts:
                    return refusal(400, 40060, "Interaction has already been acknowledged.")
                self.receipts[id_] = request.json
                return Answer(status=204)
            case "GET", "guilds", self.server, "roles":
                ours = {"id": self.role, "name": "Eliza", "tags": {"bot_id": self.bot}}
                return Answer([{"id": self.other_role, "name": "Staff"}, ours])
            case _, "channels", room, *_ if room in self.hidden:
                return refusal(403, 50001, "Missing Access")
            case "GET", "channels", room:
                return Answer({"id": room, **self._channel(room)})
            case "GET", "channels", room, "messages":
                after, limit = int(request.query["after"]), int(request.query["limit"])
                self._require(limit <= 100, "the size of a page")
                found = [m for m in self._history if m["channel_id"] == room]
                return Answer([m for m in found if int(m["id"]) > after][:limit][::-1])
            case "POST", "channels", room, "typing":
                return Answer(status=204)
            case "POST", "channels", room, "messages":
                with self._lock:
                    return self._limited(room, self._message(request))
        self.violations.append(request.target)
        return refusal(404, 0, "404: Not Found")

    def _register(self, command):
        for part in (command, *command["options"]):
            self._require(re.fullmatch(r"[a-z0-9_-]{1,32}", part["name"]), "a command's name")
            self._require(0 < len(part["description"]) <= 100, "a command's description")
        self.commands[command["name"]] = command | {"id": str(next(self._numbers))}
        self._require(len(self.commands) <= 100, "the number of commands")
        return Answer(self.commands[command["name"]], 201)

    def _message(self, request):
        if not request.headers["content-type"].startswith("multipart/"):
            return request.json
        form = read_form(request)
        body = json.loads(form["payload_json"])
        [attachment] = body["attachments"]
        _, data, _ = form[f"files[{attachment['id']}]"]
        return body | {"file": (attachment["filename"], data)}

    def _channel(self, room):
        return {
            self.channel: {"type": 0, "guild_id": self.server, "parent_id": "49"},
            self.thread: {"type": 11, "guild_id": self.server, "parent_id": self.channel},
        }.get(room, {"type": 1})

    def _limited(self, room, body):
        now, wait = time.monotonic(), 0.3
        self._require(all(now >= self._quiet_until.get(key, 0) for key in (room, "*")), "the wait")
        limit, self.limit_next_send = self.limit_next_send, None
        if limit is None:
            return self._create(room, body)
        self._quiet_until["*" if limit == "global" else room] = now + wait
        if limit == "bucket":
            answer = self._create(room, body)
            answer.headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset-After": wait}
            return answer
        said = {"message": "Rate limited.", "retry_after": wait, "global": limit == "global"}
        return Answer(said, 429, {"Retry-After": 1})

    def _create(self, room, body):
        self._require(body["content"].strip() or "file" in body, "a message that is not empty")
        self._require(len(body["content"]) <= 2000, "the length of a message")
        if "file" in body and not self.allows_files:
            return refusal(403, 50013, "Missing Permissions")
        if "file" in body and len(body["file"][1]) > 10 * 2**20:
            return refusal(413, 40005, "Request entity too large")
        self._require(len(body.get("nonce", "")) <= 25, "the length of a nonce")
        if "message_reference" in body and not self.allows_quotes:
            return refusal(400, 160002, "Cannot reply without permission to read message history")
        if body.get("enforce_nonce"):
            for message in self._history:
                if message.get("nonce") == body["nonce"]:
                    return Answer(message)
        message = self.say(body["content"], user=self.bot, room=room, nonce=body.get("nonce"))
        self.sent.append(body | {"room": room})
        lost, self.lose_next_answer = self.lose_next_answer, False
        return Answer(chunks=[], drop=True) if lost else Answer(message)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def quick_reconnects(monkeypatch):
    """Skip hikari's pauses: before it reopens a young connection, and for TLS after a close."""
    hurried = vars(asyncio) | {"sleep": lambda wait: asyncio.sleep(0 if wait == 0.25 else wait)}
    monkeypatch.setattr("hikari.impl.shard.asyncio", SimpleNamespace(**hurried))
    monkeypatch.setattr("hikari.impl.shard._BACKOFF_WINDOW", 0)


@pytest.fixture
def discord():
    with FakeDiscord() as fake:
        yield fake


@pytest.fixture
def serve(discord, model, tmp_path):
    """`serve(*plugins, env=...)` is an agent that the fake's token has switched on."""

    def build(*plugins, env=None, **options):
        env = discord.env | (env or {})
        return isolated_runtime(
            *plugins, model, env=env, listen=True, state_dir=tmp_path, **options
        )

    return build
