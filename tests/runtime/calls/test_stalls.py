"""One plugin's slow, huge or stubborn work costs the others nothing."""

import inspect
import threading
import time
from functools import partial

import anyio
import pytest

from eliza_core import (
    Action,
    ActionError,
    Message,
    ModelType,
    NotRunningError,
    Plugin,
    Provider,
    Service,
    hookimpl,
)
from eliza_core.testing import ScriptedModel, wait_until
from tests.support.agents import agent


@pytest.mark.parametrize("error", [ValueError, ActionError])
async def test_a_huge_error_is_cut(error):
    def shout(ctx):
        """Fail loudly."""
        raise error("word " * 400_000)

    async with agent(Plugin(name="p", actions=[Action(shout)])) as runtime:
        reply = await runtime.chat("/shout")
        assert reply.failed
        assert len(reply.text) < 11_000
        assert len(repr(reply.spans)) + sum(map(len, runtime.reports["p"].warnings)) < 30_000


async def directly(job):
    await job()


async def in_a_task_group(job):
    async with anyio.create_task_group() as group:
        group.start_soon(job)


@pytest.mark.parametrize("run", [directly, in_a_task_group])
async def test_an_action_that_is_in_a_thread_at_its_deadline_takes_no_further_step(run):
    release, steps = threading.Event(), []

    async def work():
        try:
            await anyio.to_thread.run_sync(release.wait, 30)
            await anyio.to_thread.run_sync(steps.append, "too late")
        finally:
            steps.append("ended")

    async def batch(ctx):
        """Work in steps."""
        await run(work)

    plugin = Plugin(name="p", actions=[Action(batch)])
    async with agent(plugin, env={"ELIZA_ACTION_TIMEOUT": "0.05"}) as runtime:
        assert "timed out" in (await runtime.chat("/batch")).text
        await anyio.sleep(0.02)  # Until after the runtime has decided whether to shield it.
        release.set()
        await wait_until(lambda: "ended" in steps)
    assert steps == ["ended"]


async def test_an_action_that_swallows_cancellation_is_left_to_sleep():
    wakings, stubborn = [], True

    async def cling(ctx):
        """Never end."""
        while stubborn:
            try:
                await anyio.sleep(60)
            except BaseException:  # noqa: BLE001
                wakings.append(None)
        wakings.append("ended")

    plugin = Plugin(name="p", actions=[Action(cling)])
    async with agent(plugin, env={"ELIZA_ACTION_TIMEOUT": "0.05"}) as runtime:
        assert "timed out" in (await runtime.chat("/cling")).text
        await anyio.sleep(0.01)
        before = len(wakings)
        for _ in range(1000):
            await anyio.lowlevel.checkpoint()
        spins, stubborn = len(wakings) - before, False
        await wait_until(lambda: "ended" in wakings)
    assert spins < 200


async def test_a_plugins_threads_are_bounded_and_leave_room_for_others():
    release, threads, texts = threading.Event(), set(), []

    def slow(runtime, message, state):
        threads.add(threading.get_ident())
        release.wait(30)
        return "context"

    async def compose(room):
        texts.append((await runtime.compose_state(Message(text="hi", room=room))).text)

    busy = Plugin(name="busy", providers=[Provider(name="slow", get=slow)])
    other = Plugin(name="other", models={"PING": lambda runtime, request: "pong"})
    async with agent(busy, other, env={"ELIZA_PROVIDER_TIMEOUT": "30"}) as runtime:
        async with anyio.create_task_group() as group:
            for room in range(100):
                group.start_soon(compose, str(room))
            await wait_until(lambda: len(threads) >= 32)
            assert await runtime.use_model("PING", None) == "pong"
            at_once = len(threads)
            release.set()
        assert at_once == 32
    assert len(texts) == 100
    assert all("context" in text for text in texts)


async def test_a_plugins_busy_actions_do_not_hold_up_its_provider():
    release, working = threading.Event(), []

    def work(ctx):
        """Take long."""
        working.append(None)
        release.wait(10)
        working.pop()

    provider = Provider(name="quick", get=lambda runtime, message, state: "context")
    plugin = Plugin(name="p", actions=[Action(work)], providers=[provider])
    async with agent(plugin, ScriptedModel()) as runtime, anyio.create_task_group() as group:
        for room in range(32):
            group.start_soon(partial(runtime.chat, "/work", room=str(room)))
        await wait_until(lambda: len(working) == 32)
        await runtime.chat("hi")
        still_working = len(working)
        release.set()
    assert still_working == 32


async def test_waiting_for_a_thread_does_not_count_against_the_deadline():
    def nap(runtime, request):
        time.sleep(0.2)
        return "rested"

    async def ask():
        answers.append(await runtime.use_model("NAP", None))

    answers, plugin = [], Plugin(name="p", models={"NAP": nap})
    async with (
        agent(plugin, env={"ELIZA_MODEL_TIMEOUT": "1"}) as runtime,
        anyio.create_task_group() as group,
    ):
        for _ in range(32 * 7):
            group.start_soon(ask)
    assert answers == ["rested"] * 32 * 7


async def test_sync_code_can_call_its_own_plugin_with_all_its_threads_busy():
    together = threading.Barrier(32, timeout=20)

    def relay(ctx):
        """Ask the model."""
        together.wait()
        return ctx.runtime.run_from_thread(ctx.runtime.use_model(ModelType.TEXT_LARGE, "hi")).text

    async def ask(room):
        replies.append((await runtime.chat("/relay", room=room)).text)

    models = {ModelType.TEXT_LARGE: lambda runtime, request: "hello"}
    replies, plugin = [], Plugin(name="p", actions=[Action(relay)], models=models)
    async with agent(plugin) as runtime, anyio.create_task_group() as group:
        for room in range(32):
            group.start_soon(ask, str(room))
    assert replies == ["hello"] * 32


async def test_turns_go_on_while_a_state_change_hook_is_busy():
    entered, answered, outcomes = threading.Event(), threading.Event(), []

    @hookimpl
    def eliza_plugin_state_changed(report):
        if report.id == "late":
            entered.set()
            outcomes.append((report.state, answered.wait(3)))

    async with agent(ScriptedModel(), hooks=[eliza_plugin_state_changed]) as runtime:
        async with anyio.create_task_group() as group:
            group.start_soon(runtime.register_plugin, Plugin(name="late"))
            await wait_until(entered.is_set)
            await runtime.chat("hi")
            answered.set()
        assert outcomes == [("pending", True), ("active", True)]


async def test_a_start_that_is_cancelled_while_it_waits_for_a_hook_stops_the_runtime():
    entered, release = threading.Event(), threading.Event()

    @hookimpl
    def eliza_plugin_state_changed(report):
        entered.set()
        release.wait(3)

    runtime = agent(ScriptedModel(), hooks=[eliza_plugin_state_changed])
    async with anyio.create_task_group() as group:
        group.start_soon(runtime.initialize)
        await wait_until(entered.is_set)
        await runtime.chat("hi")
        group.cancel_scope.cancel()
        release.set()
    try:
        with pytest.raises(NotRunningError):
            await runtime.chat("hi")
    finally:
        await runtime.stop()


def block_until_logged(caplog):
    """Return this function's line that blocks. On a busy machine, others are blamed too."""
    end = time.monotonic() + 6
    while "plugin p: it blocked the event loop" not in caplog.text and time.monotonic() < end:
        line = inspect.currentframe().f_lineno + 1
        time.sleep(0.3)
    return line


@pytest.fixture
def quick_watchdog(monkeypatch):
    monkeypatch.setattr("eliza_core._runtime.calls.watchdog.STALL_SECONDS", 0.1)


async def test_an_action_that_blocks_the_loop_is_named_with_its_line(caplog, quick_watchdog):
    async def hog(ctx):
        """Block."""
        return str(block_until_logged(caplog))

    async with agent(Plugin(name="p", actions=[Action(hog)]), Plugin(name="q")) as runtime:
        line = (await runtime.chat("/hog")).text
        await wait_until(lambda: runtime.reports["p"].warnings)
        assert f"{__file__}, line {line}" in runtime.reports["p"].warnings[0]
        assert not runtime.reports["q"].warnings
    assert "plugin p: it blocked the event loop" in caplog.text


async def test_a_task_of_a_services_own_is_named_too(caplog, quick_watchdog):
    class Poller(Service):
        service_type = "poller"

        async def run(self):
            async with anyio.create_task_group() as group:
                group.start_soon(self.poll)

        async def poll(self):
            block_until_logged(caplog)

    async with agent(Plugin(name="p", services=[Poller])) as runtime:
        await wait_until(lambda: runtime.reports["p"].warnings)
        assert "blocked the event loop" in runtime.reports["p"].warnings[0]


async def test_no_plugin_is_blamed_when_the_embedding_program_blocks(caplog, quick_watchdog):
    async with agent(Plugin(name="p")) as runtime:
        caplog.clear()
        time.sleep(0.4)  # noqa: ASYNC251
        await anyio.sleep(0.05)
        assert not runtime.reports["p"].warnings
    assert "blocked" not in caplog.text
