"""Events that the runtime and plugins announce."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from attrs import frozen

if TYPE_CHECKING:
    from .runtime import Runtime


class EventType(StrEnum):
    """The events that the runtime emits, each with the keys of its `data`."""

    MESSAGE_RECEIVED = "MESSAGE_RECEIVED"
    """`message`: it has been stored, and its turn begins."""
    MESSAGE_SENT = "MESSAGE_SENT"
    """`message`: the agent's stored reply."""
    ACTION_STARTED = "ACTION_STARTED"
    """`message`, `action` (its name), `arguments`."""
    ACTION_COMPLETED = "ACTION_COMPLETED"
    """`message`, `action`, `result`."""
    MODEL_USED = "MODEL_USED"
    """`model_type`, `provider`, `response`."""
    RUN_ENDED = "RUN_ENDED"
    """`message`, `reply`, and `error`: why the turn failed, or empty."""


@frozen(kw_only=True)
class EventContext:
    """An event handler's argument."""

    runtime: Runtime
    name: str
    data: Mapping[str, Any]
