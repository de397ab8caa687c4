"""A runtime that nothing on the machine can influence."""

from collections.abc import Mapping
from typing import Any

from .._boot.creation import create_runtime
from .._runtime.agent import AgentRuntime
from ._fake_connector import OWNER, FakeConnector
from ._model import ScriptedModel

_QUIET = {"HF_HUB_OFFLINE": "1", "SKILLS_ALLOWLIST": "none"}


def isolated_runtime(
    *plugins: object,
    env: Mapping[str, str] | None = None,
    settings: Mapping[str, object] | None = None,
    strict: bool = True,
    listen: bool = False,
    **options: Any,
) -> AgentRuntime:
    """Return the core plugins and `plugins` as a runtime to use in `async with`.

    It is `create_runtime` with other defaults: an empty environment, history in memory, no
    skills, no download, and an error at the start for a plugin that is not active. `plugins`
    also takes a `ScriptedModel`, and a `FakeConnector`, which makes the runtime listen.
    """
    has_fake = any(isinstance(each, FakeConnector) for each in plugins)
    return create_runtime(
        plugins=[
            each.plugin if isinstance(each, ScriptedModel | FakeConnector) else each
            for each in plugins
        ],
        env=env or {},
        settings={**_QUIET, **({"FAKE_ALLOW_FROM": OWNER} if has_fake else {}), **(settings or {})},
        strict=strict,
        listen=listen or has_fake,
        **options,
    )
