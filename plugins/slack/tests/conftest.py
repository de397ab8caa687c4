"""A fake Slack on loopback, which grants what the README's manifest asks for."""

import json
import re
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from websockets.asyncio.server import serve as serve_websocket
from websockets.exceptions import ConnectionClosed

from eliza_core.testing import isolated_runtime
from tests.support.chat_fixtures import model as model
from tests.support.http import Answer, Server

README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
MANIFEST = json.loads(re.search(r"(?s)```json\n(.*?)```", README)[1])
NEEDS = {
    "chat.postMessage": "chat:write",
    "users.info": "users:read",
    "files.getUploadURLExternal": "files:write",
}


def refusal(code, **more):
    return Answer({"ok": False, "error": code, **more})


class FakeSlack:
    def __init__(self):
        self.bot_token, self.app_token = "xoxb-1-botsecret", "xapp-1-appsecret"
        self.scopes = set(MANIFEST["oauth_config"]["scopes"]["bot"])
        self.http, self.files = Server(self._api), Server(self._file)
        self.sent, self.sockets, self.violations = [], [], []
        self.pending, self.said = {}, {}
        self.shared, self._uploads = [], {}
        self.trouble = {}
        """Answers to give to a method before it works again."""
        self._numbers, self._tickets, self._quiet_until = count(1), set(), 0
        self.env = {
            "SLACK_BOT_TOKEN": self.bot_token,
            "SLACK_APP_TOKEN": self.app_token,
            "SLACK_API_ROOT": f"{self.http.url}/api",
            "SLACK_FILES_ROOT": self.files.url,
            "SLACK_ALLOW_FROM": "UADA",
        }

    @property
    def texts(self):
        return [message["text"] for message in self.sent]

    def calls(self, method):
        return sum(request.path == f"/api/{method}" for request in self.http.requests)

    def rate_limit(self):
        limit = Answer({"ok": False, "error": "ratelimited"}, 429, {"Retry-After": 1})
        self.trouble["chat.postMessage"] = [limit]

    async def say(self, text, *, user="UADA", channel="DADA", **more):
        """Deliver a message that is in Slack's format already, and return its `ts`."""
        ts = f"1700000000.{next(self._numbers):06}"
        kind = "im" if channel.startswith("D") else "channel"
        event = {"text": text, "user": user, "channel": channel, "ts": ts, **more}
        self.latest = {"type": "message", "channel_type": kind, **event}
        self.said[channel, ts] = self.latest
        await self.emit(self.latest)
        if kind != "im" and "<@UBOT>" in text:
            await self.emit({"type": "app_mention", **event})
        return ts

    async def use(self, command, text="", *, user="UADA", channel="DADA"):
        """Deliver a slash command, which the manifest has to declare."""
        assert "commands" in self.scopes
        assert command in [each["command"] for each in MANIFEST["features"]["slash_commands"]]
        payload = {"command": command, "text": text, "user_id": user, "channel_id": channel}
        await self._envelope("slash_commands", payload | {"trigger_id": f"1.{next(self._numbers)}"})

    async def emit(self, event):
        await self._envelope("events_api", {"type": "event_callback", "event": event})

    async def _envelope(self, kind, payload):
        id_ = f"envelope-{next(self._numbers)}"
        self.pending[id_] = {"type": kind, "envelope_id": id_, "payload": payload}
        await self.frame(self.pending[id_])

    async def frame(self, content):
        with suppress(ConnectionClosed):
            for socket in self.sockets[-1:]:
                await socket.send(content if isinstance(content, str) else json.dumps(content))

    def drop(self):
        for socket in self.sockets:
            socket.transport.abort()

    async def connection(self, socket):
        self._tickets.remove(socket.request.path)  # An address works once.
        self.sockets.append(socket)
        try:
            with suppress(ConnectionClosed):
                for frame in [{"type": "hello"}, *self.pending.values()]:
                    await socket.send(json.dumps(frame))
                async for frame in socket:
                    self.pending.pop(json.loads(frame)["envelope_id"], None)
        finally:
            self.sockets.remove(socket)

    def _file(self, request):
        if request.method == "POST":
            self._uploads[request.path.removeprefix("/upload/v1/")]["data"] = request.body
            return Answer(f"OK - {len(request.body)}")
        is_bot = request.headers.get("authorization") == f"Bearer {self.bot_token}"
        if is_bot and "files:read" in self.scopes:
            return Answer(b"milk and eggs")
        return Answer(status=302, headers={"Location": "/signin"})

    def _api(self, request):
        method = request.path.removeprefix("/api/")
        token = self.app_token if method == "apps.connections.open" else self.bot_token
        if request.headers.get("authorization") != f"Bearer {token}":
            return refusal("invalid_auth")
        if method in NEEDS and NEEDS[method] not in self.scopes:
            return refusal("missing_scope", needed=NEEDS[method])
        if self.trouble.get(method):
            answer = self.trouble[method].pop(0)
            self._quiet_until = time.monotonic() + answer.headers.get("Retry-After", 0)
            return answer
        result = self._result(method, dict(parse_qsl(request.body.decode())))
        return Answer({"ok": True, **result}, headers={"X-OAuth-Scopes": ",".join(self.scopes)})

    def _result(self, method, form):
        match method:
            case "auth.test":
                return {"user_id": "UBOT", "bot_id": "B1", "user": "eliza", "team": "Tea"}
            case "users.info":
                profile = {"display_name": "", "real_name": form["user"][1:].title()}
                return {"user": {"profile": profile}}
            case "conversations.replies":
                if first := self.said.get((form["channel"], form["ts"])):
                    return {"messages": [first]}
                return {"ok": False, "error": "thread_not_found"}
            case "files.getUploadURLExternal":
                if not (form.get("filename") and int(form["length"])):
                    return {"ok": False, "error": "missing_argument"}
                self._uploads[id_ := f"F{next(self._numbers)}"] = form
                return {"file_id": id_, "upload_url": f"{self.files.url}/upload/v1/{id_}"}
            case "files.completeUploadExternal":
                [file] = json.loads(form["files"])
                upload = self._uploads.pop(file["id"], {})
                if "data" not in upload or len(upload["data"]) != int(upload["length"]):
                    return {"ok": False, "error": "file_not_found"}
                if not re.fullmatch(r"[CDG][A-Z0-9]+", form["channel_id"]):
                    return {"ok": False, "error": "invalid_channel"}
                self.shared.append(upload | form)
                return {"files": [file]}
            case "apps.connections.open":
                self._tickets.add(ticket := f"/link/?ticket={next(self._numbers)}")
                return {"url": self.socket_url + ticket}
        rules = {
            "a known method": method == "chat.postMessage",
            "Retry-After": time.monotonic() >= self._quiet_until,
            "the length": 0 < len(form["text"]) <= 4000,
            "escaping": not re.search(r"[<>]|&(?!amp;|lt;|gt;)", form["text"]),
            "no linked names": form["parse"] == "none" and "link_names" not in form,
        }
        self.violations += [rule for rule, is_kept in rules.items() if not is_kept]
        self.sent.append(form)
        return {}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def slack(monkeypatch):
    monkeypatch.setattr("eliza_plugin_slack._connector.Slack.room_interval", 0)
    fake = FakeSlack()
    with fake.http, fake.files:
        async with serve_websocket(fake.connection, "127.0.0.1", 0) as server:
            fake.socket_url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            yield fake
    assert fake.violations == []


@pytest.fixture
def serve(slack, model):
    """`serve(*plugins, **env)` is an agent that the fake's tokens have switched on."""

    def build(*plugins, **env):
        return isolated_runtime(*plugins, model, env=slack.env | env, listen=True, strict=False)

    return build
