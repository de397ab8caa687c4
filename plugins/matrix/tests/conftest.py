"""Users on a real Synapse, and a proxy between it and the agent that can misbehave."""

import os
import re
import time
from urllib.parse import quote

import httpx2
import pytest

from eliza_core.testing import isolated_runtime, wait_until
from tests.support.chat_fixtures import model as model
from tests.support.http import Answer, Server

V3 = "/_matrix/client/v3"


class User:
    def __init__(self, http, session):
        self.http, self.id, self.token = http, session["user_id"], session["access_token"]

    def request(self, method, path, body=None, **options):
        path = path if path.startswith("/_") else V3 + path
        headers = {"Authorization": f"Bearer {self.token}"}
        return self.http.request(method, path, json=body, headers=headers, **options)

    def call(self, *arguments, **options):
        response = self.request(*arguments, **options)
        assert response.is_success, response.text
        return response.json()

    def create_room(self, *invited, **options):
        body = {"invite": [user.id for user in invited], **options}
        return self.call("POST", "/createRoom", body)["room_id"]

    def room_with(self, *others, **options):
        room = self.create_room(*others, **options)
        for user in others:
            user.call("POST", f"/join/{room}", {})
        return room

    def invite(self, room, user):
        self.call("POST", f"/rooms/{room}/invite", {"user_id": user.id})

    def say(self, room, text, content=None, kind="m.room.message"):
        body = {"msgtype": "m.text", "body": text, **(content or {})}
        return self.call("PUT", f"/rooms/{room}/send/{kind}/{os.urandom(8).hex()}", body)[
            "event_id"
        ]

    def read(self, room, sender):
        """Return the messages of `sender`, oldest first."""
        page = self.call("GET", f"/rooms/{room}/messages", params={"dir": "f", "limit": 500})
        wanted = (sender.id, "m.room.message")
        return [event for event in page["chunk"] if (event["sender"], event["type"]) == wanted]

    def download(self, url):
        path = "/_matrix/client/v1/media/download/" + url.removeprefix("mxc://")
        return self.request("GET", path).raise_for_status().content

    @property
    def rooms(self):
        return set(self.call("GET", "/joined_rooms")["joined_rooms"])


class Synapse:
    def __init__(self, http):
        self.http = http
        identifier = {"type": "m.id.user", "user": "admin"}
        login = {"type": "m.login.password", "identifier": identifier, "password": "admin"}
        self.admin = User(http, http.post(f"{V3}/login", json=login).json())
        self.owner, self.stranger = self.register("owner"), self.register("stranger")

    def register(self, name):
        body = {"username": name + os.urandom(4).hex(), "password": "x"}
        response = self.http.post(f"{V3}/register", json=body | {"auth": {"type": "m.login.dummy"}})
        return User(self.http, response.raise_for_status().json())

    def limit(self, user):
        """Let `user` send one message a second."""
        path = f"/_synapse/admin/v1/users/{quote(user.id)}/override_ratelimit"
        self.admin.call("POST", path, {"messages_per_second": 1, "burst_count": 1})


class Proxy(Server):
    """Passes requests on. `tricks[word]` answers the next one with that word in its path."""

    def __init__(self, http):
        super().__init__(self._answer)
        self.http, self.tricks, self.sends = http, {}, []

    def _answer(self, request):
        word = next((word for word in list(self.tricks) if word in request.path), None)
        return self.tricks.pop(word, self.forward)(request)

    def forward(self, request):
        # Short polls, so that a trick soon has its turn.
        target = re.sub(r"timeout=\d{4,}", "timeout=1000", request.target)
        headers = {name: value for name, value in request.headers.items() if name != "host"}
        began = time.monotonic()
        try:
            response = self.http.request(
                request.method, target, headers=headers, content=request.body
            )
        except (httpx2.TransportError, RuntimeError):  # The tests have ended.
            return Answer(status=502)
        if "/send/" in request.path:
            self.sends.append((began, response))
        kept = {k: v for k, v in response.headers.items() if k in ("content-type", "retry-after")}
        return Answer(response.content, response.status_code, kept)

    def cut(self, request):
        """Have the homeserver do it, and lose the answer halfway."""
        return Answer(chunks=[self.forward(request).body[:10]], drop=True)

    @property
    def polls(self):
        return [request for request in self.requests if request.query.get("timeout") == "30000"]

    async def polling(self):
        """Return once the agent has its cursor."""
        await wait_until(lambda: self.polls)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def synapse(real):
    with httpx2.Client(base_url=real("matrix"), trust_env=False, timeout=60) as http:
        yield Synapse(http)


@pytest.fixture
def owner(synapse):
    return synapse.owner


@pytest.fixture
def bot(synapse):
    return synapse.register("bot")


@pytest.fixture
def proxy(synapse):
    with Proxy(synapse.http) as server:
        yield server


@pytest.fixture
def settings(proxy, bot, owner):
    return {
        "MATRIX_HOMESERVER": proxy.url,
        "MATRIX_ACCESS_TOKEN": bot.token,
        "MATRIX_ALLOW_FROM": owner.id,
    }


@pytest.fixture
def serve(settings, model, tmp_path):
    """`serve(*plugins, SETTING=...)` is an agent that keeps its state from one run to the next."""

    def build(*plugins, **more):
        return isolated_runtime(
            *plugins, model, env=settings | more, state_dir=tmp_path, listen=True
        )

    return build
