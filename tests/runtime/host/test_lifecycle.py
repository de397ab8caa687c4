import asyncio
import threading

import anyio
import pytest
from hypothesis import given, strategies as st

from eliza_core import (
    Action,
    AgentRuntime,
    ModelType,
    NotRunningError,
    PermanentError,
    Plugin,
    PluginError,
    Provider,
    Service,
    Setting,
    StorageError,
    hookimpl,
)
from eliza_core._runtime.host.ordering import order_by_dependencies
from eliza_core.testing import ScriptedModel, isolated_runtime, wait_until
from tests.support.agents import agent


def recording(name, log, *, wait=0.0, **fields):
    async def init(config, runtime):
        log.append(f"{name} begins")
        await anyio.sleep(wait)
        log.append(f"{name} ends")

    return Plugin(name=name, init=init, **fields)


def service(name, log, **members):
    async def start(self):
        log.append(f"start {name}")

    async def stop(self):
        log.append(f"stop {name}")

    return type(name, (Service,), {"service_type": name, "start": start, "stop": stop, **members})


async def test_the_pre_registered_plugins_finish_before_the_rest_begin():
    log = []
    names = ["other", "local-embedding", "sql"]
    async with AgentRuntime(plugins=[recording(name, log, wait=0.01) for name in names]):
        assert log == [f"{name} {step}" for name in reversed(names) for step in ("begins", "ends")]


async def test_the_rest_start_in_parallel_and_register_in_plugin_order():
    second_began = anyio.Event()

    async def wait(config, runtime):
        await second_began.wait()

    async def release(config, runtime):
        second_began.set()

    def says(text):
        return [Provider(name=text, get=lambda *_: text)]

    model = ScriptedModel()
    first = Plugin(name="a", init=wait, providers=says("one"))
    second = Plugin(name="b", init=release, providers=says("two"))
    async with AgentRuntime(plugins=[first, second, model.plugin]) as runtime:
        await runtime.chat("hi")
    assert model.requests[0].system.endswith("one\n\ntwo")


async def test_a_dependency_starts_first_and_stops_last():
    log = []
    needy = Plugin(name="a", dependencies=["Eliza_Plugin_B"], services=[service("a", log)])
    needed = Plugin(name="b", services=[service("b1", log), service("b2", log)])
    async with AgentRuntime(plugins=[needy, needed]):
        pass
    assert log == ["start b1", "start b2", "start a", "stop a", "stop b2", "stop b1"]


graphs = st.dictionaries(
    st.sampled_from("abcdefg"), st.lists(st.sampled_from("abcdefgh"), max_size=3)
)


def reaches(graph, start):
    seen, todo = set(), list(graph[start])
    while todo:
        if (node := todo.pop()) not in seen:
            seen.add(node)
            todo += graph.get(node, [])
    return seen


@given(graphs)
def test_ordering_puts_dependencies_first_and_names_real_cycles(graph):
    ordering = order_by_dependencies(graph, graph)
    assert sorted(ordering.order) == sorted(graph)
    for node in graph:
        if node in reaches(graph, node):
            assert reaches(graph, node) & ordering.cycles.keys()
        else:
            assert node not in ordering.cycles
            for needed in graph.keys() & graph[node]:
                assert ordering.order.index(needed) < ordering.order.index(node)
    for cycle in ordering.cycles.values():
        assert cycle[0] == cycle[-1]
        assert all(cycle[i + 1] in graph[cycle[i]] for i in range(len(cycle) - 1))


@given(graphs)
def test_a_plugin_is_active_exactly_when_all_that_it_needs_can_be(graph):
    async def states():
        plugins = [Plugin(name=name, dependencies=needs) for name, needs in graph.items()]
        async with AgentRuntime(plugins=plugins, log_level="fatal") as runtime:
            return {name: report.state for name, report in runtime.reports.items()}

    for name, state in anyio.run(states).items():
        needs = {name} | reaches(graph, name)
        sound = all(each in graph and each not in reaches(graph, each) for each in needs)
        assert state == ("active" if sound else "failed")


def test_a_long_chain_is_ordered():
    graph = {str(n): [str(n + 1)] for n in range(5000)}
    assert order_by_dependencies(graph, graph).order[0] == "4999"


async def test_a_degraded_plugin_has_its_components_withheld_and_its_services_stopped():
    log = []

    async def fail(self):
        raise OSError("no network")

    broken = Plugin(
        name="broken",
        services=[service("good", log), service("bad", log, start=fail)],
        actions=[Action(lambda ctx: "ran", name="act")],
        models={ModelType.TEXT_LARGE: lambda *_: "from broken"},
        priority=9,
    )
    async with agent(broken, ScriptedModel("from script")) as runtime:
        report = runtime.reports["broken"]
        assert report.state == "degraded"
        assert report.reason == "service bad start failed: OSError: no network"
        assert log == ["start good", "stop good"]
        assert runtime.get_service("good") is None
        assert (await runtime.chat("hi")).text == "from script"
        assert (await runtime.chat("/act")).text == f"/act cannot run, because {report}"


async def test_settings_are_checked_before_init():
    log = []
    keys = [Setting("A_KEY", required=True), Setting("B_KEY", required=True, description="Ask us.")]
    unset = recording("unset", log, settings=keys)
    wrong = recording("wrong", log, settings=[Setting("WRONG_PORT", type=int)])
    async with agent(unset, wrong, env={"WRONG_PORT": "eighty"}) as runtime:
        assert {runtime.reports[name].state for name in ("unset", "wrong")} == {"needs-config"}
        assert runtime.reports["unset"].reason == "A_KEY and B_KEY are not set"
        assert runtime.reports["unset"].remedy.endswith("B_KEY: Ask us.")
        assert "WRONG_PORT" in runtime.reports["wrong"].reason
    assert log == []


async def test_a_placeholder_is_named_as_the_reason_why_a_setting_is_missing():
    plugin = recording("unset", [], settings=[Setting("A_KEY", required=True)])
    async with agent(plugin, env={"A_KEY": "your-key-here"}) as runtime:
        reason = runtime.reports["unset"].reason
    assert reason == "A_KEY is not set; A_KEY from environment is a placeholder"


async def test_a_plugins_entry_in_the_config_is_for_that_plugin_only():
    seen = {}

    def plugin(name):
        def init(config, runtime):
            seen[name] = dict(config), runtime.get_setting

        return Plugin(name=name, init=init, settings=[Setting("SIDES", default=6)])

    config = {"plugins": {"entries": {"a": {"config": {"SIDES": 20}}}}}
    async with agent(plugin("a"), plugin("b"), config=config):
        assert [seen[name][0]["SIDES"] for name in "ab"] == [20, 6]
        assert [seen[name][1]("SIDES") for name in "ab"] == ["20", "6"]


async def test_stored_methods_keep_working_and_sync_code_can_call_async_ones():
    kept = {}

    def init(config, runtime):
        kept.update(length=runtime.get_conversation_length, use=runtime.use_model)

    def ask(ctx):
        assert threading.current_thread() is not threading.main_thread()
        return ctx.runtime.run_from_thread(kept["use"](ModelType.TEXT_SMALL, "q")).text

    async with agent(
        Plugin(name="p", init=init, actions=[Action(ask)]), ScriptedModel("a")
    ) as runtime:
        assert kept["length"]() == 32
        assert (await runtime.chat("/ask")).text == "a"
        with pytest.raises(PluginError, match="use await"):
            runtime.run_from_thread(runtime.chat("hi"))


async def test_a_service_may_hold_a_task_group_from_start_to_stop():
    crash = anyio.Event()

    class Grouped(Service):
        service_type = "grouped"

        async def start(self):
            self.group = await anyio.create_task_group().__aenter__()
            self.group.start_soon(self.work)

        async def work(self):
            await crash.wait()
            raise ValueError("child died")

        async def stop(self):
            self.group.cancel_scope.cancel()
            await self.group.__aexit__(None, None, None)

    plugin = Plugin(name="p", services=[Grouped])
    async with agent(plugin) as runtime:
        assert isinstance(runtime.get_service(Grouped), Grouped)
    assert runtime.reports["p"].warnings == ()
    async with agent(plugin) as runtime:
        crash.set()
        await wait_until(lambda: runtime.reports["p"].state == "degraded")
        assert "child died" in runtime.reports["p"].reason


async def test_a_crashed_service_is_restarted_until_its_error_is_permanent():
    log, errors = [], [OSError("reset"), PermanentError("bad token", remedy="Renew it.")]

    async def run(self):
        raise errors.pop(0)

    async with agent(Plugin(name="p", services=[service("s", log, run=run)])) as runtime:
        await wait_until(lambda: "stop s" in log)
        report = runtime.reports["p"]
        assert (report.state, report.remedy) == ("degraded", "Renew it.")
        assert "OSError: reset" in report.warnings[0]
    assert log == ["start s", "stop s"]


@pytest.mark.parametrize("listen", [False, True])
async def test_listeners_start_only_on_request(listen):
    plugin = Plugin(name="p", services=[service("s", [], listens=True)])
    async with agent(plugin, listen=listen) as runtime:
        assert (runtime.get_service("s") is not None) == listen


async def test_a_message_during_the_start_is_held_until_services_are_ready():
    log, entered = [], anyio.Event()

    async def start(self):
        entered.set()
        await anyio.sleep(0.05)

    def look(ctx):
        return ctx.runtime.get_service("slow") is not None

    plugin = Plugin(name="p", services=[service("slow", log, start=start)], actions=[Action(look)])
    runtime = agent(plugin)
    async with anyio.create_task_group() as group:
        group.start_soon(runtime.initialize)
        await entered.wait()
        assert (await runtime.chat("/look")).text == "true"
    await runtime.stop()


async def test_cancellation_and_errors_pass_through_and_still_stop_everything():
    log = []
    plugin = Plugin(name="p", services=[service("s", log)])
    with anyio.CancelScope() as scope:
        async with agent(plugin):
            scope.cancel()
            await anyio.sleep_forever()
    with pytest.raises(KeyError):
        async with agent(plugin):
            raise KeyError
    assert log == ["start s", "stop s"] * 2


async def test_ctrl_c_in_init_is_passed_on_bare():
    async def init(config, runtime):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        await agent(Plugin(name="p", init=init)).initialize()


async def test_a_stray_cancelled_error_is_only_that_plugins_fault():
    async def init(config, runtime):
        raise asyncio.CancelledError

    async with agent(Plugin(name="p", init=init)) as runtime:
        assert runtime.reports["p"].state == "degraded"


async def test_strict_raises_after_stopping_what_had_started():
    log = []
    runtime = agent(Plugin(name="p", services=[service("s", log)]), "absent", strict=True)
    with pytest.raises(PluginError, match="absent is missing"):
        await runtime.initialize()
    assert log == ["start s", "stop s"]


async def test_broken_storage_stops_the_boot():
    with pytest.raises(StorageError, match="returned int, not a Storage"):
        await agent(Plugin(name="store", storage=lambda runtime: 3)).initialize()


async def test_a_runtime_takes_turns_only_while_it_runs():
    runtime = agent()
    with pytest.raises(NotRunningError, match="not been started"):
        await runtime.chat("hi")
    async with runtime:
        pass
    with pytest.raises(NotRunningError, match="stopped"):
        await runtime.chat("hi")
    with pytest.raises(NotRunningError, match="stopped"):
        await runtime.initialize()


async def test_plugins_can_be_registered_before_and_after_the_start():
    runtime = AgentRuntime()
    assert (await runtime.register_plugin(ScriptedModel("early").plugin)).state == "pending"
    async with runtime:
        assert (await runtime.chat("hi")).text == "early"
        late = ScriptedModel("late", name="late", priority=1).plugin
        assert (await runtime.register_plugin(late)).state == "active"
        assert (await runtime.chat("hi")).text == "late"
        with pytest.raises(PluginError, match="already registered"):
            await runtime.register_plugin(late)
        assert (await runtime.register_plugin(Plugin(name="odd", actions="x"))).state == "failed"


async def test_hooks_hear_of_each_final_state():
    heard = {}

    class Listener:
        @hookimpl
        def eliza_plugin_state_changed(self, report):
            heard[report.id] = report.state

    async with agent("absent", Plugin(name="p", init=lambda *_: 1 / 0), hooks=[Listener()]):
        assert (heard["sql"], heard["absent"], heard["p"]) == ("active", "missing", "degraded")


async def test_a_stop_during_the_start_leaves_nothing_running_and_blames_nobody():
    log = []
    slow = recording("slow", log, wait=3600, dependencies=["quick"])
    runtime = agent(Plugin(name="quick", services=[service("s", log)]), slow)

    async def stop():
        await wait_until(lambda: "slow begins" in log)
        await runtime.stop()

    async with anyio.create_task_group() as group:
        group.start_soon(stop)
        with pytest.raises(NotRunningError):
            await runtime.initialize()
    assert log == ["start s", "slow begins", "stop s"]
    assert (runtime.storage, runtime.reports["slow"].state) == (None, "pending")


def test_not_even_asyncios_own_cancellation_cuts_the_stop_short():
    log = []

    async def main():
        caller = asyncio.current_task()

        async def stop(self):
            caller.cancel()
            await asyncio.sleep(0.05)
            log.append("stopped")

        async with agent(Plugin(name="p", services=[service("s", [], stop=stop)])):
            pass

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    assert log == ["stopped"]


async def test_an_action_can_stop_the_agent_and_still_reply():
    async def leave(ctx):
        await ctx.runtime.stop()
        return "bye"

    async with agent(Plugin(name="p", actions=[Action(leave)])) as runtime:
        assert (await runtime.chat("/leave")).text == "bye"
        with pytest.raises(NotRunningError):
            await runtime.chat("hello?")


async def test_a_plugin_that_is_lost_takes_its_dependents_with_it():
    log = []

    async def run(self):
        raise PermanentError("revoked")

    base = Plugin(name="base", services=[service("base", log, run=run)])
    user = Plugin(name="user", dependencies=["base"], services=[service("user", log)])
    async with agent(base, user) as runtime:
        await wait_until(lambda: "stop base" in log)
        assert runtime.reports["user"].reason == "it depends on base, which is degraded"
    assert log[2:] == ["stop user", "stop base"]


async def test_a_passing_fault_is_retried_and_a_lasting_one_is_not(monkeypatch):
    monkeypatch.setattr("eliza_core._runtime.host.lifecycle.backoff", lambda *_, **__: 0.001)
    log, outages, bugs = [], [ConnectionError("no network")] * 3, []

    async def connect(self):
        if outages:
            raise outages.pop()

    def buggy(config, runtime):
        bugs.append("tried")
        raise TypeError

    flaky = Plugin(name="flaky", services=[service("a", log), service("b", [], start=connect)])
    needy = Plugin(
        name="needy", dependencies=["flaky"], actions=[Action(lambda _: "up", name="up")]
    )
    async with agent(needy, flaky, Plugin(name="buggy", init=buggy)) as runtime:
        await wait_until(lambda: runtime.reports["needy"].state == "active")
        assert (await runtime.chat("/up")).text == "up"
        assert (runtime.reports["flaky"].state, runtime.reports["flaky"].remedy) == ("active", "")
    assert (log, bugs) == (["start a", "stop a"] * 4, ["tried"])


async def test_only_a_strict_start_waits_for_a_service_to_be_ready():
    class Slow(Service):
        service_type = "slow"

        async def wait_ready(self):
            raise PermanentError("it never came up")

    plugin = Plugin(name="slow", services=[Slow])
    async with isolated_runtime(plugin, strict=False) as runtime:
        assert runtime.reports["slow"].state == "active"
    with pytest.raises(PluginError, match="it never came up"):
        await isolated_runtime(plugin).initialize()
