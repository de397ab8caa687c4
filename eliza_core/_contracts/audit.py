"""What the sandbox tells about the secrets that it handles."""

from collections.abc import Callable
from typing import Literal

from attrs import frozen


@frozen(kw_only=True)
class AuditEvent:
    """Secrets went `outbound` in place of their tokens, or came `inbound` and were swapped back.

    With an `error`, the sandbox refused instead. A call of `runtime.reveal` is `outbound`, with
    its `reason` and no `url`. `plugin` is None for the embedding program, and `time` is in seconds
    since the epoch. No field holds a secret.
    """

    direction: Literal["outbound", "inbound"]
    url: str
    token_ids: tuple[str, ...]
    time: float
    plugin: str | None = None
    reason: str | None = None
    error: str | None = None


AuditHandler = Callable[[AuditEvent], object]
