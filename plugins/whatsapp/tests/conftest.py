"""A fake of the Cloud API on loopback, which calls the webhook through the real server plugin."""

import hmac
import json
import time
from contextlib import ExitStack
from functools import partial
from itertools import count

import httpx2
import pytest

from eliza_core.connectors import utf16_length
from eliza_core.testing import wait_until
from tests.support.chat_fixtures import connected_agent, model as model
from tests.support.http import Answer, Server, read_form

PICTURES = ("image/jpeg", "image/png")
MAX_BYTES = dict.fromkeys(PICTURES, 5 * 2**20) | dict.fromkeys(
    ["text/plain", "application/pdf"], 10**8
)
"""Some of the types that Meta takes."""


def refused(code, status=400):
    error = {"message": f"(#{code}) No.", "type": "OAuthException", "code": code}
    return Answer({"error": error}, status)


class FakeMeta:
    number, owner, stranger = "106540352242922", "12025550100", "12025550199"
    token, secret, verify_token = "EAAGtoken0123456789", "5ec2e7a1b2c3d4e5f6", "verify-me-please"

    def __init__(self, stack):
        self.server = stack.enter_context(Server(self._answer))
        self.env = {
            "ELIZA_PORT": "0",
            "WHATSAPP_API_ROOT": self.server.url,
            "WHATSAPP_ACCESS_TOKEN": self.token,
            "WHATSAPP_PHONE_NUMBER_ID": self.number,
            "WHATSAPP_APP_SECRET": self.secret,
            "WHATSAPP_WEBHOOK_VERIFY_TOKEN": self.verify_token,
            "WHATSAPP_ALLOW_FROM": "+1 (202) 555-0100",
        }
        self.sent, self.typing, self.refusals, self.violations = [], [], [], []
        self.media_url, self.webhook, self.is_down = f"{self.server.url}/file", None, False
        self.media, self.files = {}, []
        self._ids, self._quiet_until = count(), 0

    def _answer(self, request):
        if self.is_down:
            return Answer("Bad Gateway", 502)
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return refused(190, 401)
        match request.method, request.path.split("/")[1:]:
            case "GET", ["v25.0", self.number]:
                return Answer({"id": self.number, "display_phone_number": "+1 202-555-0111"})
            case "GET", ["v25.0", "777"]:
                return Answer({"id": "777", "url": self.media_url})
            case "GET", ["file"]:
                return Answer(b"the bytes", headers={"Content-Type": "application/octet-stream"})
            case "POST", ["v25.0", self.number, "messages"]:
                return self._message(request.json)
            case "POST", ["v25.0", self.number, "media"]:
                return self._store(read_form(request))
        return refused(100)

    def _store(self, form):
        match form:
            case {"messaging_product": "whatsapp", "type": str(), "file": (_, data, kind)} if (
                0 < len(data) <= MAX_BYTES.get(kind, 0)
            ):
                self.media[id_ := str(next(self._ids))] = form["file"]
                return Answer({"id": id_})
        return refused(100)

    def _message(self, body):
        match body:
            case {"messaging_product": "whatsapp", "type": "image" | "document" as kind} if (
                self.media[body[kind]["id"]][2] in PICTURES
            ) == (kind == "image"):
                return self._send(body)
            case {"messaging_product": "whatsapp", "status": "read", "message_id": str()}:
                self.typing.append(body)
                return Answer({"success": True})
            case {"messaging_product": "whatsapp", "type": "text", "text": {"body": text}} if (
                0 < utf16_length(text) <= 4096
                and (body.get("to", "").isdigit() or "." in body.get("recipient", ""))
                and time.monotonic() >= self._quiet_until
            ):
                return self._send(body)
        self.violations.append(body)
        return refused(100)

    def _send(self, body):
        if not self.refusals:
            (self.sent if "text" in body else self.files).append(body)
            return Answer({"messages": [{"id": f"wamid.{next(self._ids)}"}]})
        if isinstance(refusal := self.refusals.pop(0), Answer):
            return refusal
        if refusal in (130429, 131056):
            self._quiet_until = time.monotonic() + 1
        return refused(refusal)

    def message(self, text=None, **fields):
        content = {"type": "text", "text": {"body": text}} if text else {}
        head = {"id": f"wamid.{next(self._ids)}", "timestamp": str(int(time.time()))}
        return {"from": self.owner, **head, **content, **fields}

    def batch(self, *messages, number=number, field="messages", **more):
        value = {
            "messaging_product": "whatsapp",
            "metadata": {"display_phone_number": "12025550111", "phone_number_id": number},
            "contacts": [{"wa_id": self.owner, "profile": {"name": "Ada"}}],
            "messages": messages,
            **more,
        }
        entry = {"id": "1", "changes": [{"field": field, "value": value}]}
        return {"object": "whatsapp_business_account", "entry": [entry]}

    def signature(self, body):
        return "sha256=" + hmac.new(self.secret.encode(), body, "sha256").hexdigest()

    async def call(self, method, **request):
        # The address is plain HTTP, and loading certificates for each call is slow.
        async with httpx2.AsyncClient(trust_env=False, verify=False, timeout=30) as client:
            return await client.request(method, self.webhook, **request)

    async def deliver(self, batch):
        body = batch if isinstance(batch, bytes) else json.dumps(batch).encode()
        headers = {"X-Hub-Signature-256": self.signature(body)}
        return (await self.call("POST", content=body, headers=headers)).status_code

    async def say(self, text=None, **fields):
        message = self.message(text, **fields)
        assert await self.deliver(self.batch(message)) == 200
        return message["id"]

    async def connect(self, runtime):
        async def is_ready():
            return await self.deliver({}) == 200

        self.webhook = f"{runtime.get_service('server').url}/whatsapp/webhook"
        await wait_until(is_ready)

    async def texts(self, at_least):
        await wait_until(lambda: len(self.sent) >= at_least)
        return [each["text"]["body"] for each in self.sent]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def meta():
    with ExitStack() as stack:
        fake = FakeMeta(stack)
        yield fake
    assert fake.violations == []


@pytest.fixture
def serve(meta, model):
    return partial(connected_agent, meta, model, LOG_LEVEL="info")
