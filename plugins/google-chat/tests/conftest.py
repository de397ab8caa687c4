"""A fake of Google's login, keys and Chat API, which calls the webhook through the server."""

import json
import time
from functools import partial
from itertools import count
from urllib.parse import parse_qsl

import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from eliza_plugin_google_chat._connector import GoogleChat

from eliza_core.testing import ScriptedModel, wait_until
from tests.support.chat_fixtures import connected_agent
from tests.support.http import Answer, Server
from tests.support.tokens import bad_tokens, call_webhook, key_set, private_key, sign

CHAT = "chat@system.gserviceaccount.com"
ADD_ON = "service-{}@gcp-sa-gsuiteaddons.iam.gserviceaccount.com"


def refused(status):
    return Answer({"error": {"code": status, "message": "No."}}, status, {"Retry-After": 1})


class FakeGoogle:
    project, owner, stranger = "123456789012", "users/101", "users/199"
    endpoint = "https://bot.example/google-chat/webhook"

    def __init__(self, server):
        self.server, server.answer = server, self._answer
        self.claims = {"iss": CHAT, "aud": self.project}
        self.add_on_claims = {
            "iss": "https://accounts.google.com",
            "aud": self.endpoint,
            "email": ADD_ON.format(self.project),
            "email_verified": True,
        }
        self.env = {
            "ELIZA_PORT": "0",
            "GOOGLE_CHAT_SERVICE_ACCOUNT_KEY": self.key_file("account"),
            "GOOGLE_CHAT_PROJECT_NUMBER": self.project,
            "GOOGLE_CHAT_WEBHOOK_URL": self.endpoint,
            "GOOGLE_CHAT_API_ROOT": server.url,
            "GOOGLE_CHAT_LOGIN_URL": server.url,
            "GOOGLE_CHAT_KEYS_URL": server.url,
            "GOOGLE_CHAT_ALLOW_FROM": "101",
        }
        self.token = "ya29.the-apps-token"
        self.sent, self.refusals, self.violations, self.is_enabled = [], [], [], True
        self._ids, self._quiet_until = count(), 0

    def key_file(self, name, **fields):
        pem = private_key(name).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        key = {
            "type": "service_account",
            "client_email": "eliza@acme.iam.gserviceaccount.com",
            "private_key_id": name,
            "private_key": pem.decode(),
            "token_uri": f"{self.server.url}/token",
        }
        return json.dumps(key | fields, indent=2)

    def _answer(self, request):
        match request.method, request.path.split("/")[1:]:
            case "GET", ["service_accounts", "v1", "jwk", account] if account == CHAT:
                return Answer(key_set("chat"))
            case "GET", ["oauth2", "v3", "certs"]:
                return Answer(key_set("google"))
            case "POST", ["token"]:
                return self._grant(dict(parse_qsl(request.body.decode())))
            case _ if request.headers.get("authorization") != f"Bearer {self.token}":
                return refused(401)
            case "GET", ["v1", "spaces"]:
                return Answer({}) if self.is_enabled else refused(403)
            case "GET", ["v1", "media", *_] if request.query == {"alt": "media"}:
                return Answer(b"a file", headers={"Content-Type": "application/octet-stream"})
            case "POST", ["v1", "spaces", space, "messages"]:
                return self._create(f"spaces/{space}", request)
        return refused(404)

    def _grant(self, form):
        key, audience = private_key("account").public_key(), "https://oauth2.googleapis.com/token"
        try:
            jwt.decode(form["assertion"], key, ["RS256"], audience=audience)
        except jwt.PyJWTError:
            return Answer({"error": "invalid_grant", "error_description": "Invalid JWT."}, 400)
        return Answer({"access_token": self.token, "expires_in": 3599, "token_type": "Bearer"})

    def _create(self, space, request):
        if len(request.body) > 32_000 or time.monotonic() < self._quiet_until:
            self.violations.append(request.json)
            return refused(400)
        if self.refusals:
            self._quiet_until = time.monotonic() + 1
            return refused(self.refusals.pop(0))
        thread = "messageReplyOption" in request.query and request.json["thread"]["name"]
        self.sent.append((thread or space, request.json["text"]))
        return Answer({"name": f"{space}/messages/{next(self._ids)}"})

    def event(self, words, *, user=owner, space=None, **fields):
        private = {"name": self.chat(user), "spaceType": "DIRECT_MESSAGE", "singleUserBotDm": True}
        space, id_ = space or private, next(self._ids)
        sender = {"name": user, "displayName": "Ada", "type": "HUMAN"}
        message = {
            "name": f"{space['name']}/messages/m{id_}",
            "sender": sender,
            "text": words,
            "argumentText": words,
            "thread": {"name": f"{space['name']}/threads/t{id_}"},
        }
        return {"type": "MESSAGE", "space": space, "user": sender, "message": message | fields}

    def chat(self, user):
        return user.replace("users/", "spaces/dm")

    def signed(self):
        return sign(self.claims, "chat")

    def signed_for_add_on(self, **claims):
        return sign(self.add_on_claims | claims, "google")

    def forgeries(self):
        return [
            *bad_tokens(self.claims, "chat").values(),
            *bad_tokens(self.add_on_claims, "google").values(),
            sign(self.claims, "google"),
            self.signed_for_add_on(email=ADD_ON.format(999)),
            self.signed_for_add_on(email=CHAT),
            self.signed_for_add_on(email_verified=False),
        ]

    async def call(self, event, token):
        return await call_webhook(self.webhook, token, event)

    async def deliver(self, event, token=None):
        answer = await self.call(event, token or self.signed())
        assert (answer.status_code, answer.json()) == (200, {})

    async def connect(self, runtime):
        async def is_ready():
            return (await self.call({}, self.signed())).status_code == 200

        self.webhook = f"{runtime.get_service('server').url}/google-chat/webhook"
        await wait_until(is_ready)

    async def replies(self, at_least):
        await wait_until(lambda: len(self.sent) >= at_least)
        return self.sent


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def google(monkeypatch):
    monkeypatch.setattr(GoogleChat, "room_interval", 0)
    with Server(None) as server:
        fake = FakeGoogle(server)
        yield fake
    assert fake.violations == []


@pytest.fixture
def model():
    return ScriptedModel(lambda request: "ok")


@pytest.fixture
def serve(google, model):
    return partial(connected_agent, google, model)
