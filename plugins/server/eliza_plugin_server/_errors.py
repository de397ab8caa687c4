"""What a client is told when something goes wrong."""

from collections.abc import Mapping

from attrs import field, frozen
from starlette.exceptions import HTTPException

from eliza_core import (
    BusyError,
    ElizaError,
    MessageError,
    ModelError,
    NotRunningError,
    Runtime,
    StorageError,
)

_STATUSES = {
    BusyError: 429,
    MessageError: 400,
    NotRunningError: 503,
    StorageError: 503,
    ModelError: 502,
}


@frozen
class Failure:
    status: int
    text: str
    headers: Mapping[str, str] = field(factory=dict)


def explain(error: Exception, runtime: Runtime) -> Failure:
    if isinstance(error, HTTPException):
        return Failure(error.status_code, runtime.mask(error.detail), error.headers or {})
    if not isinstance(error, ElizaError):
        return Failure(500, "the server failed; its log says why")
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
    return Failure(status, runtime.mask(str(error)), {"Retry-After": "1"} if status == 429 else {})
