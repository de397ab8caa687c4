"""The command's logging: plain lines on stderr."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from .._config.log_masking import MaskedError
from .._contracts.errors import describe
from .terminal import notice


class _Handler(logging.Handler):
    def __init__(self, *, tracebacks: bool) -> None:
        super().__init__()
        self._tracebacks = tracebacks

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = self.format(record) if self._tracebacks else record.getMessage()
            if not self._tracebacks and record.exc_info and record.exc_info[1]:
                text += f": {_summary(record.exc_info[1])}"
            notice(f"{record.levelname.lower()}: {text}")
        except (OSError, TypeError, ValueError):
            self.handleError(record)


def _summary(error: BaseException) -> str:
    if isinstance(error, MaskedError):  # Its text is a whole traceback.
        return str(error).rpartition("\n")[2]
    return describe(error)


@contextmanager
def logging_to_stderr(*, debug: bool) -> Iterator[None]:
    handler = _Handler(tracebacks=debug)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
