"""Anthropic's Claude models: text, tools, structured output and image description."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from importlib import import_module

import anyio

from eliza_core import ImageRequest, ModelType, Plugin, Runtime, Setting, TextRequest, TextResponse

from ._settings import API_KEY, BASE_URL, LARGE_MODEL, MAX_TOKENS, SMALL_MODEL

__all__ = ["plugin"]


async def _answer(
    default_model: Setting[str], runtime: Runtime, request: TextRequest | ImageRequest
) -> AsyncGenerator[str | TextResponse]:
    # The SDK is slow to import, so that happens at the first call and off the event loop.
    await anyio.to_thread.run_sync(import_module, "._call", __name__, abandon_on_cancel=True)
    from ._call import ask

    model = request.model or runtime.get_setting(default_model)
    async with aclosing(ask(runtime, request, model)) as pieces:
        async for piece in pieces:
            yield piece


plugin = Plugin(
    name="anthropic",
    description="Anthropic's Claude models.",
    settings=[API_KEY, BASE_URL, SMALL_MODEL, LARGE_MODEL, MAX_TOKENS],
    models={
        ModelType.TEXT_SMALL: partial(_answer, SMALL_MODEL),
        ModelType.TEXT_LARGE: partial(_answer, LARGE_MODEL),
        ModelType.IMAGE_DESCRIPTION: partial(_answer, SMALL_MODEL),
    },
)
