from contextlib import asynccontextmanager

import anyio
import pytest
from eliza_plugin_twitch import _connector, _helix, _subscriptions

from eliza_core.testing import isolated_runtime, wait_until
from tests.support.http import Answer

pytestmark = pytest.mark.slow

SANDBOX = {"ELIZA_SANDBOX_MODE": "light"}


@pytest.fixture
def agent(twitch, model):
    @asynccontextmanager
    async def run(subscriptions=2, **env):
        async with isolated_runtime(
            model, env=twitch.env | env, listen=True, strict=False
        ) as runtime:
            if subscriptions:
                await twitch.listening(subscriptions)
            yield runtime

    return run


async def exchange(twitch, word, **options):
    twitch.say(f"@eliza_bot {word}", **options)
    await wait_until(lambda: f"re {word}" in twitch.texts)


async def warned(runtime, text):
    await wait_until(lambda: text in " ".join(runtime.reports["twitch"].warnings))


async def stopped(runtime):
    await wait_until(lambda: runtime.reports["twitch"].state != "active")
    return runtime.reports["twitch"].reason


def dropped(code):
    reason = {"code": code, "message": "Not now."}
    return Answer({"data": [{"message_id": "", "is_sent": False, "drop_reason": reason}]})


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_mentions_and_replies_are_answered_in_their_channels(twitch, agent, model):
    async with agent(3, TWITCH_CHANNEL="#Stage, https://www.twitch.tv/ada"):
        first = twitch.say("@Eliza_Bot, one")
        await wait_until(lambda: twitch.sent)
        second = twitch.say("two", channel="ada", reply={"parent_user_id": "100"})
        await wait_until(lambda: len(twitch.sent) == 2)
    sent = [(s["broadcaster_id"], s["reply_parent_message_id"], s["message"]) for s in twitch.sent]
    assert sent == [("301", first, "re one"), ("201", second, "re two")]
    assert "@" not in model.requests[0].messages[-1].text


async def test_what_is_not_for_it_blocks_nothing(twitch, agent, model):
    async with agent(TWITCH_GROUP_POLICY="open"):
        twitch.say("@eliza_bot me", user="eliza_bot")
        twitch.say("@eliza_bot known", user="nightbot")
        twitch.say("@eliza_bot badge", badges=[{"set_id": "bot-badge"}])
        twitch.say("@eliza_bot shared", source_broadcaster_user_id="999")
        twitch.say("!uptime")
        twitch.say("broken", message=None)
        for frame in ("{", "[]", b"\xff", '{"metadata": {"message_type": "new"}, "payload": 1}'):
            twitch.socket.send(frame)
        await exchange(twitch, "hello", badges=7, reply="odd")
    assert (len(model.requests), len(twitch.sockets)) == (1, 1)


@pytest.mark.parametrize(
    ("allowed", "heard"), [("channel:301", True), ("301", False), ("eve", False)]
)
async def test_only_ids_admit_and_a_streamer_is_not_the_channel(twitch, agent, allowed, heard):
    async with agent(TWITCH_GROUP_ALLOW_FROM=allowed) as runtime:
        twitch.say("@eliza_bot hello", user="eve")
        await wait_until(lambda: twitch.sent)
        warnings = " ".join(runtime.reports["twitch"].warnings)
    assert (twitch.texts == ["re hello"]) == heard
    assert ("lets nobody in" in warnings) == (allowed == "eve")


async def test_a_reply_is_never_a_command_or_two_lines(twitch, agent, model):
    cases = {
        "/ban ada": ["» /ban ada"],
        " \n.timeout ada": ["» .timeout ada"],
        "\u3164!so eve": ["» !so eve"],
        "\u200b$pay eve": ["» \u200b$pay eve"],
        "\x01ACTION waves\x01": ["ACTION waves"],
        "hi\r\n/clear\u2028!raid": ["hi /clear !raid"],
        "a" * 468 + " /ban " + "b" * 465: ["a" * 468, "» /ban " + "b" * 465],
    }
    expected = [part for parts in cases.values() for part in parts]
    model.will(*cases)
    async with agent():
        for _ in cases:
            twitch.say("@eliza_bot go")
        await wait_until(lambda: len(twitch.sent) >= len(expected))
    assert twitch.texts == expected


async def test_the_default_pace_keeps_twenty_in_thirty_seconds(twitch, agent):
    del twitch.env["TWITCH_SEND_INTERVAL"]
    async with agent() as runtime:
        assert runtime.get_service("twitch").account_interval * 20 > 30


@pytest.mark.parametrize(
    "answer",
    [dropped("msg_slowmode"), dropped("msg_duplicate"), Answer(status=429), Answer("<p>", 503)],
)
async def test_a_passing_refusal_is_tried_again(twitch, agent, answer, monkeypatch):
    monkeypatch.setattr(_helix, "_REPEAT_SECONDS", 0.01)
    twitch.next_answers["/helix/chat/messages"] = answer
    async with agent():
        await exchange(twitch, "one")
    assert (twitch.texts, twitch.next_answers) == (["re one"], {})


async def test_lasting_refusals_are_reported_and_stop_nothing(twitch, agent):
    twitch.next_answers["/helix/chat/messages"] = dropped("msg_rejected")
    twitch.next_answers["/helix/whispers"] = Answer({"message": "no verified phone"}, 401)
    async with agent() as runtime:
        twitch.say("@eliza_bot one")
        await warned(runtime, "(msg_rejected): Not now")
        twitch.whisper("two")
        await warned(runtime, "no verified phone")
        await runtime.get_service("twitch").post("stage", "three")
        await warned(runtime, "channel:ID")
        await exchange(twitch, "four")
    assert twitch.texts == ["re four"]


async def test_a_deleted_message_is_still_answered(twitch, agent):
    async with agent():
        twitch.delete(twitch.say("@eliza_bot one"))
        await wait_until(lambda: twitch.sent)
    assert twitch.sent == [{"broadcaster_id": "301", "sender_id": "100", "message": "re one"}]


async def test_a_move_loses_nothing_and_keeps_the_order(twitch, agent):
    twitch.before_welcome = lambda: twitch.whisper("old")
    async with agent():
        twitch.announce_move()
        await twitch.listening()
        twitch.whisper("new")
        await wait_until(lambda: len(twitch.sent) == 2 and twitch.sockets[0].close_code)
    assert twitch.texts == ["re old", "re new"]
    assert sum("subscriptions" in request.path for request in twitch.http.requests) == 2


async def test_silence_ends_a_connection(twitch, agent):
    twitch.keepalive_seconds = 0.1
    async with agent(0) as runtime:
        await warned(runtime, "silent")
        await wait_until(lambda: len(twitch.sockets) > 1)


async def test_keepalives_hold_a_connection(twitch, agent):
    twitch.keepalive_seconds = 0.8
    async with agent():
        for _ in range(28):
            twitch.push("session_keepalive")
            await anyio.sleep(0.05)
        await exchange(twitch, "one")
    assert len(twitch.sockets) == 1


async def test_lost_channels_warn_until_none_is_left(twitch, agent):
    twitch.banned_in = {"202"}
    async with agent(TWITCH_CHANNEL="nobody,eve,stage") as runtime:
        await warned(runtime, "#nobody is not heard: Twitch has no such channel")
        await warned(runtime, "#eve is not heard")
        await exchange(twitch, "one")
        twitch.revoke("user_removed")
        assert "user_removed" in await stopped(runtime)


async def test_a_revoked_authorization_stops_it(twitch, agent):
    async with agent() as runtime:
        twitch.token = "gone"
        twitch.revoke("authorization_revoked")
        assert "revoked" in await stopped(runtime)
    assert len(twitch.sockets) == 1


async def test_the_hourly_check_outlasts_an_outage_but_not_the_token(twitch, agent, monkeypatch):
    monkeypatch.setattr(_connector, "_VALIDATE_SECONDS", 0.02)
    monkeypatch.setattr(_connector, "_REVALIDATE_SECONDS", 0.02)
    async with agent() as runtime:
        twitch.next_answers["/oauth2/validate"] = Answer(status=503)
        await wait_until(lambda: not twitch.next_answers)
        await exchange(twitch, "one")
        twitch.token = "gone"
        assert "expired" in await stopped(runtime)
    assert len(twitch.sockets) == 1


@pytest.mark.parametrize("env", [{}, SANDBOX], ids=["plain", "sandbox"])
async def test_a_prefixed_token_works_and_is_renewed(twitch, agent, env, caplog):
    caplog.set_level("DEBUG")
    secrets = [twitch.refreshing["TWITCH_CLIENT_SECRET"]]
    prefixed = {"TWITCH_ACCESS_TOKEN": f"oauth:{twitch.token}", "LOG_LEVEL": "debug"}
    async with agent(**prefixed, **twitch.refreshing, **env) as runtime:
        for word in ("one", "two", "three"):
            await exchange(twitch, word)
            secrets += [twitch.token, twitch.refresh_token]
            twitch.token = "expired"
        assert [secret for secret in secrets if runtime.mask(secret) == secret] == []
    assert sum(request.path == "/oauth2/token" for request in twitch.http.requests) == 2
    assert [secret for secret in secrets if secret in caplog.text] == []


async def test_a_start_renews_an_expired_token_unless_that_is_refused(twitch, agent):
    twitch.token = "expired"
    async with agent(**twitch.refreshing):
        await exchange(twitch, "one")
    async with agent(0, **twitch.refreshing) as runtime:
        assert "Invalid refresh token" in await stopped(runtime)


async def test_missing_scopes_are_named(twitch, agent):
    twitch.scopes.remove("user:manage:whispers")
    async with agent(1) as runtime:
        await warned(runtime, "lacks user:manage:whispers")
        await exchange(twitch, "one")
    twitch.scopes = ["chat:read", "chat:edit"]
    async with agent(0) as runtime:
        assert "lacks user:read:chat and user:write:chat" in await stopped(runtime)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("TWITCH_USERNAME", "ada"),
        ("TWITCH_CHANNEL", "my channel"),
        ("TWITCH_ACCESS_TOKEN", "two\nlines"),
        ("TWITCH_REFRESH_TOKEN", "without-a-client"),
        ("TWITCH_EVENTSUB_URL", "127.0.0.1"),
    ],
)
async def test_a_wrong_setting_is_named(twitch, agent, key, value):
    async with agent(0, **{key: value}) as runtime:
        assert key in await stopped(runtime)
    assert twitch.sockets == []


async def test_a_reply_carries_its_quote_and_markdown_becomes_plain_text(twitch, agent, model):
    async with agent() as runtime:
        twitch.say("@eliza_bot translate", reply={"parent_message_body": "Guten Tag"})
        await wait_until(lambda: twitch.sent)
        await runtime.get_service("twitch").post("channel:301", "**See** [it](https://a.example)")
        await wait_until(lambda: len(twitch.sent) == 2)
    assert "> Guten Tag\n" in model.requests[-1].messages[-1].text
    assert twitch.texts[1] == "See it (https://a.example)"


async def test_spaces_within_a_line_of_code_can_be_counted(twitch, agent):
    async with agent() as runtime:
        text = 'Run  it?\n```\n  "path": "a  b c"\n```\nSay  so.'
        await runtime.get_service("twitch").post("channel:301", text)
        await wait_until(lambda: twitch.sent)
    assert twitch.texts == ['Run it? "path": "a␣␣b c" Say so.']


async def test_many_channels_are_joined_at_twitchs_pace(twitch, agent, monkeypatch):
    names = [f"channel{number}" for number in range(45)]
    twitch.users |= {name: str(900 + number) for number, name in enumerate(names)}
    twitch.join_seconds = 1
    monkeypatch.setattr(_subscriptions, "_JOIN_SECONDS", 1, raising=False)
    async with agent(46, TWITCH_CHANNEL=",".join(names)):
        assert len(twitch.subscriptions) == 46
