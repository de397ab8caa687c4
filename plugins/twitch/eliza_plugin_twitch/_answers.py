"""What an HTTP answer from Twitch means."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from eliza_core import ElizaError
from eliza_core.connectors import RetryLaterError, UndeliverableError

if TYPE_CHECKING:
    from httpx2 import Response

_BUCKET_SECONDS = 60


class RefusedError(UndeliverableError):
    """Twitch will not do this, however often it is asked."""

    def __init__(self, problem: str, *, status: int) -> None:
        super().__init__(problem)
        self.status = status


def read_answer(response: Response) -> Any:
    """Return the JSON of a success, None if it has none. Raises the kit's errors."""
    try:
        body = response.json()
    except ValueError:
        body = None
    if not response.is_success:
        raise _failure(response, body)
    return body


def _failure(response: Response, body: object) -> ElizaError:
    status = response.status_code
    problem = f"Twitch answered {response.url.path} with {status}"
    match body:
        case {"message": str(said)} if said:
            problem += f": {said.rstrip('.')}"
    if status == 429:
        # These headers describe the API's bucket. Chat and whispers have limits of their own,
        # which also give 429 and name no wait.
        reset = response.headers.get("ratelimit-reset", "")
        if response.headers.get("ratelimit-remaining") == "0" and reset.isdecimal():
            wait = min(max(int(reset) - time.time(), 0), _BUCKET_SECONDS)
            return RetryLaterError(problem, wait=wait, everywhere=True)
    if status in (408, 429) or status >= 500:
        return RetryLaterError(problem)
    return RefusedError(problem, status=status)
