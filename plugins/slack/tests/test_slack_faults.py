"""Trouble: refreshes, revoked tokens, missing scopes and refusals."""

import pytest

from eliza_core import StorageError
from eliza_core.testing import isolated_runtime, wait_until
from tests.support.http import Answer, Server


async def stopped(runtime):
    await wait_until(lambda: runtime.reports["slack"].state == "degraded")
    return runtime.reports["slack"]


async def test_an_envelope_that_was_not_stored_is_not_acknowledged(slack, serve, monkeypatch):
    async def fail_once(incoming):
        monkeypatch.delattr(connector, "accept")
        raise StorageError("the disk is full")

    async with serve() as runtime:
        connector = runtime.get_service("slack")
        connector.accept = fail_once
        await slack.say("one")
        await slack.say("two")
        await wait_until(lambda: len(slack.sent) == 2)
    assert slack.texts == ["re one", "re two"]
    assert slack.calls("apps.connections.open") == 2


async def test_a_refresh_keeps_the_order_and_is_no_fault(slack, serve):
    async with serve() as runtime:
        await wait_until(lambda: slack.sockets)
        for reason in ("warning", "refresh_requested"):
            await slack.frame({"type": "disconnect", "reason": reason})
            await slack.say(reason)
        await wait_until(lambda: len(slack.sent) == 2 and len(slack.sockets) == 1)
        assert "reconnecting" not in str(runtime.reports["slack"].warnings)
    assert slack.texts == ["re warning", "re refresh_requested"]
    assert slack.calls("apps.connections.open") == 2


@pytest.mark.parametrize(
    ("token", "sign", "remedy"),
    [
        ("app_token", None, "SLACK_APP_TOKEN"),
        ("app_token", {"type": "disconnect", "reason": "warning"}, "SLACK_APP_TOKEN"),
        ("app_token", {"type": "disconnect", "reason": "link_disabled"}, "Socket Mode"),
        ("bot_token", None, "SLACK_BOT_TOKEN"),
        (
            "bot_token",
            {"envelope_id": "last", "payload": {"event": {"type": "app_uninstalled"}}},
            "SLACK_BOT_TOKEN",
        ),
    ],
)
async def test_a_revocation_stops_it(slack, serve, token, sign, remedy):
    async with serve() as runtime:
        await wait_until(lambda: slack.sockets)
        setattr(slack, token, "another")
        await slack.frame(sign) if sign else slack.drop()
        assert remedy in (await stopped(runtime)).remedy
        await wait_until(lambda: not slack.sockets)
    assert slack.calls("apps.connections.open") <= 2


async def test_a_missing_scope_is_named(slack, serve):
    slack.scopes.remove("users:read")
    async with serve() as runtime:
        await slack.say("hi <@UBOB>")
        await wait_until(lambda: slack.texts == ["re hi @UBOB"])
        assert "users:read" in str(runtime.reports["slack"].warnings)
    slack.scopes.remove("chat:write")
    async with serve() as runtime:
        assert "chat:write" in (await stopped(runtime)).remedy


async def test_a_persons_token_is_refused(slack, serve):
    slack.trouble["auth.test"] = [Answer({"ok": True, "user_id": "UADA"})]
    async with serve() as runtime:
        assert "not a bot's token" in (await stopped(runtime)).reason


async def test_each_refusal_of_a_reply_gets_its_treatment(slack, serve):
    codes = ("not_in_channel", "internal_error", "invalid_blocks")
    slack.trouble["chat.postMessage"] = [Answer({"ok": False, "error": code}) for code in codes]
    async with serve() as runtime:
        await slack.say("dropped")
        await slack.say("plain")
        await wait_until(lambda: slack.sent)
        assert "/invite" in str(runtime.reports["slack"].warnings)
    assert slack.texts == ["re plain"]
    assert "blocks" not in slack.sent[0]


@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_on_trio_it_says_what_it_needs(anyio_backend):
    with Server(lambda request: Answer(status=500)) as api:
        env = {"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_APP_TOKEN": "xapp-1", "SLACK_API_ROOT": api.url}
        async with isolated_runtime(env=env, listen=True, strict=False) as runtime:
            assert "asyncio" in (await stopped(runtime)).remedy
