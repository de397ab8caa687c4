"""A fake of Entra, the Bot Connector and OneDrive, which calls the webhook through the server."""

import re
import time
from functools import partial
from itertools import count
from urllib.parse import parse_qsl, unquote

import pytest
from eliza_plugin_msteams import _files
from eliza_plugin_msteams._connector import Teams

from eliza_core.connectors import utf16_length
from eliza_core.testing import ScriptedModel, wait_until
from tests.support.chat_fixtures import connected_agent
from tests.support.http import Answer, Server
from tests.support.tokens import bad_tokens, call_webhook, key_set, sign


def refused(status, code, **headers):
    return Answer({"error": {"code": code, "message": code}}, status, headers)


class FakeTeams:
    app, tenant, owner, stranger = (f"0000000{n}-aaaa-bbbb-cccc-dddddddddddd" for n in range(4))
    password, bot, channel = "Qx8~a+b&c=0123456789", f"28:{app}", "19:general@thread.tacv2"

    def __init__(self, server, login, drive):
        self.server, self.login, self.drive = server, login, drive
        server.answer, login.answer, drive.answer = self._connector, self._entra, self._onedrive
        self.service = f"{server.url}/emea/{self.tenant}/"
        self.claims = {
            "iss": "https://api.botframework.com",
            "aud": self.app,
            "serviceurl": self.service,
        }
        self.env = {
            "ELIZA_PORT": "0",
            "MSTEAMS_APP_ID": self.app,
            "MSTEAMS_APP_PASSWORD": self.password,
            "MSTEAMS_TENANT_ID": self.tenant,
            "MSTEAMS_LOGIN_URL": login.url,
            "MSTEAMS_KEYS_URL": f"{login.url}/keys",
            "MSTEAMS_SERVICE_URL": server.url,
            "MSTEAMS_ALLOW_FROM": self.owner.upper(),
        }
        self.token, self.keys = "eyJ-the-bots-token", ["microsoft"]
        self.sent, self.uploads, self.refusals, self.violations = [], [], [], []
        self._ids, self._quiet_until = count(), 0

    def _entra(self, request):
        if request.path == "/keys":
            return Answer(key_set(*self.keys)) if self.keys else Answer("Bad Gateway", 502)
        if request.path == f"/{self.tenant}/oauth2/v2.0/token" and dict(
            parse_qsl(request.body.decode())
        ) == {
            "grant_type": "client_credentials",
            "client_id": self.app,
            "client_secret": self.password,
            "scope": "https://api.botframework.com/.default",
        }:
            return Answer({"token_type": "Bearer", "expires_in": 3599, "access_token": self.token})
        return Answer({"error": "invalid_client", "error_description": "AADSTS7000215: No."}, 401)

    def _connector(self, request):
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return Answer({"message": "Authorization has been denied for this request."}, 401)
        match request.method, request.path.split("/")[1:]:
            case "GET", ["emea", self.tenant, "v3", "attachments", _, "views", "original"]:
                return Answer(b"a picture", headers={"Content-Type": "image/png"})
            case "POST", ["emea", self.tenant, "v3", "conversations", room, "activities"]:
                return self._activity(unquote(room), request)
        return refused(404, "NotFound")

    def _activity(self, room, request):
        if request.json["type"] == "typing":
            return Answer({})
        is_large = utf16_length(request.json.get("text", "")) > 40_000
        if is_large or time.monotonic() < self._quiet_until:
            self.violations.append(request.json)
            return refused(413, "MessageSizeTooBig") if is_large else refused(429, "Throttled")
        if not self.refusals:
            self.sent.append((room, request.json))
            return Answer({"id": str(next(self._ids))}, 201)
        if (status := self.refusals.pop(0)) == 429:
            self._quiet_until = time.monotonic() + 1
        return refused(status, "Refused", **{"Retry-After": 1})

    def _onedrive(self, request):
        if "authorization" in request.headers:
            self.violations.append("a token went to OneDrive")
        if request.method == "GET":
            return Answer(b"a file", headers={"Content-Type": "application/octet-stream"})
        size = len(request.body)
        if request.headers.get("content-range") != f"bytes 0-{size - 1}/{size}":
            return refused(400, "invalidRange")
        self.uploads.append(request.body)
        return Answer({"id": "1"}, 201)

    def activity(self, text="", *, user=owner, thread=None, **fields):
        room = f"{self.channel};messageid={thread}" if thread else f"a:{user}"
        kind = "channel" if thread else "personal"
        return {
            "type": "message",
            "id": str(next(self._ids)),
            "channelId": "msteams",
            "serviceUrl": self.service,
            "from": {"id": f"29:{user}", "name": "Ada", "aadObjectId": user},
            "recipient": {"id": self.bot, "name": "Eliza"},
            "conversation": {"id": room, "conversationType": kind, "tenantId": self.tenant},
            "channelData": {"tenant": {"id": self.tenant}},
            "text": text,
        } | fields

    def consent(self, card, action="accept", *, url=None, **fields):
        place = {
            "name": card["name"],
            "uploadUrl": url or f"{self.drive.url}/upload",
            "contentUrl": f"{self.drive.url}/file",
            "uniqueId": "1",
            "fileType": "pdf",
        }
        context = card["content"][f"{action}Context"]
        value = {"type": "fileUpload", "action": action, "context": context, "uploadInfo": place}
        return self.activity(type="invoke", name="fileConsent/invoke", value=value, **fields)

    def signed(self, key="microsoft", **claims):
        return sign(self.claims | claims, key)

    def forgeries(self):
        return bad_tokens(self.claims, "microsoft") | {
            "another address": self.signed(serviceurl=f"{self.server.url}/amer/"),
            "no address": self.signed(serviceurl=None),
        }

    async def call(self, activity, token):
        return (await call_webhook(self.webhook, token, activity)).status_code

    async def deliver(self, activity):
        assert await self.call(activity, self.signed()) == 200

    async def connect(self, runtime):
        async def is_ready():
            return await self.call(self.activity(type="typing"), self.signed()) != 503

        self.webhook = f"{runtime.get_service('server').url}/msteams/webhook"
        await wait_until(is_ready)

    def cards(self):
        return [card for _, each in self.sent for card in each.get("attachments", ())]

    async def texts(self, at_least):
        await wait_until(lambda: len(self.sent) >= at_least)
        return [each.get("text") for _, each in self.sent]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def teams(monkeypatch):
    with Server(None) as server, Server(None) as login, Server(None) as drive:
        monkeypatch.setattr(_files, "_SHAREPOINT", re.compile(re.escape(f"{drive.url}/")))
        monkeypatch.setattr(Teams, "room_interval", 0)
        fake = FakeTeams(server, login, drive)
        yield fake
    assert fake.violations == []


@pytest.fixture
def model():
    return ScriptedModel(lambda request: "ok")


@pytest.fixture
def serve(teams, model):
    return partial(connected_agent, teams, model)
