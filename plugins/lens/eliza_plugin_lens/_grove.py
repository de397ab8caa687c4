"""Grove, the public store that holds a post's text and pictures."""

import anyio

from eliza_core import Runtime
from eliza_core.connectors import JsonApi, RetryLaterError, UndeliverableError, dig, read_field

from ._settings import CHAIN_ID, STORAGE_URL

_CHECKS, _CHECK_SECONDS = 10, 0.5


class Grove:
    def __init__(self, runtime: Runtime) -> None:
        self._api = JsonApi(runtime, "Grove", STORAGE_URL)
        self._chain = runtime.get_setting(CHAIN_ID)

    async def store(self, data: bytes, media_type: str) -> str:
        """Store `data` for good, and return its `lens://` address once it can be read."""
        query, headers = {"chain_id": self._chain}, {"Content-Type": media_type}
        stored = await self._api.call("POST", "", params=query, headers=headers, content=data)
        key = read_field(next(iter(dig(stored, list)), None), "storage_key", str)
        for _ in range(_CHECKS):
            status = dig(await self._api.call("GET", f"status/{key}"), str, "status")
            if status in ("done", "available"):
                return f"lens://{key}"
            await anyio.sleep(_CHECK_SECONDS)
        raise RetryLaterError(f"Grove has not stored the upload; its status is {status!r}")

    def url(self, uri: str) -> str:
        """Return where to download a file. An author can name any host, so only Grove is asked."""
        key = uri.removeprefix("lens://").removeprefix(f"{self._api.root}/")
        if not (key.isascii() and key.isalnum()):
            raise UndeliverableError("it is not stored on Grove")
        return self._api.url(key)
