"""A fake Mattermost on loopback, with its REST API and its WebSocket on one port."""

import json
import socket
import threading
import time
from contextlib import suppress
from itertools import count

import pytest
from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import LocalProtocolError

from eliza_core.testing import isolated_runtime
from tests.support.chat_fixtures import model as model
from tests.support.http import Answer, Server, read_form


def long_id(name):
    return name.ljust(26, "0")


def refusal(status, id_):
    return Answer({"id": id_, "message": id_, "status_code": status}, status)


class Link:
    """One open WebSocket."""

    def __init__(self, handler):
        self.socket, self._numbers, self._lock = handler.connection, count(), threading.Lock()
        self._ws = WSConnection(ConnectionType.SERVER)
        headers = [(name.encode(), value.encode()) for name, value in handler.headers.items()]
        self._ws.initiate_upgrade_connection(headers, handler.path)
        self.socket.sendall(self._ws.send(events.AcceptConnection()))

    def write(self, text):
        with self._lock, suppress(OSError, LocalProtocolError):
            self.socket.sendall(self._ws.send(events.TextMessage(text)))

    def emit(self, event, data):
        broadcast = {"omit_users": {}, "user_id": "", "channel_id": "", "team_id": ""}
        frame = {"event": event, "data": data, "broadcast": broadcast, "seq": next(self._numbers)}
        self.write(json.dumps(frame))

    def requests(self):
        while data := self.socket.recv(65536):
            self._ws.receive_data(data)
            for event in self._ws.events():
                if isinstance(event, events.TextMessage):
                    yield json.loads(event.data)


class FakeMattermost:
    """Tests use short names, such as "ada" and "town", which `long_id` turns into ids."""

    id = staticmethod(long_id)

    def __init__(self):
        self.token, self.is_bot, self.answers_pings = "t0kenofthebot0000000000000", True, True
        self.posts, self.sent, self.links, self.violations = {}, [], [], []
        self.channels, self.files, self.trouble = {}, {}, {}
        self.connections, self._quiet_until, self._clock = 0, 0, 0
        self._numbers = count(1)
        self.http = Server(self._answer)
        fake = self

        class Handler(self.http.RequestHandlerClass):
            def do_GET(self):
                if self.path.partition("?")[0] != "/api/v4/websocket":
                    return self.serve()
                self.close_connection = True
                return fake._hold(Link(self), self.headers.get("Authorization"))

        self.http.RequestHandlerClass = Handler
        self.env = {
            "MATTERMOST_BASE_URL": self.http.url,
            "MATTERMOST_BOT_TOKEN": self.token,
            "MATTERMOST_ALLOW_FROM": long_id("ada"),
        }

    @property
    def texts(self):
        return [post["message"] for post in self.sent]

    def rate_limit(self):
        self.trouble["POST posts"] = [Answer("limit exceeded\n", 429, {"Retry-After": 1})]

    def say(self, text, *, user="ada", channel=None, **more):
        """Post in an open channel, or else in the user's direct one. Returns the post."""
        channel_id = long_id(channel or f"dm{user}")
        self.channels.setdefault(channel_id, "O" if channel else "D")
        return self._store(message=text, user_id=long_id(user), channel_id=channel_id, **more)

    def add_file(self, name, data, media_type):
        id_ = long_id(f"file{next(self._numbers)}x")
        self.files[id_] = name, data
        return {"id": id_, "name": name, "size": len(data), "mime_type": media_type}

    def announce(self, post):
        data = {
            "post": json.dumps(post),
            "channel_type": self.channels[post["channel_id"]],
            "sender_name": "@" + post["user_id"].rstrip("0"),
            "set_online": True,
            **dict.fromkeys(["channel_display_name", "channel_name", "team_id"], ""),
        }
        for link in list(self.links):
            link.emit("posted", data)

    def drop(self):
        for link in list(self.links):
            with suppress(OSError):
                link.socket.shutdown(socket.SHUT_RDWR)

    def _store(self, *, files=(), embeds=(), **fields):
        self._clock = max(self._clock + 1, int(time.time() * 1000))
        post = {
            "id": long_id(f"post{next(self._numbers)}x"),
            **dict.fromkeys(["create_at", "update_at"], self._clock),
            **dict.fromkeys(["edit_at", "delete_at", "reply_count"], 0),
            **dict.fromkeys(["root_id", "original_id", "type", "hashtags", "pending_post_id"], ""),
            "is_pinned": False,
            "props": {},
            "metadata": {"files": list(files), "embeds": list(embeds), "emojis": [], "images": {}},
            **fields,
        }
        self.posts[post["id"]] = post
        if root := self.posts.get(post["root_id"]):
            root["update_at"] = self._clock
        self.announce(post)
        return post

    def _hold(self, link, authorization):
        if authorization != f"Bearer {self.token}":
            return
        link.emit("hello", {"connection_id": long_id("link"), "server_version": "11.9.0"})
        self.links.append(link)
        self.connections += 1
        try:
            for request in link.requests():
                status = "OK" if authorization == f"Bearer {self.token}" else "FAIL"
                if self.answers_pings and request["action"] == "ping":
                    link.write(json.dumps({"status": status, "seq_reply": request["seq"]}))
        finally:
            self.links.remove(link)

    def _answer(self, request):
        path = request.path.removeprefix("/api/v4/")
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if (scheme.lower(), token) != ("bearer", self.token):
            return refusal(401, "api.context.session_expired.app_error")
        if waiting := self.trouble.get(f"{request.method} {path}"):
            self._quiet_until = time.monotonic() + waiting[0].headers.get("Retry-After", 0)
            return waiting.pop(0)
        posts = list(self.posts.values())
        match request.method, *path.split("/"):
            case "GET", "users", "me":
                return Answer({"id": long_id("eliza"), "username": "eliza", "is_bot": self.is_bot})
            case "GET", "users", "me", "channels":
                last = {post["channel_id"]: post["create_at"] for post in posts}
                listed = [
                    {"id": id_, "type": self.channels[id_], "last_post_at": at}
                    for id_, at in last.items()
                ]
                return Answer(listed or '[{"id": "app.channel.get_channels.not_found.app_error"}')
            case "POST", "users", "ids" if request.json:
                return Answer([{"id": id_, "username": id_.rstrip("0")} for id_ in request.json])
            case "POST", "users", "me", "typing":
                return Answer({"status": "OK"})
            case "GET", "channels", channel, "posts":
                since = int(request.query["since"])
                page = {
                    post["id"]: post
                    for post in reversed(posts)
                    if post["channel_id"] == channel and post["update_at"] > since
                }
                return Answer({"order": list(page), "posts": page})
            case "GET", "posts", id_ if id_ in self.posts:
                return Answer(self.posts[id_])
            case "GET", "files", id_ if id_ in self.files:
                return Answer(self.files[id_][1])
            case "POST", "files" if (form := read_form(request))["channel_id"] in self.channels:
                return Answer({"file_infos": [self.add_file(*form["files"])]}, 201)
            case "POST", "posts":
                return self._create(request.json)
        return refusal(404, "api.context.404.app_error")

    def _create(self, post):
        if time.monotonic() < self._quiet_until:
            self.violations.append("Retry-After")
        if post["channel_id"] not in self.channels:
            return refusal(403, "api.context.permissions.app_error")
        if post["root_id"] and self.posts.get(post["root_id"], {"root_id": "?"})["root_id"]:
            return refusal(400, "api.post.create_post.root_id.app_error")
        if len(post["message"]) > 16_383:
            return refusal(400, "model.post.is_valid.message_length.app_error")
        for earlier in self.sent:
            if earlier["pending_post_id"] == post["pending_post_id"]:
                return Answer(earlier, 201)
        self.sent.append(stored := self._store(**post, user_id=long_id("eliza")))
        return Answer(stored, 201)


@pytest.fixture
def mattermost(monkeypatch):
    monkeypatch.setattr("eliza_plugin_mattermost._connector.Mattermost.account_interval", 0)
    fake = FakeMattermost()
    with fake.http:
        yield fake
    assert fake.violations == []


@pytest.fixture
def serve(mattermost, model, tmp_path):
    """`serve(**env)` is an agent that the fake's token has switched on."""
    return lambda **env: isolated_runtime(
        model, env=mattermost.env | env, state_dir=tmp_path / "state", listen=True, strict=False
    )
