"""Everything that a runtime is built from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .._config.file.config import ConfigFile
from .._config.settings.cascade import Cascade
from .._config.settings.core import core_value
from .._contracts.character import Character
from .._contracts.core_settings import (
    ACTION_PLANNING,
    CONFIRM_ACTIONS,
    CONVERSATION_LENGTH,
    MAX_ACTION_STEPS,
    MAX_PROMPT_TOKENS,
    SANDBOX_MODE,
)
from .._contracts.reports import AuditHandler, Notice

if TYPE_CHECKING:
    from .._loading.loader import Loader


class RuntimeOptions(NamedTuple):
    """What `AgentRuntime` and `create_runtime` both reduce their arguments to.

    An option that is None is read from the cascade. `notices` are logged at the start. `loader`
    is the one that found the plugins, if any did. Without `run_services`, services are started
    and stopped, but `Service.run` is never called. Without `needs_storage`, a broken storage does
    not stop the start. With `wait_ready` or `strict`, it includes `Service.wait_ready`.
    """

    character: Character
    cascade: Cascade
    read_config: Callable[[], ConfigFile] = ConfigFile
    config_path: Path | None = None
    loader: Loader | None = None
    notices: tuple[Notice, ...] = ()
    state_dir: Path | None = None
    listen: bool = False
    not_listening: frozenset[str] = frozenset()
    run_services: bool = True
    needs_storage: bool = True
    strict: bool = False
    wait_ready: bool = False
    action_planning: bool | None = None
    log_level: str | None = None
    sandbox_mode: bool | None = None
    sandbox_audit_handler: AuditHandler | None = None

    def wants_sandbox(self) -> bool:
        if self.sandbox_mode is not None:
            return self.sandbox_mode
        return (self.cascade.get(SANDBOX_MODE) or "off").strip().lower() != "off"


class TurnOptions(NamedTuple):
    action_planning: bool
    conversation_length: int
    max_action_steps: int
    max_prompt_tokens: int
    confirm_actions: Sequence[str]

    @classmethod
    def of(cls, options: RuntimeOptions) -> TurnOptions:
        cascade, planning = options.cascade, options.action_planning
        return cls(
            action_planning=cascade.get(ACTION_PLANNING) if planning is None else planning,
            conversation_length=core_value(cascade, CONVERSATION_LENGTH),
            max_action_steps=core_value(cascade, MAX_ACTION_STEPS),
            max_prompt_tokens=core_value(cascade, MAX_PROMPT_TOKENS),
            confirm_actions=cascade.get(CONFIRM_ACTIONS),
        )
