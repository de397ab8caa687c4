"""What the API keeps between requests, whoever serves it."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from attrs import asdict

from eliza_core import EventContext, Message, NotRunningError, Runtime, Service, State

from ._settings import TOKEN

SOURCE = "api"

_MAX_TURNS = 100
_MAX_CHARACTERS = 500


class ApiState(Service):
    """It does not listen, so it also runs for an app that is mounted in someone else's server."""

    service_type = "server-state"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        token = runtime.get_setting(TOKEN) or ""
        self.token = runtime.reveal(token, reason="to check the tokens of API clients").strip()
        self.started = time.monotonic()
        self.turns: deque[dict[str, Any]] = deque(maxlen=_MAX_TURNS)
        self.instructions: dict[str, str] = {}

    @contextmanager
    def instructing(self, message: Message, text: str) -> Iterator[None]:
        """Add `text` to the system prompt of this message's turn."""
        self.instructions[message.id] = text
        try:
            yield
        finally:
            del self.instructions[message.id]


def state_of(runtime: Runtime) -> ApiState:
    """Raises `NotRunningError`: without the plugin, nobody knows whether there is a token."""
    if state := runtime.get_service(ApiState):
        return state
    raise NotRunningError(
        "the server plugin is not running",
        remedy='Start the runtime with plugins=["server"]; its report says what else is wrong.',
    )


async def client_instructions(runtime: Runtime, message: Message, state: State) -> str:
    return state_of(runtime).instructions.get(message.id, "") if message.source == SOURCE else ""


async def record_turn(ctx: EventContext) -> None:
    def short(text: str) -> str:
        text = ctx.runtime.mask(text)  # First, or the cut could leave half a secret.
        return text if len(text) <= _MAX_CHARACTERS else f"{text[: _MAX_CHARACTERS - 1]}…"

    message, reply, now = ctx.data["message"], ctx.data["reply"], time.time()
    start = min((span.start for span in reply.spans), default=now)
    turn = {
        "id": short(message.id),
        "source": short(message.source),
        "room": short(message.room),
        "user": short(message.user),
        "text": short(message.text),
        "reply": short(reply.text),
        "error": short(ctx.data["error"]),
        "start": start,
        "seconds": now - start,
        "spans": [asdict(span) | {"error": short(span.error)} for span in reply.spans],
    }
    state_of(ctx.runtime).turns.appendleft(turn)
