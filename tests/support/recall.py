"""Looking at what an agent recalls."""

import anyio

from eliza_core import Message
from eliza_core.testing import wait_until


async def recalled(runtime, text, **fields):
    state = await runtime.compose_state(Message(text=text, **fields))
    assert not state.results["recall"].data
    return state.results["recall"].text


async def embedded(runtime, *, but=0):
    """Wait until every memory, `but` so many, has a vector of the current model."""
    index = runtime.get_service("recall")
    await wait_until(lambda: index.space)
    query = {"model": index.space.model, "width": index.space.width, "limit": but + 1}
    with anyio.fail_after(60):
        while len(await runtime.storage.unembedded(**query)) > but:  # noqa: ASYNC110
            await anyio.sleep(0.01)
