import pytest

from eliza_core.testing import isolated_runtime
from tests.support.chat_fixtures import model as model
from tests.support.telegram import FakeTelegram


@pytest.fixture
def telegram():
    with FakeTelegram() as fake:
        yield fake


@pytest.fixture
def serve(telegram, model):
    """`serve(*plugins, env=...)` is an agent that the fake's token has switched on."""

    def build(*plugins, env=None, **options):
        return isolated_runtime(
            *plugins, model, env=telegram.env | (env or {}), listen=True, **options
        )

    return build
