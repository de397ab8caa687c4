"""How a connector tells the kit what kind of trouble it has met."""

from .._contracts.errors import ElizaError


class RetryLaterError(ElizaError):
    """A passing fault. `wait` is the pause in seconds that the server asked for, if it did.

    From `send`, the pause holds for that room, or with `everywhere` for the whole account.
    """

    def __init__(
        self, problem: str, *, remedy: str = "", wait: float | None = None, everywhere: bool = False
    ) -> None:
        super().__init__(problem, remedy=remedy)
        self.wait = wait
        self.everywhere = everywhere


class MalformedError(ElizaError):
    """Something from the service lacks a field, or has one of the wrong type."""


class UndeliverableError(ElizaError):
    """The service will never take this message, so the kit logs it and goes on to the next."""
