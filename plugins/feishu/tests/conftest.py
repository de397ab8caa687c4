"""A fake Open Platform on loopback: the REST API and the long connection."""

import json
import socket
import threading
import time
from contextlib import suppress
from itertools import count

import pytest
from eliza_plugin_feishu._frames import Frame
from websockets.exceptions import ConnectionClosed

from eliza_core.testing import isolated_runtime
from tests.support.chat_fixtures import model as model
from tests.support.http import Answer, Server, read_form
from tests.support.websocket import websocket_server

BOT_MENTION = {"key": "@_user_1", "id": {"open_id": "ou_bot"}, "name": "Eliza"}


def success(**data):
    return Answer({"code": 0, "msg": "success", "data": data})


def refusal(code, status=400, headers=()):
    return Answer({"code": code, "msg": "refused"}, status, dict(headers))


class FakeFeishu:
    refusal = staticmethod(refusal)

    def __init__(self):
        self.app_id, self.secret, self.token = "cli_a1", "secretoftheapp", "t-tenanttoken1"
        self.token_seconds, self.answers_pings, self.connections = 7200, True, 0
        self.items, self.files, self.pending, self.trouble = {}, {}, {}, {}
        self.sent, self.sockets, self.frames, self.violations = [], [], [], []
        self._numbers, self._clock, self._quiet_until = count(1), 0, 0
        self._in_order = threading.RLock()
        self.http = Server(self._answer)
        self.env = {
            "FEISHU_APP_ID": self.app_id,
            "FEISHU_APP_SECRET": self.secret,
            "FEISHU_API_ROOT": self.http.url,
            "FEISHU_ALLOW_FROM": "ou_ada",
        }

    @property
    def texts(self):
        return [message["text"] for message in self.sent]

    def rate_limit(self):
        self.trouble["POST im/v1/messages"] = [refusal(99991400, 429, {"x-ogw-ratelimit-reset": 1})]

    def store(self, content, *, kind="text", user="ada", chat=None, **more):
        """Keep a message, as the REST API shows it, and announce nothing."""
        self._clock = max(self._clock + 1, int(time.time() * 1000))
        content = {"text": content} if isinstance(content, str) else content
        sender = {"id": f"ou_{user}", "id_type": "open_id", "sender_type": "user"}
        app = {"id": self.app_id, "id_type": "app_id", "sender_type": "app"}
        item = {
            "message_id": f"om_{next(self._numbers)}",
            "chat_id": chat or f"oc_{user}",
            "create_time": str(self._clock),
            "msg_type": kind,
            "sender": app if user == "bot" else sender,
            "body": {"content": json.dumps(content)},
            **more,
        }
        self.items[item["message_id"]] = item
        return item

    def say(self, content, *, user="ada", chat=None, **more):
        """Write in the group `chat`, or else in private. "@_user_1" mentions the bot."""
        item = self.store(content, user=user, chat=chat, **more)
        message = {name: item[name] for name in item.keys() - {"msg_type", "sender", "body"}}
        message |= {
            "chat_type": "group" if chat else "p2p",
            "message_type": item["msg_type"],
            "content": item["body"]["content"],
            "mentions": [BOT_MENTION] if "@_user_1" in str(content) else [],
        }
        sender = {"sender_id": {"open_id": f"ou_{user}"}, "sender_type": "user"}
        if user == "bot":
            sender["sender_type"] = "bot"
        self.latest = {"sender": sender, "message": message}
        self.emit(self.latest)
        return item["message_id"]

    def emit(self, event, **header):
        """Deliver an event in two frames, the second first, until it is acknowledged."""
        id_ = f"event{next(self._numbers)}"
        header = {"event_type": "im.message.receive_v1", "app_id": self.app_id, **header}
        data = json.dumps({"schema": "2.0", "header": header, "event": event}).encode()
        headers = {"type": "event", "message_id": id_, "trace_id": id_, "sum": "2"}
        rest = {1: 300, 2: 2**63, 3: 7, 4: 1, 9: b"log"}
        frames = self.pending[id_] = [
            Frame(headers | {"seq": seq}, part, rest).encode()
            for seq, part in (("1", data[40:]), ("0", data[:40]))
        ]
        self.write(*frames)

    def write(self, *frames):
        with self._in_order, suppress(ConnectionClosed):
            for connection in self.sockets[-1:]:
                for frame in frames:
                    connection.send(frame)

    def drop(self):
        for connection in list(self.sockets):
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)

    def hold(self, connection):
        self.connections += 1
        with self._in_order:
            self.sockets.append(connection)
            for frames in list(self.pending.values()):
                self.write(*frames)
        with suppress(ConnectionClosed):
            for data in connection:
                self._take(connection, data)
        self.sockets.remove(connection)

    def _take(self, connection, data):
        self.frames.append(data)
        frame = Frame.decode(data)
        if frame.headers["type"] == "event" and json.loads(frame.payload)["code"] == 200:
            self.pending.pop(frame.headers["message_id"], None)
        elif frame.headers["type"] == "ping" and self.answers_pings:
            pong = Frame({"type": "pong"}, b'{"PingInterval": 90}', {1: 0, 2: 0, 3: 7, 4: 0})
            connection.send(pong.encode())

    def _answer(self, request):
        path = request.path.removeprefix("/open-apis/")
        if waiting := self.trouble.get(f"{request.method} {path}"):
            wait = waiting[0].headers.get("x-ogw-ratelimit-reset", 0)
            self._quiet_until = time.monotonic() + wait
            return waiting.pop(0)
        if path == "auth/v3/tenant_access_token/internal":
            if request.json != {"app_id": self.app_id, "app_secret": self.secret}:
                return refusal(10014, 200)
            grant = {"tenant_access_token": self.token, "expire": self.token_seconds}
            return Answer({"code": 0, **grant})
        if path == "/callback/ws/endpoint":
            if request.json != {"AppID": self.app_id, "AppSecret": self.secret}:
                return refusal(1000040345, 200)
            url = f"{self.socket_url}/ws/v2?device_id=1&service_id=7"
            return success(URL=url, ClientConfig={"PingInterval": 90})
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return refusal(99991663)
        return self._route(request, path)

    def _route(self, request, path):
        items, query = list(self.items.values()), request.query
        match request.method, *path.removeprefix("im/v1/").split("/"):
            case "GET", "bot", "v3", "info":
                return Answer({"code": 0, "bot": {"open_id": "ou_bot", "app_name": "Eliza"}})
            case "GET", "contact", "v3", "users", user:
                return success(user={"name": user.removeprefix("ou_").title()})
            case "GET", "messages":
                found = [
                    item
                    for item in items
                    if item["chat_id"] == query["container_id"]
                    and int(item["create_time"]) >= int(query["start_time"]) * 1000
                ]
                end = int(query.get("page_token", 0)) + 2
                page = found[end - 2 : end]
                return success(items=page, has_more=end < len(found), page_token=str(end))
            case "GET", "messages", id_ if id_ in self.items:
                inside = [item for item in items if item.get("upper_message_id") == id_]
                return success(items=[self.items[id_], *inside])
            case "GET", "messages", _, "resources", key if key.startswith(query["type"]):
                _, data, media_type = self.files[key]
                return Answer(data, headers={"Content-Type": media_type})
            case "POST", "files" | "images":
                kind, form = path.removeprefix("im/v1/")[:-1], read_form(request)
                if form[f"{kind}_type"] == {"file": "stream", "image": "message"}[kind]:
                    self.files[key := f"{kind}_{next(self._numbers)}"] = form[kind]
                    return success(**{f"{kind}_key": key})
            case "POST", "messages" if query["receive_id_type"] in ("chat_id", "open_id"):
                return self._create(request, request.json["receive_id"])
            case "POST", "messages", id_, "reply" if id_ in self.items:
                return self._create(request, self.items[id_]["chat_id"], reply_to=id_)
        return refusal(99992402)

    def _create(self, request, chat, **more):
        body, content = request.json, json.loads(request.json["content"])
        if time.monotonic() < self._quiet_until:
            self.violations.append("x-ogw-ratelimit-reset")
        kind, text = body["msg_type"], content.get("text", "")
        if kind == "post":
            [[element]] = content["zh_cn"]["content"]
            text = element["text"]
            if len(request.body) > 30_000:
                return refusal(230025)
            if "![" in text:  # An image has to be named by the key of an upload.
                return refusal(230001)
        if len(body["uuid"]) > 50:
            return refusal(99992402)
        if all(earlier["uuid"] != body["uuid"] for earlier in self.sent):
            self.store(text, user="bot", chat=chat)
            self.sent.append({**body, **content, "chat": chat, "text": text, **more})
        return success(message_id=list(self.items)[-1])


@pytest.fixture
def feishu(monkeypatch):
    for interval in ("room_interval", "account_interval"):
        monkeypatch.setattr(f"eliza_plugin_feishu._connector.Feishu.{interval}", 0)
    fake = FakeFeishu()
    with fake.http, websocket_server(fake.hold) as fake.socket_url:
        yield fake
    assert fake.violations == []


@pytest.fixture
def serve(feishu, model, tmp_path):
    """`serve(**env)` is an agent that the fake's credentials have switched on."""
    return lambda **env: isolated_runtime(
        model, env=feishu.env | env, state_dir=tmp_path / "state", listen=True, strict=False
    )
