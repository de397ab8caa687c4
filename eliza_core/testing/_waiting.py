"""Waiting for something that happens in the background."""

import inspect
from collections.abc import Callable

import anyio


async def wait_until(condition: Callable[[], object], *, seconds: float = 30) -> None:
    """Return once `condition`, sync or async, gives a true value. Raises `TimeoutError`."""
    with anyio.fail_after(seconds):
        while True:
            result = condition()
            if await result if inspect.isawaitable(result) else result:
                return
            await anyio.sleep(0.005)
