"""Faults that MCP hosts keep having. Numbers 6 and 10 need HTTP, and are tested there."""

import base64
import json
import re

import anyio
import pytest

from eliza_core import EventType, Plugin
from eliza_core.testing import ScriptedModel, tool_call, wait_until
from plugins.mcp.tests.mcp_support import Scripted, actions, agent, say, warnings

pytestmark = pytest.mark.slow


@pytest.fixture
def server(tmp_path):
    return Scripted(tmp_path)


async def test_1_processes_do_not_pile_up(server):
    async with agent(server.block(child=True)) as runtime:
        first = server.living()
        assert len(first) == 2
        await say(runtime, "/srv_die")
        assert await say(runtime, "/srv_echo") == "echo {}"
        await runtime.reload_plugin("mcp-srv")
        await wait_until(lambda: len(server.living()) == 2)
        assert set(first).isdisjoint(server.living())
    await wait_until(lambda: not server.living())


async def test_2_any_name_becomes_one_that_models_take(server):
    names = ["files.read", "files/read", "files_read", "x" * 128, "x" * 127, "größe"]
    async with agent(server.block(tools=[{"name": name} for name in names])) as runtime:
        offered = list(actions(runtime))
        assert all(re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII) for name in offered)
        assert [await say(runtime, f"/{name}") for name in offered] == [f"{n} {{}}" for n in names]
    async with agent(server.block(tools=[{"name": names[1]}])) as runtime:
        assert list(actions(runtime)) == [offered[1]]


async def test_3_a_bad_schema_costs_that_tool_alone(server):
    odd = {"type": "object", "properties": {"ctx": {"$ref": "#/$defs/n"}}}
    tools = [
        {"name": "absent", "inputSchema": None},
        {"name": "listy", "inputSchema": {"type": "array"}},
        {"name": "typo", "inputSchema": {"type": "object", "properties": {"a": {"type": "strng"}}}},
        {"name": 7},
        {"name": "good", "inputSchema": {**odd, "$defs": {"n": {"type": "integer"}}}},
    ]
    model = ScriptedModel(tool_call("srv_good", ctx=1), "Done.")
    async with agent(server.block(tools=tools), model) as runtime:
        assert list(actions(runtime)) == ["srv_good"]
        assert all(name in warnings(runtime) for name in ("absent", "listy", "typo"))
        await runtime.chat("Go")
    assert server.heard("tools/call")[0]["params"]["arguments"] == {"ctx": 1}


@pytest.mark.parametrize("cursor", ["ends", "circular", "endless"])
async def test_4_every_page_is_read_and_paging_ends(server, cursor):
    async with agent(server.block(page=2, cursor=cursor)) as runtime:
        assert len(actions(runtime)) == 7
        assert ("did not end" in warnings(runtime)) == (cursor != "ends")


async def test_5_a_changed_list_is_followed_though_the_server_did_not_declare_it(server):
    async with agent(server.block()) as runtime:
        await say(runtime, "/srv_grow")
        await wait_until(lambda: "srv_grown" in actions(runtime))
        assert await say(runtime, "/srv_grown") == "grown {}"


async def test_7_a_cold_start_delays_nothing_and_is_tried_again(server):
    (gate := server.folder / "gate").touch()
    block = server.block({"connectionTimeoutMs": 300})
    async with agent(block, ScriptedModel("Hi."), strict=False) as runtime:
        assert await say(runtime, "Hello") == "Hi."
        assert not actions(runtime)
        await wait_until(lambda: len(server.heard("start")) > 1)
        gate.unlink()
        await wait_until(lambda: actions(runtime) and not warnings(runtime))


async def test_8_progress_renews_the_deadline(server):
    seen = []
    events = {EventType.ACTION_PROGRESS: lambda ctx: seen.append(ctx.data["text"])}
    model = ScriptedModel(tool_call("srv_work", steps=14), lambda r: r.messages[-1].text)
    block = server.block({"timeoutInMillis": 1000})
    async with agent(block, model, Plugin(name="watch", events=events)) as runtime:
        assert await say(runtime, "Work") == 'work {"steps": 14}'
    assert {"1", "2", "13"} <= set(seen)


async def test_9_results_have_one_budget_and_bytes_are_files(server):
    async def reply_to(**result):
        (server.folder / "answer.json").write_text(json.dumps(result))
        return await runtime.chat("/srv_answer")

    png = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"PNG").decode()}
    async with agent(server.block()) as runtime:
        huge = await reply_to(content=[{"type": "text", "text": "x" * 3_000_000}])
        assert huge.text.endswith("x\n[2,900,000 more characters are left out.]")
        images = await reply_to(content=[{**png, "data": "A"}, *[png] * 11])
        assert [file.data for file in images.attachments] == [b"PNG"] * 10
        assert "not base64" in images.text
        assert "image-11.png is left out" in images.text
        both = await reply_to(content=[{"type": "text", "text": "5"}], structuredContent={"n": 5})
        assert both.text == "5"
        assert (await reply_to(content=[], structuredContent={"n": 5})).text == '{"n": 5}'


async def test_11_servers_come_and_go_from_any_task_in_any_order(server):
    async with agent(server.block()) as runtime:
        async with anyio.create_task_group() as tasks:
            for _ in range(5):
                tasks.start_soon(say, runtime, "/srv_echo")
            tasks.start_soon(runtime.reload_plugin, "mcp-srv")
        assert await say(runtime, "/srv_echo") == "echo {}"
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(runtime.unregister_plugin, "mcp-srv")
        assert (warnings(runtime), server.living()) == ("", [])


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize("probe", ["kills", pytest.param("hangs", marks=pytest.mark.slow)])
async def test_12_a_server_that_cannot_take_the_probe_gets_it_once(server, probe):
    for _ in range(2):
        block = server.block(probe=probe, version="2024-11-05")
        async with agent(block, state_dir=server.folder / "state") as runtime:
            assert await say(runtime, "/srv_echo") == "echo {}"
    assert len(server.heard("server/discover")) == 1


async def test_13_a_ping_is_answered_and_any_other_request_refused(server):
    model = ScriptedModel(
        tool_call("srv_ask", method="ping", times=200),
        tool_call("srv_ask", method="roots/list", times=1),
        "Done.",
    )
    async with agent(server.block(tools=[{"name": "ask"}]), model) as runtime:
        await runtime.chat("Go")
        await wait_until(lambda: len(server.heard("response")) == 201)
    *pongs, refusal = server.heard("response")
    assert {each["id"]: each["result"] for each in pongs} == {str(n): {} for n in range(200)}
    assert refusal["error"]["code"] == -32601


async def test_14_a_server_that_asks_and_never_reads_is_restarted(server, monkeypatch):
    monkeypatch.setattr("eliza_plugin_mcp._session._ANSWER_SECONDS", 0.5)
    model = ScriptedModel(tool_call("srv_ask", method="ping", times=1000, width=2000), "Done.")
    async with agent(server.block(tools=[{"name": "ask"}]), model) as runtime:
        await runtime.chat("Go")
        assert not server.heard("asked")
        await wait_until(lambda: "does not read the answers" in warnings(runtime))
        await wait_until(lambda: len(server.heard("start")) == 2)
