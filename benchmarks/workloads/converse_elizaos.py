"""The conversation on elizaos, with its in-memory store, its fastest validation and no log."""

import asyncio
import json
import time
import uuid

from conversation import ANSWER, PROVIDERS, check_work, converse
from elizaos import AgentRuntime
from elizaos.types import Character, Content, Memory, ModelType, Plugin, Provider, ProviderResult
from elizaos_plugin_inmemorydb.plugin import plugin as store

provided = 0


async def provide(runtime, message, state=None):
    global provided
    provided += 1
    return ProviderResult(text="A line of context.")


async def answer(runtime, parameters):
    return f"<response><thought>t</thought><actions>REPLY</actions><text>{ANSWER}</text></response>"


async def main():
    providers = [Provider(name=f"p{number}", get=provide) for number in range(PROVIDERS)]
    runtime = AgentRuntime(
        character=Character(name="Eliza", bio=["An agent."]),
        plugins=[store, Plugin(name="bench", description="Providers.", providers=providers)],
        settings={"VALIDATION_LEVEL": "fast"},
        log_level="ERROR",
    )
    await runtime.initialize()
    for kind in (ModelType.TEXT_LARGE, ModelType.TEXT_SMALL):
        runtime.register_model(kind, answer, "bench")
    room, user = str(uuid.uuid4()), str(uuid.uuid4())

    async def turn(text):
        # Otherwise it reuses the context of an earlier turn.
        runtime.state_cache.clear()
        message = Memory(
            id=str(uuid.uuid4()),
            entity_id=user,
            room_id=room,
            content=Content(text=text),
            created_at=int(time.time() * 1000),
        )
        result = await runtime.message_service.handle_message(runtime, message)
        return result.response_content.text

    figures = await converse(turn)
    # Asked for one room's messages, this store finds none: it saves `room_id` and seeks `roomId`.
    stored = await runtime.get_memories(table_name="messages", limit=10**6)
    check_work(provided=provided, stored=len(stored))
    print(json.dumps(figures))


asyncio.run(main())
