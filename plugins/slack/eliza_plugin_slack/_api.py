"""Calling the Web API, and what its refusals mean."""

import re
from typing import Any

from attrs import frozen

from eliza_core import ElizaError, PermanentError, Runtime, Setting
from eliza_core.connectors import JsonApi, RetryLaterError, UndeliverableError, read_token

from ._settings import API_ROOT

_BAD_TOKEN = {
    "account_inactive",
    "invalid_auth",
    "invalid_token",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}
_RETRYABLE = {
    "fatal_error",
    "internal_error",
    "message_limit_exceeded",
    "org_login_required",
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
}
_NOT_A_MEMBER = {"channel_not_found", "not_in_channel"}


class BlocksError(UndeliverableError):
    """Slack refused a message's formatting."""


class ScopeError(PermanentError):
    """The token may not call this method."""


@frozen
class Result:
    body: dict[str, Any]
    scopes: set[str] | None
    """What the token may do, if Slack said so."""


class Api:
    """The Web API, as one token sees it."""

    def __init__(self, runtime: Runtime, token: Setting[Any]) -> None:
        self.remedy = f"Set {token.key} anew. {token.description}"
        self.headers = {"Authorization": f"Bearer {read_token(runtime, token, remedy=self.remedy)}"}
        self._api = JsonApi(runtime, "Slack", API_ROOT, headers=self.headers)

    async def call(self, method: str, **parameters: str) -> Result:
        """Return the method's result, or raise the kit's error."""
        # A form, since not every method takes JSON.
        answer = await self._api.request("POST", method, data=parameters)
        if answer.status == 429:
            raise answer.error()
        match body := answer.body:
            case {"ok": True}:
                scopes = answer.headers.get("X-OAuth-Scopes")
                return Result(body, set(re.findall(r"[^,\s]+", scopes)) if scopes else None)
            case {"ok": False, "error": str(code)} if answer.status < 500:
                raise self._refusal(method, code, body.get("needed"))
        raise answer.unexpected()

    async def require(self, method: str) -> Result:
        """Call a method that the connector cannot do without, so that any refusal stops it."""
        try:
            return await self.call(method)
        except UndeliverableError as error:
            raise PermanentError(error.problem, remedy=self.remedy) from None

    def lacks(self, scope: object) -> str:
        """Return the remedy for a missing scope."""
        return f"Give the token the scope {scope}, and reinstall the app. {self.remedy}"

    def _refusal(self, method: str, code: str, needed: object) -> ElizaError:
        problem = f"Slack answered {method} with {code}"
        if code == "missing_scope":
            return ScopeError(problem, remedy=self.lacks(needed) if needed else self.remedy)
        if code in _BAD_TOKEN:
            return PermanentError(problem, remedy=self.remedy)
        if code in _RETRYABLE:
            return RetryLaterError(problem)
        if "blocks" in code:
            return BlocksError(problem)
        if code in _NOT_A_MEMBER:
            return UndeliverableError(problem, remedy="Add the app to the channel with /invite.")
        return UndeliverableError(problem)
