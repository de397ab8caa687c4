"""The conversation on eliza-core, with every default: SQLite on disk, recall and skills.

Arguments after the number of turns are plugins to deny.
"""

import asyncio
import json
import sys

from conversation import ANSWER, PROVIDERS, TURNS, check, check_work, converse

from eliza_core import ModelType, Plugin, Provider, create_runtime

DENIED = sys.argv[2:]

provided = 0


async def provide(runtime, message, state):
    global provided, source
    provided, source = provided + 1, message.source
    return "A line of context."


async def answer(runtime, request):
    global last_request
    last_request = request
    return ANSWER


async def main():
    providers = [Provider(name=f"p{number}", get=provide) for number in range(PROVIDERS)]
    plugin = Plugin(name="bench", providers=providers, models={ModelType.TEXT_LARGE: answer})
    config = {"plugins": {"deny": DENIED}} if DENIED else None
    async with create_runtime(plugins=[plugin], state_dir="state", config=config) as runtime:

        async def turn(text):
            return (await runtime.chat(text, room="bench")).text

        figures = await converse(turn)
    if TURNS and not DENIED:
        check("# Recalled" in repr(last_request), "nothing was recalled")
    # A second runtime sees only what has reached the file.
    async with create_runtime(plugins=[plugin], state_dir="state") as runtime:
        stored = await runtime.storage.recent_messages(source=source, room="bench", limit=10**6)
    check_work(provided=provided, stored=len(stored))
    print(json.dumps(figures))


asyncio.run(main())
