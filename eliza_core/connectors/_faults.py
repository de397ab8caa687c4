"""Keeping one job's failure to itself, and in view."""

from collections import Counter

from .._contracts.errors import describe, first_error
from .._contracts.runtime import Runtime


class Caught:
    """Ends its block on whatever plugin code raises, and keeps that as `error`.

    Cancellation and the classes in `propagated` pass. `KeyboardInterrupt` and `SystemExit` do not,
    since one message must not end the program. `asyncio.run` turns Ctrl-C into a cancellation.
    """

    def __init__(self, *propagated: type[Exception]) -> None:
        self.error: BaseException | None = None
        self._propagated = propagated

    def __enter__(self) -> "Caught":
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> bool:
        error = None if raised is None else first_error(raised)
        is_fault = isinstance(error, Exception | KeyboardInterrupt | SystemExit)
        if is_fault and not isinstance(error, self._propagated):
            self.error = error
        return self.error is not None


class Failures:
    """Counts a connector's failed jobs by kind, and shows the last of each in its report."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._counts = Counter[str]()

    def add(self, kind: str, problem: str, error: BaseException) -> None:
        self._counts[kind] += 1
        text = f"{problem} ({self._counts[kind]} so far): {describe(error)}."
        self._runtime.set_warning(kind, f"{text} {getattr(error, 'remedy', '')}".strip())
        self._runtime.logger.debug("%s", problem, exc_info=error)
