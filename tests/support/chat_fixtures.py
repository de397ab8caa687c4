"""What the tests of the connectors share."""

from contextlib import asynccontextmanager

import pytest

from eliza_core.testing import ScriptedModel, isolated_runtime


@pytest.fixture
def model():
    """A model that repeats the last message."""
    return ScriptedModel(lambda request: f"re {request.messages[-1].text}")


@asynccontextmanager
async def connected_agent(fake, model, *plugins, **env):
    """Run an agent that the fake's settings alone have switched on, once the fake reaches it."""
    async with isolated_runtime(model, *plugins, env=fake.env | env, listen=True) as runtime:
        await fake.connect(runtime)
        yield runtime
