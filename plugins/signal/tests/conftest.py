"""A fake of signal-cli's daemon on loopback, as with `--receive-mode on-connection`."""

import json
import re
import time
from base64 import b64decode, b64encode
from collections import deque
from contextlib import ExitStack
from itertools import count
from urllib.parse import unquote_plus

import pytest

from eliza_core.connectors import utf8_length, utf16_length
from eliza_core.testing import isolated_runtime, wait_until
from tests.support.chat_fixtures import model as model
from tests.support.http import Answer, Server

SEND_PARAMS = {"recipient", "groupId", "message", "textStyle", "attachment"}
SEND_PARAMS |= {"quoteTimestamp", "quoteAuthor"}


class FakeDaemon:
    account, number = "+12025550111", "+12025550100"
    owner, stranger = (f"{digit * 8}-aaaa-4bbb-8ccc-{digit * 12}" for digit in "12")
    group = b64encode(bytes(range(224, 256))).decode()

    def __init__(self, stack):
        self.server = stack.enter_context(Server(self._answer))
        self.env = {
            "SIGNAL_HTTP_URL": self.server.url,
            "SIGNAL_ACCOUNT_NUMBER": self.account,
            "SIGNAL_ALLOW_FROM": self.owner,
        }
        self.sent, self.files, self.typing, self.refusals, self.violations = [], [], [], [], []
        self.events, self.stream = deque(), None
        self._times, self._quiet_until = count(1_800_000_000_000), 0

    def _answer(self, request):
        match request.method, request.path:
            case "GET", "/api/v1/events" if request.query["account"] != self.account:
                return Answer(status=400)
            case "GET", "/api/v1/events":
                self.stream = request
                headers = {"Content-Type": "text/event-stream"}
                return Answer(chunks=self._stream(request), headers=headers, drop=True)
            case "POST", "/api/v1/rpc" if request.headers["content-type"] != "application/json":
                return Answer(status=415)
            case "POST", "/api/v1/rpc":
                call = request.json
                outcome = self._call(call["method"], call["params"])
                return Answer({"jsonrpc": "2.0", "id": call["id"], **outcome})
        return Answer(status=404)

    def _stream(self, request):
        yield ":\n"
        while not self.server.closing.wait(0.005) and self.stream is request:
            if self.events:
                yield f"event:receive\ndata:{self.events.popleft()}\n\n"

    def _call(self, method, params):
        if params.pop("account") != self.account:
            return self.error(-32602, "Specified account does not exist")
        match method, params:
            case "listGroups", _:
                return {"result": [{"id": self.group, "name": "Tea"}]}
            case "getAttachment", {"id": "abc.txt"}:
                return {"result": {"data": b64encode(b"the bytes").decode()}}
            case "sendTyping", {"recipient": [_]} | {"groupId": [self.group]}:
                self.typing.append(params)
                return {"result": {}}
            case "send", {"recipient": [_]} | {"groupId": [self.group]} if self._is_valid(params):
                return self._send(params)
        self.violations.append((method, params))
        return self.error(-1, "Invalid")

    def _is_valid(self, params):
        text = params.get("message", "")
        styles = (
            re.fullmatch(r"(\d+):(\d+):(BOLD|ITALIC|STRIKETHROUGH|MONOSPACE)", each)
            for each in params.get("textStyle", ())
        )
        return (
            params.keys() <= SEND_PARAMS
            and (text or params.get("attachment"))
            and utf8_length(text) <= 2000
            and all(each and int(each[1]) + int(each[2]) <= utf16_length(text) for each in styles)
            and ("quoteTimestamp" in params) == ("quoteAuthor" in params)
            and time.monotonic() >= self._quiet_until
        )

    def _send(self, params):
        if self.refusals:
            refusal = self.refusals.pop(0)
            self._quiet_until = time.monotonic() + (refusal["error"]["code"] == -5)
            return refusal
        for uri in params.get("attachment", ()):
            kind, name, data = re.fullmatch(
                r"data:([^;,]+/[^;,]+);filename=([^;,=]+);base64,(.+)", uri
            ).groups()
            self.files.append((unquote_plus(name), b64decode(data), kind))
        if "message" in params:
            self.sent.append(params)
        return {"result": {"timestamp": next(self._times), "results": [{"type": "SUCCESS"}]}}

    @staticmethod
    def error(code, message, **result):
        data = {"response": {"results": [result]}} if result else None
        return {"error": {"code": code, "message": message, "data": data}}

    def say(self, text=None, *, uuid=owner, number=None, kind="dataMessage", **fields):
        data = {"timestamp": next(self._times), "message": text, "viewOnce": False, **fields}
        envelope = {"sourceNumber": number, "sourceUuid": uuid, "sourceName": "Ada", kind: data}
        self.last = json.dumps({"account": self.account, "envelope": envelope})
        self.events.append(self.last)
        return data["timestamp"]

    async def texts(self, at_least):
        await wait_until(lambda: len(self.sent) >= at_least)
        return [each["message"] for each in self.sent]


@pytest.fixture
def daemon():
    with ExitStack() as stack:
        fake = FakeDaemon(stack)
        yield fake
    assert fake.violations == []


@pytest.fixture
def serve(daemon, model):
    """`serve(**env)` runs an agent that the account's number alone has switched on."""
    return lambda *plugins, **env: isolated_runtime(
        model, *plugins, env=daemon.env | env, listen=True, strict=False
    )
