"""What the contract suite leaves out: quirks, late errors, isolation and the public factory."""

import json
import subprocess
import sys
from pathlib import Path

import eliza_plugin_openai
import pytest
from eliza_plugin_openai import compatible_provider

from eliza_core import (
    Action,
    ChatMessage,
    EmbeddingRequest,
    ModelError,
    ModelType,
    Plugin,
    PromptTooLongError,
    TextRequest,
    Tool,
    ToolCall,
    Usage,
)
from eliza_core.testing import isolated_runtime
from tests.providers.dialects.openai import CASES, USUAL, case, chat, sse
from tests.providers.fake import KEY, Fail, FakeModel, Say
from tests.support.http import Answer, Server

BY_ID = {each.id: each for each in CASES}
OPENAI_CHAT = case("openai", chat(*USUAL))
HI = [ChatMessage(role="user", text="hi")]
POISON = {
    "OPENAI_API_KEY": "poison-key",
    "OPENAI_ADMIN_KEY": "poison-admin",
    "OPENAI_ORG_ID": "poison-org",
    "OPENAI_PROJECT_ID": "poison-project",
    "OPENAI_WEBHOOK_SECRET": "poison-webhook",
    "OPENAI_CUSTOM_HEADERS": "X-Poison: poison\nauthorization: Bearer poison\nAccept: poison",
    "OPENAI_API_TYPE": "azure",
    "OPENAI_API_VERSION": "poison-version",
    "AZURE_OPENAI_API_KEY": "poison-azure",
    "AZURE_OPENAI_AD_TOKEN": "poison-token",
}
on_asyncio = pytest.mark.parametrize("anyio_backend", ["asyncio"])
# httpx2 leaves its inner generators to the collector when a reader stops early, as the SDK does
# at [DONE]. The connection is released, but trio warns.
stops_reading_early = pytest.mark.filterwarnings(
    "ignore:Async generator 'httpcore2:ResourceWarning"
)


async def weather(ctx, city: str):
    """Tell the weather."""
    return f"rain in {city}"


TOOLS = Plugin(name="tools", actions=[Action(weather)])


async def ask(case, server, env=None, **request):
    async with isolated_runtime(
        env=case.env(server) | {"ELIZA_MODEL_RETRIES": "0"} | (env or {})
    ) as runtime:
        request = TextRequest(**{"messages": HI, **request})
        return await runtime.use_model(ModelType.TEXT_LARGE, request)


async def play(provider, answer):
    """Give the provider one literal answer."""
    with Server(lambda _: answer) as server:
        server.base_url = server.url
        return await ask(BY_ID[provider], server, stream=answer.chunks is not None)


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def ended(**response):
    return {"type": "response.completed", "response": response}


@pytest.mark.parametrize("case", [BY_ID["openai"], OPENAI_CHAT], ids=["responses", "chat"])
@stops_reading_early
async def test_a_streamed_tool_loop_on_either_event_loop(case):
    with case.serve(Say(calls=[("weather", {"city": "Oslo"})]), Say("It is wet.")) as fake:
        async with (
            isolated_runtime(TOOLS, env=case.env(fake)) as runtime,
            runtime.stream("hi") as stream,
        ):
            assert [piece async for piece in stream] == ["It is", " wet."]
    assert fake.asked[-1].messages[-1] == ("tool", "rain in Oslo")


@stops_reading_early
async def test_leaving_a_stream_early_spoils_no_later_call():
    case = BY_ID["groq"]
    with case.serve(Say("word " * 200), Say("ok")) as fake:
        async with isolated_runtime(env=case.env(fake)) as runtime:
            async with runtime.stream("hi") as stream:
                async for _ in stream:
                    break
            assert (await runtime.chat("again")).text == "ok"


@on_asyncio
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
async def test_every_option_and_a_tool_turn_begun_by_another_provider(case):
    call = ToolCall(id="toolu_01-from-elsewhere", name="weather", arguments={"city": "Oslo"})
    messages = [
        ChatMessage(role="assistant", text="Welcome."),
        *HI,
        ChatMessage(role="assistant", text="", tool_calls=[call]),
        ChatMessage(role="tool", text="rain", call=call),
        *HI,
    ]
    tools = [Tool(name="weather", description="Weather.", parameters={"type": "object"})]
    options = {"tool_choice": "none", "temperature": 0, "max_tokens": 50, "model": "m"}
    with case.serve(Say("ok")) as fake:
        await ask(case, fake, messages=messages, tools=tools, **options)
    body = fake.requests[0].json
    assert body["temperature"] == 0
    assert [value for name, value in body.items() if name.startswith("max_")] == [50]
    assert "tools" not in body or body["tool_choice"] == "none"


@on_asyncio
@pytest.mark.parametrize(
    ("case", "model", "sent"),
    [
        (OPENAI_CHAT, "smol", {"max_tokens": 50, "temperature": 1}),
        (OPENAI_CHAT, "gpt-6-luna", {"max_completion_tokens": 50}),
        (
            BY_ID["openai"],
            "gpt-6-luna",
            {"max_output_tokens": 50, "store": False, "include": ["reasoning.encrypted_content"]},
        ),
    ],
)
async def test_reasoning_models_get_only_the_options_they_accept(case, model, sent):
    with case.serve(Say("ok")) as fake:
        await ask(case, fake, model=model, temperature=1, max_tokens=50)
    body = fake.requests[0].json
    usual = {"model", "messages", "input", "stream", "stream_options"}
    assert {name: body[name] for name in body.keys() - usual} == sent


@on_asyncio
async def test_a_call_that_was_not_run_is_not_sent_back():
    case = BY_ID["openai"]
    with case.serve(Say(calls=[("weather", {}), ("weather", {})]), Say("ok")) as fake:
        first = await ask(case, fake)
        calls = first.tool_calls[:1]
        turn = [
            ChatMessage(
                role="assistant", text="", tool_calls=calls, provider_data=first.provider_data
            ),
            ChatMessage(role="tool", text="rain", call=calls[0]),
        ]
        await ask(case, fake, messages=[*HI, *turn])
    kinds = [item["type"] for item in fake.requests[-1].json["input"]]
    assert kinds == ["message", "reasoning", "function_call", "function_call_output"]


@on_asyncio
@pytest.mark.parametrize(
    ("provider", "answer", "words", "retryable"),
    [
        ("openrouter", sse(delta(content="a"), {"error": {"code": 502}}), "502", True),
        ("openrouter", Answer({"error": {"code": 402}}), "Add credit", False),
        ("openrouter", sse({"choices": [{"error": {"code": 429}}]}), "429", True),
        ("deepseek", sse(delta("insufficient_system_resource")), "insufficient_system", True),
        ("xai", sse(delta(content="a")), "ended early", True),
        ("xai", sse(delta("stop", refusal="I cannot")), "refused to answer: I cannot", False),
        ("zai", sse(delta("sensitive", content="a")), "refused", False),
        ("groq", Answer("<html>", headers={"Content-Type": "text/html"}), "GROQ_BASE_URL", False),
        ("groq", Answer({"choices": []}), "malformed", False),
        ("groq", sse(delta("stop", content=7)), "malformed", False),
        ("openai", sse({"type": "error", "code": "rate_limit_exceeded"}), "429", True),
        ("openai", sse(ended(status="failed", error={"code": "server_error"})), "500", True),
        ("openai", sse(ended(incomplete_details={"reason": "content_filter"})), "refused", False),
        (
            "openai",
            sse(
                ended(
                    output=[{"type": "message", "content": [{"type": "refusal", "refusal": "No"}]}]
                )
            ),
            "refused to answer: No",
            False,
        ),
        ("perplexity", sse({"type": "response.failed", "error": {"message": "x1"}}), "x1", True),
    ],
)
async def test_a_failure_behind_a_200_is_an_error(provider, answer, words, retryable):
    with pytest.raises(ModelError, match=words) as failure:
        await play(provider, answer)
    assert failure.value.retryable is retryable
    assert failure.value.remedy


@on_asyncio
async def test_an_overlong_prompt_is_known_inside_a_stream():
    with pytest.raises(PromptTooLongError):
        await play("openai", sse({"type": "error", "code": "context_length_exceeded"}))


@on_asyncio
async def test_a_full_context_behind_a_500_gets_less_history():
    with OPENAI_CHAT.serve(*[Say("ok")] * 6, Fail("full"), Say("fits")) as fake:
        async with isolated_runtime(env=OPENAI_CHAT.env(fake)) as runtime:
            for _ in range(6):
                await runtime.chat("word " * 200)
            assert (await runtime.chat("again")).text == "fits"
    assert len(fake.asked[-1].messages) < len(fake.asked[-2].messages)


@on_asyncio
async def test_a_call_that_groq_could_not_parse_is_worth_a_retry():
    with BY_ID["groq"].serve(Fail("tool use")) as fake, pytest.raises(ModelError) as failure:
        await ask(BY_ID["groq"], fake)
    assert failure.value.retryable


@on_asyncio
async def test_a_missing_model_names_the_setting_that_chose_it():
    env = {"OPENAI_SMALL_MODEL": "gone", "MODEL_PROVIDER": "openai/mine"}
    with OPENAI_CHAT.serve(Fail("model")) as fake:
        async with isolated_runtime(env=OPENAI_CHAT.env(fake) | env) as runtime:
            with pytest.raises(ModelError, match=r"gone.*OPENAI_SMALL_MODEL"):
                await runtime.use_model(ModelType.TEXT_SMALL, "hi")


@on_asyncio
async def test_commentary_is_not_added_to_the_final_answer():
    events = []
    for phase in ("commentary", "final_answer"):
        item = {"type": "message", "phase": phase}
        content = {"content": [{"type": "output_text", "text": "Yes."}]}
        events += [
            {"type": "response.output_item.added", "item": item},
            {"type": "response.output_text.delta", "delta": "Yes."},
            {"type": "response.output_item.done", "item": item | content},
        ]
    with Server(lambda _: sse(*events, ended(status="completed"))) as server:
        server.base_url = server.url
        async with isolated_runtime(env=BY_ID["openai"].env(server)) as runtime:
            assert (await runtime.chat("hi")).text == "Yes."
            async with runtime.stream("hi") as stream:
                assert [piece async for piece in stream] == ["Yes."]


@on_asyncio
async def test_together_embeds_only_with_a_model_that_is_named():
    case, config = BY_ID["together"], {"plugins": {"deny": ["local-embedding"]}}
    with case.serve() as fake:
        async with isolated_runtime(env=case.env(fake), config=config) as runtime:
            with pytest.raises(ModelError, match="TOGETHER_EMBEDDING_MODEL"):
                await runtime.use_model(ModelType.TEXT_EMBEDDING, "hi")
        env = case.env(fake) | {"TOGETHER_EMBEDDING_MODEL": "own"}
        async with isolated_runtime(env=env, config=config) as runtime:
            await runtime.use_model(ModelType.TEXT_EMBEDDING, "hi")
    assert [asked.model for asked in fake.asked] == ["own"]


@on_asyncio
async def test_thoughts_stay_out_of_the_text_and_count_as_output():
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Yes."}]
    usage = {"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 15}
    response = await play("mistral", sse(delta("stop", content=parts) | {"usage": usage}))
    assert (response.text, response.usage) == ("Yes.", Usage(input_tokens=3, output_tokens=12))


@on_asyncio
async def test_calls_that_share_an_index_stay_apart():
    calls = [{"index": 0, "id": n, "function": {"name": n, "arguments": {"n": n}}} for n in "ab"]
    response = await play("mistral", sse(delta("tool_calls", tool_calls=calls)))
    assert list(response.tool_calls) == [ToolCall(id=n, name=n, arguments={"n": n}) for n in "ab"]


@on_asyncio
@pytest.mark.parametrize("provider", ["cohere", "perplexity"])
async def test_many_texts_are_embedded_in_batches_and_in_order(provider):
    case, request = BY_ID[provider], EmbeddingRequest(texts=["x" * n for n in range(1, 101)])
    with case.serve() as fake:
        async with isolated_runtime(env=case.env(fake)) as runtime:
            response = await runtime.use_model(ModelType.TEXT_EMBEDDING, request)
    assert [vector[0] for vector in response.vectors] == list(range(1, 101))
    assert response.usage.input_tokens == 22


@on_asyncio
@pytest.mark.parametrize(
    "env",
    [
        {"GROQ_BASE_URL": "127.0.0.1/v1"},
        {"GROQ_BASE_URL": "http://127.0.0.1:port"},
        {"GROQ_API_KEY": "two\nlines-of-key"},
        {"GROQ_API_KEY": "“quoted-lines-of-key”"},
    ],
)
async def test_a_bad_setting_is_named_and_not_quoted(env):
    with BY_ID["groq"].serve() as fake, pytest.raises(ModelError, match=next(iter(env))) as failure:
        await ask(BY_ID["groq"], fake, env)
    assert "lines-of-key" not in str(failure.value)
    assert (fake.requests, failure.value.retryable) == ([], False)


@on_asyncio
@pytest.mark.parametrize("name", ["openai", "groq", "keyless"])
async def test_no_variable_of_the_process_reaches_a_request(name, monkeypatch):
    provider = BY_ID.get(name, case(name, chat(*USUAL)))
    key = KEY if name in BY_ID else None
    with Server(lambda _: Answer()) as trap, FakeModel(provider.dialect(), Say("ok"), key=key) as f:
        urls = dict.fromkeys(["OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT"], trap.url)
        for variable, value in (POISON | urls).items():
            monkeypatch.setenv(variable, value)
        keyless = compatible_provider(
            name, base_url=f.base_url, large_model="m", key_required=False
        )
        async with (
            isolated_runtime(env=provider.env(f)) if key else isolated_runtime(keyless) as runtime
        ):
            assert (await runtime.chat("hi")).text == "ok"
    assert "poison" not in repr(f.requests).lower()
    assert trap.requests == []


@on_asyncio
@pytest.mark.parametrize(("name", "sent"), [("openai", ["org", "project"]), ("xai", [None, None])])
async def test_the_organisation_settings_go_to_openai_alone(name, sent):
    with BY_ID[name].serve(Say("ok")) as fake:
        await ask(BY_ID[name], fake, {"OPENAI_ORG_ID": "org", "OPENAI_PROJECT_ID": "project"})
    headers = fake.requests[0].headers
    assert [headers.get("openai-organization"), headers.get("openai-project")] == sent


@on_asyncio
@pytest.mark.parametrize(
    ("url", "protocol"),
    [
        ("https://api.openai.com/v1", "responses"),
        ("https://eu.api.openai.com/v1", "responses"),
        ("http://127.0.0.1/v1", "chat"),
    ],
)
async def test_the_base_url_picks_the_protocol(url, protocol, monkeypatch):
    async def name_the_protocol(endpoint, request):
        return str(endpoint.protocol)

    monkeypatch.setattr("eliza_plugin_openai._plugin.answer", name_the_protocol)
    async with isolated_runtime(env={"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": url}) as runtime:
        assert (await runtime.chat("hi")).text == protocol


@on_asyncio
async def test_the_factory_makes_a_provider_with_its_own_settings():
    with FakeModel(chat(*USUAL)(), Say("ok")) as fake:
        plugin = compatible_provider(
            "my-llm", base_url=fake.base_url, large_model="big", embedding_model="vec"
        )
        async with isolated_runtime(plugin, strict=False) as runtime:
            assert runtime.reports["my-llm"].state == "needs-config"
        env = {"MY_LLM_API_KEY": KEY, "MY_LLM_LARGE_MODEL": "bigger"}
        async with isolated_runtime(plugin, env=env) as runtime:
            await runtime.use_model(ModelType.TEXT_SMALL, "hi")
            await runtime.use_model(ModelType.TEXT_EMBEDDING, "hi")
            assert runtime.model_provider(ModelType.IMAGE_DESCRIPTION) is None
    assert [asked.model for asked in fake.asked] == ["bigger", "vec"]


def test_the_readme_gives_each_providers_defaults():
    rows = (Path(__file__).parents[1] / "README.md").read_text("utf-8").splitlines()
    for each in CASES:
        plugin = getattr(eliza_plugin_openai, each.id.replace("-", "_"))
        [row] = [row for row in rows if row.startswith(f"| `{each.id}` | `{each.prefix}` |")]
        defaults = [s.default for s in plugin.settings if s.key.endswith("_MODEL") and s.default]
        assert all(f"`{default}`" in row for default in defaults)


FIRST_CALL = """
import json, sys, threading, anyio
from eliza_core import create_runtime

class Watch:
    def find_spec(self, name, *_):
        if name == "openai":
            print("imported on the loop:", threading.current_thread() is threading.main_thread())

async def main():
    async with create_runtime(env=json.loads(sys.argv[1])) as runtime:
        print("started")
        print((await runtime.chat("hi")).text)

sys.meta_path.insert(0, Watch())
anyio.run(main)
"""


def test_the_sdk_is_imported_by_the_first_call_in_a_thread(monkeypatch):
    for variable, value in (POISON | {"OPENAI_LOG": "debug"}).items():
        monkeypatch.setenv(variable, value)
    with BY_ID["groq"].serve(Say("ok")) as fake:
        command = [sys.executable, "-c", FIRST_CALL, json.dumps(BY_ID["groq"].env(fake))]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["started", "imported on the loop: False", "ok"]
    assert KEY not in done.stderr
    assert "poison" not in repr(fake.requests).lower()


HALF = b'data: {"choices": [{"delta": {"content": "Half"}}]}\r\n\r\n'


@stops_reading_early
@pytest.mark.parametrize(
    "failure",
    [
        b'error: {"code": 400, "message": "the grammar broke"}\n\n',
        b"error: the grammar broke\n\n",
        b'data: {"object": "error", "code": 400, "message": "the grammar broke"}\n\n',
    ],
)
async def test_an_error_in_a_local_servers_own_form_is_not_an_answer(failure):
    with pytest.raises(ModelError, match="the grammar broke"):
        await play("groq", Answer(chunks=[HALF, failure, b"data: [DONE]\n\n"]))


@stops_reading_early
async def test_the_last_event_may_lack_its_blank_line():
    assert (await play("groq", Answer(chunks=[HALF, b"data: [DONE]\n"]))).text == "Half"


def test_eliza_cloud_has_its_own_address_and_model():
    defaults = {each.key: each.default for each in eliza_plugin_openai.elizacloud.settings}
    assert defaults["ELIZAOS_CLOUD_BASE_URL"] == "https://api.eliza.app/api/v1"
    assert defaults["ELIZAOS_CLOUD_LARGE_MODEL"] == "qwen-3.8-27b"
