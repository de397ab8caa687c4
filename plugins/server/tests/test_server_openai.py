"""The official OpenAI client, against the real server on loopback."""

from contextlib import asynccontextmanager

import openai
import pytest

from eliza_core import ModelError, ModelType, Plugin
from eliza_core.testing import ScriptedModel
from tests.support.server import TOKEN, listening

both_ways = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def connected(*plugins):
    async with listening(*plugins, ELIZA_API_TOKEN=TOKEN) as runtime:
        url = f"{runtime.get_service('server').url}/v1"
        async with openai.AsyncOpenAI(
            base_url=url, api_key=TOKEN, _strict_response_validation=True
        ) as client:
            yield client


async def ask(client, *contents, system=None, **options):
    """Send `contents` as alternate user and assistant messages, and return the answer."""
    messages = [{"role": "system", "content": system}] if system else []
    for index, content in enumerate(contents):
        messages.append({"role": "assistant" if index % 2 else "user", "content": content})
    answer = await client.chat.completions.create(model="any", messages=messages, **options)
    if not options.get("stream"):
        return answer.choices[0].message.content
    choices = [chunk.choices[0] async for chunk in answer]
    assert choices[-1].finish_reason == "stop"
    return "".join(choice.delta.content or "" for choice in choices)


async def rooms(client):
    """The room of each turn so far, oldest first."""
    turns = await client.get(str(client.base_url.join("../api/turns")), cast_to=object)
    return [turn["room"] for turn in reversed(turns)]


@both_ways
async def test_conversations_go_on_branch_and_stay_apart(stream):
    model = ScriptedModel("A", "B", "C", "D", "E")
    async with connected(model) as client:
        assert await ask(client, "one", stream=stream) == "A"
        assert await ask(client, "unrelated", stream=stream) == "B"
        assert model.texts == ["unrelated"]
        await ask(client, "one", "A", "two", stream=stream)
        assert model.texts == ["one", "A", "two"]
        await ask(client, "one", "A", "two, edited", stream=stream)
        assert model.texts == ["one", "A", "two, edited"]
        await ask(client, "one", "A", "two", "C", "three", stream=stream)
        assert model.texts == ["one", "A", "two", "C", "three"]
        first, unrelated, second, branch, third = await rooms(client)
    assert first == second == third
    assert len({first, unrelated, branch}) == 3


@pytest.mark.parametrize(
    ("naming", "room"),
    [({"user": "ann"}, "user:ann"), ({"user": "ann", "metadata": {"conversation_id": "c"}}, "c")],
)
async def test_a_named_room_remembers(naming, room):
    model = ScriptedModel("ok")
    async with connected(model) as client:
        await ask(client, "before", "earlier", "one", **naming)
        await ask(client, "two", **naming)
        await ask(client, "two", "ok", "three", **naming)
        assert model.texts == ["before", "earlier", "one", "ok", "two", "ok", "three"]
        assert await rooms(client) == [room] * 3


@both_ways
async def test_a_system_message_holds_for_its_own_request(stream):
    model = ScriptedModel()
    async with connected(model) as client:
        await ask(client, "hi", system="Answer in Welsh.", user="ann", stream=stream)
        await ask(client, "hi", user="ann", stream=stream)
    assert ["in Welsh" in request.system for request in model.requests] == [True, False]
    assert "You are Eliza" in model.requests[0].system


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


async def test_an_image_becomes_an_attachment():
    def describe(runtime, request):
        return f"{request.media_type} of {request.data.decode()}"

    model = ScriptedModel()
    eyes = Plugin(name="eyes", models={ModelType.IMAGE_DESCRIPTION: describe})
    async with connected(model, eyes) as client:
        await ask(client, [{"type": "text", "text": "What?"}, image("data:image/png;base64,Y2F0")])
    assert model.texts[0].startswith("What?")
    assert "image/png of cat" in model.texts[0]


async def test_refusals_have_openais_shape():
    async with connected() as client:
        assert [model.id async for model in client.models.list()] == ["Eliza"]
        for contents, options, problem in [
            ([[image(f"{client.base_url}cat.png")]], {}, "no other is fetched"),
            ([[image("data:image/png;base64,é")]], {}, "not valid base64"),
            ([[{"type": "input_audio"}]], {}, "part of 'content'"),
            ([5], {}, "'content' must be"),
            ([], {}, "must end with"),
            (["a", "b"], {"stream": True}, "must end with"),
            (["a"], {"n": 2}, "'n'"),
            (["a"], {"metadata": "x"}, "'metadata'"),
        ]:
            with pytest.raises(openai.BadRequestError) as refused:
                await ask(client, *contents, **options)
            assert problem in refused.value.body["message"]
        with pytest.raises(openai.AuthenticationError) as refused:
            await client.with_options(api_key="wrong").models.list()
        assert refused.value.type == "authentication_error"


@both_ways
async def test_a_failed_turn_raises_and_is_not_repeated(stream):
    async with connected(ScriptedModel(ModelError("out of credit"))) as client:
        with pytest.raises(openai.APIError, match="out of credit"):
            await ask(client, "hi", stream=stream)
        assert len(await rooms(client)) == 1
