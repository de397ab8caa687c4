"""Channels, threads, files, catching up, and trouble."""

import pytest
from eliza_plugin_mattermost._posts import Post

from eliza_core import Attachment
from eliza_core.testing import wait_until
from tests.support.http import Answer

slow = pytest.mark.slow


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.parametrize(
    ("written", "text", "mentioned"),
    [
        ("@Eliza: /new", "/new", True),
        (" /new", "/new", False),
        ("thanks, @eliza.", "thanks, @eliza.", True),
        ("@eliza", "@eliza", True),
        ("@eliza.b @eliza-2 a@eliza @channel", "@eliza.b @eliza-2 a@eliza @channel", False),
    ],
)
def test_only_the_bots_own_name_is_a_mention(written, text, mentioned):
    fields = {"id": "p", "channel_id": "c", "user_id": "u", "message": written}
    incoming = Post(fields, "O", "").read("eliza")
    assert (incoming.text, incoming.mentioned) == (text, mentioned)
    assert incoming.room == ("c:p" if mentioned else "c")


async def test_a_thread_is_answered_at_its_root_which_is_quoted_once(mattermost, serve, model):
    async with serve():
        root = mattermost.say("the build is red", user="bob", channel="town")["id"]
        await wait_until(lambda: mattermost.links)
        for text in ("@eliza why", "@eliza and now"):
            mattermost.say(text, channel="town", root_id=root)
        await wait_until(lambda: len(mattermost.sent) == 2)
    assert [post["root_id"] for post in mattermost.sent] == [root, root]
    first, _, second = (message.text for message in model.requests[-1].messages[-3:])
    assert "the build is red" in first
    assert "the build is red" not in second


@slow
async def test_a_reply_to_the_agents_post_needs_no_mention(mattermost, serve):
    async with serve(MATTERMOST_GROUP_PERMISSIONS='{"*": {"requireMention": true}}'):
        await wait_until(lambda: mattermost.links)
        mattermost.say("chatter", channel="town")
        root = mattermost.say("news", user="eliza", channel="town")["id"]
        mattermost.say("go on", channel="town", root_id=root)
        await wait_until(lambda: mattermost.sent)
    assert [post["root_id"] for post in mattermost.sent] == [root]


async def test_a_first_channel_between_two_requests_is_no_fault(mattermost, serve, caplog):
    no_channels = '[{"id": "app.channel.get_channels.not_found.app_error"}'
    mattermost.trouble["GET users/me/channels"] = [Answer(no_channels)]
    mattermost.say("before")
    async with serve():
        await wait_until(lambda: mattermost.links)
    assert "reconnecting" not in caplog.text


async def test_integrations_notices_and_junk_are_ignored(mattermost, serve):
    async with serve():
        await wait_until(lambda: mattermost.links)
        mattermost.say("/status", props={"from_webhook": "true"})
        mattermost.say("joined", type="system_join_channel")
        mattermost.links[0].write("{")
        mattermost.links[0].emit("posted", {"post": "[]"})
        mattermost.say("@channel, write to me@here.example " + "😀" * 16_000)
        await wait_until(lambda: mattermost.sent)
    [post] = mattermost.sent
    assert post["message"].startswith("re @\u200bchannel, write to me@here.example")
    assert (post["root_id"], post["props"]) == ("", {"unsafe_links": "true"})
    assert mattermost.connections == 1


@slow
@pytest.mark.parametrize("sandbox", ["off", "light"])
async def test_the_model_gets_files_forwards_and_previews(mattermost, serve, model, sandbox):
    embeds = [
        {"type": "permalink", "data": {"post": {"message": "passed on"}}},
        {"type": "opengraph", "data": {"title": "A page"}},
    ]
    async with serve(ELIZA_SANDBOX_MODE=sandbox):
        await wait_until(lambda: mattermost.links)
        file = mattermost.add_file("list.txt", b"milk and eggs", "text/plain; charset=utf-8")
        mattermost.say("look", files=[file], embeds=embeds)
        await wait_until(lambda: mattermost.sent)
    for words in ("milk and eggs", "[Forwarded] passed on", "[Link preview] A page"):
        assert words in model.requests[-1].messages[-1].text


@slow
async def test_it_catches_up_in_order_but_never_on_what_came_before_it(mattermost, serve):
    mattermost.say("ancient")
    async with serve():
        await wait_until(lambda: mattermost.links)
    mattermost.say("one")
    mattermost.say("regretted", delete_at=1)
    mattermost.say("two")
    mattermost.say("hello", user="eve")
    async with serve():
        await wait_until(lambda: len(mattermost.sent) == 3)
    ours = [text for text in mattermost.texts if mattermost.id("eve") not in text]
    assert ours == ["re one", "re two"]


@slow
async def test_a_silent_socket_is_replaced_and_a_revoked_token_stops_it(
    mattermost, serve, monkeypatch
):
    monkeypatch.setattr("eliza_plugin_mattermost._socket._QUIET_SECONDS", 0.2)
    mattermost.answers_pings = False
    async with serve() as runtime:
        await wait_until(lambda: mattermost.connections > 1)
        mattermost.answers_pings, mattermost.token = True, "another"
        await wait_until(lambda: runtime.reports["mattermost"].state == "degraded")
    assert "MATTERMOST_BOT_TOKEN" in runtime.reports["mattermost"].remedy


async def test_a_persons_token_is_refused(mattermost, serve):
    mattermost.is_bot = False
    async with serve() as runtime:
        await wait_until(lambda: runtime.reports["mattermost"].state == "degraded")
    assert "not a bot's" in runtime.reports["mattermost"].reason


@slow
async def test_a_file_is_named_where_sharing_is_off(mattermost, serve):
    mattermost.trouble["POST files"] = [Answer({"message": "File attachments are disabled"}, 501)]
    room = mattermost.say("hello")["channel_id"]
    async with serve() as runtime:
        file = Attachment(data=b"x", name="plan.txt")
        await runtime.send("here", room=room, source="mattermost", attachments=[file])
        await wait_until(lambda: len(mattermost.sent) == 2)
    assert "plan.txt" in mattermost.texts[1]


@slow
async def test_a_fault_in_the_channel_list_neither_skips_posts_nor_revives_old(mattermost, serve):
    fault = Answer('[{"id": "app.channel.get_channels.get.app_error", "status_code": 500}')
    mattermost.say("ancient")
    mattermost.trouble["GET users/me/channels"] = [fault] * 2
    async with serve():
        await wait_until(lambda: mattermost.links)
    mattermost.say("missed")
    mattermost.trouble["GET users/me/channels"] = [fault] * 2
    async with serve():
        await wait_until(lambda: mattermost.sent)
    assert mattermost.texts == ["re missed"]


@slow
async def test_a_root_that_is_no_valid_text_blocks_nothing(mattermost, serve):
    async with serve():
        await wait_until(lambda: mattermost.links)
        mattermost.say("odd", root_id="\ud800")
        mattermost.say("next")
        await wait_until(lambda: "re next" in mattermost.texts)
    assert mattermost.connections == 1
