"""Invitations, groups, files and gaps, on a real Synapse."""

import anyio
import pytest

from eliza_core import Action, Plugin
from eliza_core.testing import isolated_runtime, wait_until
from tests.support.http import Answer, Server


@pytest.fixture
def answers(owner, bot):
    """`await answers(room, n)` is the content of the agent's messages, once there are `n`."""

    async def wait(room, count):
        with anyio.fail_after(30):
            while len(events := owner.read(room, bot)) < count:  # noqa: ASYNC110 - polls a server
                await anyio.sleep(0.05)
        return [event["content"] for event in events]

    return wait


def bodies(contents):
    return [content["body"] for content in contents]


async def test_it_joins_for_those_it_would_hear_and_answers_no_history(
    synapse, serve, proxy, owner, bot, answers
):
    early = owner.create_room(bot, is_direct=True)
    owner.say(early, "before the first start")
    unwanted = synapse.stranger.create_room(bot, is_direct=True)
    late = owner.create_room()
    async with serve():
        await proxy.polling()
        owner.say(early, "now")
        assert bodies(await answers(early, 1)) == ["re now"]
    assert bot.rooms == {early}
    owner.say(late, "before the invitation")
    owner.invite(late, bot)
    owner.say(late, "before the join")
    async with serve(MATRIX_DM_POLICY="open"):
        assert bodies(await answers(late, 1)) == ["re before the join"]
    assert bot.rooms == {early, late, unwanted}


async def test_listed_rooms_are_joined_and_a_wrong_one_is_reported(serve, proxy, owner, bot):
    name = bot.id[1:].partition(":")[0]
    room = owner.create_room(preset="public_chat", room_alias_name=name)
    async with serve(MATRIX_ROOMS=f"#none:localhost,#{name}:localhost") as runtime:
        await proxy.polling()
        [warning] = runtime.reports["matrix"].warnings
    assert "could not join #none:localhost" in warning
    assert bot.rooms == {room}


async def test_a_gap_is_filled_in_order(serve, proxy, owner, bot, answers, monkeypatch):
    monkeypatch.setattr("eliza_plugin_matrix._timeline._PAGE", 2)
    room = owner.room_with(bot)
    owner.say(room, "old")
    async with serve():
        await proxy.polling()
    for number in range(7):
        owner.say(room, str(number))
    async with serve():
        assert bodies(await answers(room, 7)) == [f"re {number}" for number in range(7)]
    assert sum(request.path.endswith("/messages") for request in proxy.requests) >= 3


async def test_a_group_has_mentions_replies_and_threads(
    synapse, serve, proxy, owner, bot, model, answers
):
    def where(ctx):
        return f"group={ctx.message.is_group}"

    room = owner.room_with(bot)
    mention = {"m.mentions": {"user_ids": [bot.id]}}
    model.will("**no**")
    async with serve(Plugin(name="tools", actions=[Action(where)])):
        await proxy.polling()
        owner.say(room, "/where")
        assert bodies(await answers(room, 1)) == ["group=False"]
        owner.invite(room, synapse.stranger)
        asked = owner.say(room, f"{bot.id}: /where", mention)
        await answers(room, 2)
        edit = {"rel_type": "m.replace", "event_id": asked}
        owner.say(room, "* /where", mention | {"m.relates_to": edit})
        owner.say(room, "/where", mention | {"msgtype": "m.notice"})
        reply = {"m.in_reply_to": {"event_id": owner.read(room, bot)[-1]["event_id"]}}
        owner.say(room, f"> <{bot.id}> fallback\n\nsure?", {"m.relates_to": reply})
        await answers(room, 3)
        assert model.texts[-1].endswith("sure?")
        assert "> group=True" in model.texts[-1]
        assert "fallback" not in model.texts[-1]
        thread = {"rel_type": "m.thread", "event_id": asked}
        owner.say(room, "aside", mention | {"m.relates_to": thread})
        _, mentioned, replied, threaded = await answers(room, 4)
    assert mentioned["body"] == "group=True"
    assert mentioned["m.relates_to"] == {"m.in_reply_to": {"event_id": asked}}
    assert replied["formatted_body"] == "<p><strong>no</strong></p>"
    assert thread.items() <= threaded["m.relates_to"].items()
    assert len(model.texts) == 1, "a thread has its own history"


async def test_files_come_through_the_homeserver(serve, proxy, owner, bot, answers):
    async def look(runtime, request):
        return f"a picture of {request.data.decode()}"

    room = owner.room_with(bot)
    url = owner.call("POST", "/_matrix/media/v3/upload", content=b"cats")["content_uri"]
    image = {"msgtype": "m.image", "url": url, "info": {"mimetype": "image/png"}}
    eyes = Plugin(name="eyes", models={"IMAGE_DESCRIPTION": look})
    with Server(lambda request: Answer(b"dogs")) as cdn:
        async with serve(eyes, ELIZA_SANDBOX_MODE="all"):
            await proxy.polling()
            owner.say(room, "look", image | {"filename": "a.png"})
            await answers(room, 1)
            proxy.tricks["download"] = lambda _: Answer(status=307, headers={"Location": cdn.url})
            owner.say(room, "b.png", image)
            direct, redirected = bodies(await answers(room, 2))
    assert direct.startswith("re look")
    assert "a picture of cats" in direct
    assert "a picture of dogs" in redirected
    assert "authorization" not in cdn.requests[0].headers


@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_a_send_whose_answer_is_lost_arrives_once(
    anyio_backend, serve, proxy, owner, bot, model, answers
):
    def is_typing():
        return any("/typing/" in each.path and each.json["typing"] for each in proxy.requests)

    async def slowly(ctx):
        await wait_until(is_typing)
        return "one"

    room = owner.room_with(bot)
    proxy.tricks["/send/"] = proxy.cut
    async with serve(Plugin(name="tools", actions=[Action(slowly)])):
        await proxy.polling()
        owner.say(room, "/slowly")
        owner.say(room, "two")
        assert bodies(await answers(room, 2)) == ["one", "re two"]
    assert len(proxy.sends) == 3
    assert any("/typing/" in each.path and not each.json["typing"] for each in proxy.requests)


async def test_hostile_text_fits_and_pings_nobody(serve, proxy, owner, bot, answers):
    room = owner.room_with(bot)
    texts = ["@room " * 4000, "*<&>* " * 4000, "\x01" * 4000, "**" + "😀" * 5990 + "**"]
    async with serve() as runtime:
        for text in texts:
            await runtime.get_service("matrix").post(room, text)
        contents = await answers(room, len(texts))
    assert [body.replace("\u2060", "") for body in bodies(contents)] == texts
    assert "@room" not in contents[0]["body"]
    assert all(content["m.mentions"] == {} for content in contents)


async def test_an_encrypted_room_is_told_once(serve, proxy, owner, bot, answers):
    algorithm = {"algorithm": "m.megolm.v1.aes-sha2"}
    room = owner.create_room(
        bot, initial_state=[{"type": "m.room.encryption", "content": algorithm}]
    )
    async with serve() as runtime:
        await answers(room, 1)
        await proxy.polling()
        [warning] = runtime.reports["matrix"].warnings
    assert f"{room} is encrypted" in warning
    owner.say(room, "", algorithm | {"ciphertext": "AwgA"}, kind="m.room.encrypted")
    owner.say(room, "in the clear")
    async with serve() as runtime:
        notice, answer = bodies(await answers(room, 2))
        assert list(runtime.reports["matrix"].warnings) == [warning]
    assert "cannot read encrypted" in notice
    assert answer == "re in the clear"


async def test_a_cursor_that_is_refused_is_replaced(serve, proxy, owner, bot, answers):
    room = owner.room_with(bot)
    async with serve() as runtime:
        await proxy.polling()
        await runtime.get_service("matrix").save_state("since", "from-another-server")
    proxy.requests.clear()
    async with serve() as runtime:
        await wait_until(lambda: len(proxy.polls) > 1)
        owner.say(room, "still there?")
        assert bodies(await answers(room, 1)) == ["re still there?"]
        assert "may have been missed" in runtime.reports["matrix"].warnings[0]


async def test_the_token_of_another_account_is_refused(settings, owner):
    env = settings | {"MATRIX_USER_ID": owner.id}
    async with isolated_runtime(env=env, listen=True, strict=False) as runtime:
        await wait_until(lambda: runtime.reports["matrix"].state == "degraded")
        assert f"not to {owner.id}" in runtime.reports["matrix"].reason


async def test_a_sticker_and_a_poll_arrive(owner, bot, proxy, serve, answers):
    room = owner.room_with(bot)
    async with serve():
        await proxy.polling()
        owner.say(room, "a fox", kind="m.sticker")
        await answers(room, 1)
        owner.say(room, "Tea?", kind="org.matrix.msc3381.poll.start")
        sticker, poll = bodies(await answers(room, 2))
    assert sticker == "re [Sticker: a fox]"
    assert "cannot read that (a poll)" in poll
