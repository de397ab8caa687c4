import json

import anyio
import pytest

from eliza_core import (
    Attachment,
    BusyError,
    Character,
    Evaluator,
    EventType,
    Message,
    MessageError,
    ModelError,
    ModelType,
    NotRunningError,
    Plugin,
    PromptTooLongError,
    Provider,
    ProviderResult,
    Request,
    Route,
    Verdict,
)
from eliza_core._runtime.host import rooms
from eliza_core.testing import ScriptedModel, wait_until
from tests.support.agents import agent


class Gate:
    """A model that echoes once it is opened."""

    def __init__(self):
        self.opened, self.entered = anyio.Event(), []
        self.plugin = Plugin(name="gate", models={ModelType.TEXT_LARGE: self.answer})

    async def answer(self, runtime, request):
        self.entered.append([message.text for message in request.messages])
        await self.opened.wait()
        return f"re {request.messages[-1].text}"


async def test_history_survives_a_restart_and_stays_in_its_room_and_source(tmp_path):
    async with agent(ScriptedModel("noted"), state_dir=tmp_path) as runtime:
        await runtime.chat("one", room="r")
        await runtime.chat("another room")
        await runtime.handle_message(Message(text="another source", room="r", source="irc"))
    model = ScriptedModel()
    async with agent(model, state_dir=tmp_path) as runtime:
        await runtime.chat("two", room="r")
    assert [(m.role, m.text) for m in model.requests[0].messages] == [
        ("user", "one"),
        ("assistant", "noted"),
        ("user", "two"),
    ]


async def test_history_is_cut_to_the_conversation_length_and_to_the_token_budget():
    model = ScriptedModel()
    async with agent(
        model, env={"CONVERSATION_LENGTH": "3", "MAX_PROMPT_TOKENS": "2000"}
    ) as runtime:
        for text in ("a", "b", "c"):
            await runtime.chat(text)
        assert model.texts == ["b", "ok", "c"]
        await runtime.chat("long " * 5000)
        await runtime.chat("d")
        assert model.texts == ["[The conversation begins.]", "ok", "d"]


async def test_a_prompt_that_the_model_finds_too_long_is_sent_with_less_history():
    def picky(request):
        if sum(len(message.text) for message in request.messages) > 5:
            raise PromptTooLongError("too long", remedy="Say less.")
        return "k"

    model = ScriptedModel(picky)
    async with agent(model) as runtime:
        for text in "abcde":
            assert (await runtime.chat(text)).text == "k"
        assert model.texts[-3:] == ["d", "k", "e"]
        with pytest.raises(PromptTooLongError, match="Say less"):
            await runtime.chat("too long by itself")


async def test_the_character_opens_the_system_prompt():
    character = Character(
        name="Mila",
        bio="{{name}} sails.",
        style=["Be brief."],
        message_examples=[[("{{user1}}", "hi"), ("Mila", "ahoy")]],
    )
    model = ScriptedModel()
    async with agent(model, character=character) as runtime:
        await runtime.chat("hi")
    system = model.requests[0].system
    assert system.startswith("You are Mila.")
    assert all(part in system for part in ("Mila sails.", "Be brief.", "User1: hi\nMila: ahoy"))


async def test_providers_join_by_position_and_a_failure_leaves_a_marker():
    def fail(*_):
        raise ValueError("boom")

    providers = [
        Provider(name="late", position=5, get=lambda *_: ProviderResult(text="L", values={"v": 2})),
        Provider(
            name="soon", position=-5, get=lambda *_: ProviderResult(text="S", values={"v": 1})
        ),
        Provider(name="bad", get=fail),
        Provider(name="quiet", get=lambda *_: None),
        Provider(name="asked", dynamic=True, position=6, get=lambda *_: "D"),
        Provider(name="hidden", private=True, get=lambda *_: "P"),
    ]
    config = {"plugins": {"deny": ["eliza"]}}
    async with agent(Plugin(name="p", providers=providers), config=config) as runtime:
        state = await runtime.compose_state(Message(text="hi"))
        named = await runtime.compose_state(Message(text="hi"), include=["asked", "hidden"])
    assert state.text == "S\n\n[Provider bad error: boom]\n\nL"
    assert (state.values, state.results["bad"].data) == ({"v": 2}, {"_providerError": True})
    assert (named.text, named.results["hidden"].text) == (f"{state.text}\n\nD", "P")


async def test_one_room_takes_turns_in_order_while_others_go_on():
    gate = Gate()
    async with agent(gate) as runtime, anyio.create_task_group() as group:
        for text, room in [("1", "a"), ("2", "a"), ("3", "a"), ("x", "b")]:
            group.start_soon(runtime.handle_message, Message(text=text, room=room))
            await anyio.wait_all_tasks_blocked()
        await wait_until(lambda: len(gate.entered) == 2)
        assert gate.entered == [["1"], ["x"]]
        gate.opened.set()
    assert gate.entered[-1] == ["1", "re 1", "2", "re 2", "3"]


async def test_a_full_queue_refuses_before_accepting(monkeypatch):
    monkeypatch.setattr(rooms, "MAX_PER_ROOM", 1)
    gate = Gate()
    async with agent(gate) as runtime, anyio.create_task_group() as group:
        group.start_soon(runtime.chat, "first")
        await wait_until(lambda: gate.entered)
        with pytest.raises(BusyError):
            await runtime.chat("refused")
        gate.opened.set()


async def test_stop_lets_accepted_turns_finish():
    gate, replies = Gate(), []

    async def ask(text):
        replies.append((await runtime.chat(text)).text)

    runtime = agent(gate)
    await runtime.initialize()
    async with anyio.create_task_group() as group:
        for job, *arguments in [(ask, "1"), (ask, "2"), (runtime.stop,)]:
            group.start_soon(job, *arguments)
            await anyio.wait_all_tasks_blocked()
        with pytest.raises(NotRunningError):
            await runtime.chat("late")
        gate.opened.set()
    assert replies == ["re 1", "re 2"]


async def test_turns_that_outlast_the_stop_are_told_and_keep_their_messages(tmp_path):
    gate, ended = Gate(), []
    listener = Plugin(name="p", events={"RUN_ENDED": lambda ctx: ended.append(ctx.data["error"])})
    env = {"ELIZA_PLUGIN_TIMEOUT": "1"}
    async with (
        agent(gate, listener, env=env, state_dir=tmp_path) as runtime,
        runtime.stream("first") as first,
        runtime.stream("second") as second,
    ):
        await runtime.stop()
        for stream in (first, second):
            with pytest.raises(NotRunningError, match="before this turn was finished"):
                await anext(aiter(stream))
    assert ended == ["the turn was cancelled"] * 2
    model = ScriptedModel()
    async with agent(model, state_dir=tmp_path) as runtime:
        await runtime.chat("third")
    assert model.texts == ["first\n\nsecond", "[No reply was given.]", "third"]


async def test_the_wrong_type_is_a_clear_error():
    async with agent() as runtime:
        for call in (
            runtime.chat(None),
            runtime.chat("hi", room=None),
            runtime.handle_message("a"),
        ):
            with pytest.raises(MessageError, match=r"NoneType|str is not a Message"):
                await call


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (Message(text="é" * 600_000), "1 MB"),
        (Message(text=" \n"), "empty"),
        (Message(text="a", attachments=[Attachment(data=bytes(20 * 2**20 + 1))]), "20 MB"),
        *((Message(text="a", created_at=at), "created_at") for at in (float("nan"), None, "noon")),
    ],
    ids=["long", "empty", "attachment", "nan", "no time", "text as time"],
)
async def test_a_message_past_the_limits_is_refused_and_not_stored(message, cause):
    model = ScriptedModel()
    async with agent(model) as runtime:
        with pytest.raises(MessageError, match=cause):
            await runtime.handle_message(message)
        await runtime.chat("next")
    assert model.texts == ["next"]


async def test_a_redelivered_message_is_answered_once():
    model, message = (
        ScriptedModel(ModelError("down"), "first", "second"),
        Message(text="hi \ud83d\0"),
    )
    async with agent(model) as runtime:
        with pytest.raises(ModelError):
            await runtime.handle_message(message)
        assert [(await runtime.handle_message(message)).text for _ in range(2)] == ["first"] * 2
    assert model.texts == ["hi \ufffd\0"]


@pytest.mark.parametrize(
    ("fields", "decision", "expected"),
    [
        ({"text": "hello", "mentioned": True}, [], "reply"),
        ({"text": "hello, ELIZA!"}, [], "reply"),
        ({"text": "hello Elizabeth"}, ["IGNORE"], ""),
        ({"text": "hello"}, ["respond."], "reply"),
        ({"text": "hello"}, ["STOP"], ""),
        ({"text": "hello"}, [ModelError("down")], ""),
    ],
)
async def test_in_a_group_the_agent_answers_what_is_meant_for_it(fields, decision, expected):
    async with agent(ScriptedModel(*decision, "reply")) as runtime:
        assert (await runtime.handle_message(Message(is_group=True, **fields))).text == expected


async def test_pre_evaluators_can_rewrite_or_block_and_history_follows():
    def guard(ctx):
        text = ctx.message.text
        return Verdict(block=True) if text == "spam" else Verdict(text=text.replace("1234", "#"))

    model = ScriptedModel()
    async with agent(
        model, Plugin(name="p", evaluators=[Evaluator(guard, phase="pre")])
    ) as runtime:
        await runtime.chat("pin 1234")
        assert (await runtime.chat("spam")).text == ""
        await runtime.chat("bye")
    assert model.texts == ["pin #", "ok", "bye"]


async def test_post_evaluators_do_not_hold_up_the_reply():
    seen, go = [], anyio.Event()

    async def note(ctx):
        await go.wait()
        seen.append(ctx.reply.text)

    async with agent(ScriptedModel(), Plugin(name="p", evaluators=[Evaluator(note)])) as runtime:
        await runtime.chat("hi")
        go.set()
        await runtime.wait_until_idle()
        assert seen == ["ok"]


async def test_events_tell_the_story_of_a_turn_and_of_a_failed_one():
    seen = []

    async def note(ctx):
        seen.append(ctx)

    listener = Plugin(name="p", events=dict.fromkeys([*EventType, "mine"], note))
    async with agent(ScriptedModel("ok", ModelError("down")), listener) as runtime:
        reply = await runtime.chat("hi")
        with pytest.raises(ModelError):
            await runtime.chat("again")
        await runtime.emit("mine", name="Ada")
    assert [event.name for event in seen] == [
        *["MESSAGE_RECEIVED", "MODEL_USED", "MESSAGE_SENT", "RUN_ENDED"],
        *["MESSAGE_RECEIVED", "RUN_ENDED", "mine"],
    ]
    assert "down" in seen[-2].data["error"]
    assert seen[-1].data == {"name": "Ada"}
    assert ("model", "script") in [(span.kind, span.plugin) for span in reply.spans]


async def test_routes_answer_under_their_plugins_id():
    routes = [
        Route(path="/items/{id}", handler=lambda ctx: {"id": ctx.params["id"]}),
        Route(path="/hook", method="POST", public=True, handler=lambda ctx: 1 / 0),
    ]
    async with agent(Plugin(name="shop", routes=routes)) as runtime:

        async def ask(path, **fields):
            response = await runtime.handle_request(Request(path=path, **fields))
            return response.status, json.loads(response.body)

        assert await ask("/shop/items/7", authorized=True) == (200, {"id": "7"})
        assert (await ask("/shop/items/7"))[0] == 401
        assert (await ask("/shop/other", authorized=True))[0] == 404
        assert (await ask("/shop/hook", authorized=True))[0] == 405
        assert await ask("/shop/hook", method="POST") == (500, {"error": "the route failed"})
