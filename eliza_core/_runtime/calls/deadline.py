"""How the deadline stands, for the code that runs under it."""

from contextvars import ContextVar


class Deadline:
    is_running = True
    """Its call has not ended, and still has time."""
    was_missed = False


current_deadline: ContextVar[Deadline | None] = ContextVar("eliza_deadline", default=None)
"""That of the innermost call which the running code descends from."""
