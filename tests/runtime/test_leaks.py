import gc
import logging
import os
import sys
import threading
import weakref

import anyio

from eliza_core import Action, Plugin, Provider, Service
from eliza_core.testing import FakeConnector, ScriptedModel, isolated_runtime, wait_until
from tests.support.http import Answer, Server


class Idle(Service):
    service_type = "idle"

    async def run(self):
        await anyio.sleep_forever()


def open_files():
    return len(os.listdir("/dev/fd")) if os.path.isdir("/dev/fd") else 0


def census():
    # anyio keeps a few idle workers for the loop's lifetime, whoever has used them.
    threads = [thread for thread in threading.enumerate() if "AnyIO" not in thread.name]
    return len(anyio.get_running_tasks()), len(threads), open_files(), len(sys.modules)


async def test_two_hundred_runtimes_leave_no_task_thread_or_file_behind(tmp_path):
    drop_in = tmp_path / "extra.py"
    drop_in.write_text("from eliza_core import Plugin\nplugin = Plugin(name='extra')\n")

    async def live_once(*numbers):
        async def fetch(ctx):
            return (await ctx.runtime.http.get(server.url)).text

        busy = Plugin(
            name="busy",
            services=[Idle],
            providers=[Provider(name="sync", get=lambda *_: "from a thread")],
            actions=[Action(fetch)],
        )
        chat = FakeConnector()
        parts = busy, drop_in, chat, ScriptedModel()
        async with isolated_runtime(*parts, state_dir=tmp_path / "state") as runtime:
            for number in numbers:
                assert await chat.ask("/fetch", id=str(number)) == "fetched"
        return weakref.ref(runtime._engine)

    factory = logging.getLogRecordFactory()
    with Server(lambda request: Answer("fetched", headers={"Connection": "close"})) as server:
        await live_once(*range(40))  # Past the history window, where recall first loads its parts.
        gc.collect()
        before = census()
        engines = [await live_once(number) for number in range(40, 240)]
        await wait_until(lambda: all(map(int.__le__, census(), before)), seconds=10)
    gc.collect()
    assert sum(engine() is not None for engine in engines) <= 1
    assert threading.active_count() < 20
    assert logging.getLogRecordFactory() is factory
