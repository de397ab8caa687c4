"""Calling the Graph API, and what its refusals mean."""

from typing import Any
from urllib.parse import quote, urlsplit

from eliza_core import ElizaError, PermanentError, Runtime
from eliza_core.connectors import JsonApi, RetryLaterError, UndeliverableError, read_token

from ._settings import ACCESS_TOKEN, API_ROOT, API_VERSION, MEDIA_HOST, read

_TOO_FAST_FOR_ONE_USER = 131056
_ACCOUNT_WAITS = {130429: 1, 4: 60, 80007: 60}
_RETRYABLE = {1, 2, 131000, 131016, 131057, 133004}
_PERMANENT = {
    **dict.fromkeys(
        (0, 190),
        f"Set {ACCESS_TOKEN.key} to a valid token. The one under API Setup soon expires; "
        "a system user's does not.",
    ),
    **dict.fromkeys(
        (3, 10, 131005, *range(200, 300)),
        f"Set {ACCESS_TOKEN.key} to a token that has whatsapp_business_messaging and "
        "whatsapp_business_management for this number's account.",
    ),
    **dict.fromkeys(
        (368, 131031, 131042, 133010),
        "Check the account's standing, payment and number in WhatsApp Manager, and restart.",
    ),
}
_ADVICE = {
    131030: "A test number writes only to the recipients that are listed under API Setup.",
    131047: "WhatsApp takes free text only for 24 hours after the user's last message.",
}


class PairLimitError(RetryLaterError):
    """Too many messages have gone to one user."""


class Graph:
    def __init__(self, runtime: Runtime) -> None:
        token = read_token(
            runtime, ACCESS_TOKEN, remedy=f"Set {ACCESS_TOKEN.key} to the token alone."
        )
        self.authorization = {"Authorization": f"Bearer {token}"}
        version = read(runtime, API_VERSION)
        self._api = JsonApi(
            runtime, "the Graph API", API_ROOT, prefix=version, headers=self.authorization
        )

    async def call(self, method: str, *path: str, **request: Any) -> dict[str, Any]:
        """Return the answer, or raise the kit's error."""
        where = "/".join(quote(part, safe="") for part in path)
        answer = await self._api.request(method, where, **request)
        match answer.body:
            case {"error": {"code": int()} as error}:
                raise refusal(error, status=answer.status)
            case dict(body) if answer.is_success:
                return body
        raise answer.unexpected()

    def may_have_token(self, url: str) -> bool:
        """Say whether `url` is on Meta's media host, or on the Graph API's own."""
        root = urlsplit(self._api.root)
        # The slash ends the host, so that nothing can be appended to it.
        return url.startswith((f"https://{MEDIA_HOST}/", f"{root.scheme}://{root.netloc}/"))


def refusal(error: dict[str, Any], *, status: int = 400) -> ElizaError:
    """Explain an error object with a numeric `code`, from an answer or a delivery status."""
    code = error["code"]
    match error:
        case {"error_data": {"details": str(said)}} | {"message": str(said)} | {"title": str(said)}:
            problem = f"WhatsApp answered with error {code}: {said}"
        case _:
            problem = f"WhatsApp answered with error {code}"
    if code in _PERMANENT:
        return PermanentError(problem, remedy=_PERMANENT[code])
    if code == _TOO_FAST_FOR_ONE_USER:
        return PairLimitError(problem)
    if code in _ACCOUNT_WAITS:
        return RetryLaterError(problem, wait=_ACCOUNT_WAITS[code], everywhere=True)
    if code in _RETRYABLE or error.get("is_transient") or status == 429 or status >= 500:
        return RetryLaterError(problem)
    return UndeliverableError(problem, remedy=_ADVICE.get(code, ""))
