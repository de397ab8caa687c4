"""SIGINT and SIGTERM, as exceptions in the main thread."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Terminated(KeyboardInterrupt):
    """SIGTERM, raised in the main thread just as Ctrl-C is."""


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise on either signal, even in a script's background job, which starts deaf to SIGINT."""

    def interrupt(number: int, _: object) -> None:
        raise Terminated if number == signal.SIGTERM else KeyboardInterrupt

    previous = {each: signal.signal(each, interrupt) for each in STOP_SIGNALS}
    try:
        yield
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)


def exit_status(interrupt: BaseException | None) -> int:
    """Return the status that a shell expects of a command that was interrupted."""
    return 128 + (signal.SIGTERM if isinstance(interrupt, Terminated) else signal.SIGINT)
