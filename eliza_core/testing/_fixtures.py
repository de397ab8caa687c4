"""The pytest plugin. Every pytest run loads it, so it imports the core only inside fixtures."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .._runtime.agent import AgentRuntime
    from ._fake_connector import FakeConnector
    from ._model import ScriptedModel


@pytest.fixture
def eliza_model() -> ScriptedModel:
    """The model of the runtimes that `eliza_runtime` makes."""
    from ._model import ScriptedModel

    return ScriptedModel()


@pytest.fixture
def eliza_connector() -> FakeConnector:
    """A chat service in memory, to pass to `eliza_runtime`."""
    from ._fake_connector import FakeConnector

    return FakeConnector()


@pytest.fixture
def eliza_runtime(eliza_model: ScriptedModel, tmp_path: Path) -> Callable[..., AgentRuntime]:
    """`isolated_runtime` with `eliza_model`, and a state folder that lasts for the test."""
    from ._runtime import isolated_runtime

    return partial(isolated_runtime, eliza_model, state_dir=tmp_path / "eliza-state")
