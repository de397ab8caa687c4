"""Calling the GraphQL API as the account's manager, with tokens that are renewed when they end."""

from contextlib import suppress
from typing import Any

import anyio

from eliza_core import ConfigError, PermanentError, Runtime
from eliza_core.connectors import (
    JsonApi,
    RetryLaterError,
    UndeliverableError,
    dig,
    read_field,
    read_token,
)

from . import _queries
from ._settings import ACCOUNT, API_KEY, API_URL, APP, ORIGIN, PRIVATE_KEY, SESSION_TOKEN, normalize
from ._wallet import Wallet

_REFUSALS = ("FORBIDDEN", "BAD_USER_INPUT", "BAD_REQUEST")
_REJECTED_STATUSES = (*range(400, 500), 503)


class _UnauthenticatedError(RetryLaterError):
    """Lens does not take the token."""


class Session:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._wallet = _read_wallet(runtime)
        self.account = normalize(runtime.get_setting(ACCOUNT))
        headers = {"Origin": read_token(runtime, ORIGIN, remedy=f"Write it like {ORIGIN.default}.")}
        if runtime.get_setting(API_KEY):
            headers["x-lens-app"] = read_token(runtime, API_KEY)
        self._api = JsonApi(runtime, "Lens", API_URL, headers=headers)
        self._access_token = self._refresh_token = ""
        self._renewing = anyio.Lock()
        self._in_doubt: set[str] = set()
        """The keys of the calls that Lens may have carried out without saying so."""

    async def call(self, query: str, request: object = None, *, key: str = "") -> dict[str, Any]:
        """Return the operation's `result`, or raise the kit's error. It logs in as needed.

        Lens cannot drop a repeat. A call with a `key` is refused if one with the same key may have
        been carried out.
        """
        if key in self._in_doubt:
            self._in_doubt.remove(key)
            raise UndeliverableError("Lens may have taken it, so it is not sent again")
        if token := self._access_token:
            with suppress(_UnauthenticatedError):
                return await self._post(query, request, token, key)
        async with self._renewing:
            if self._access_token == token:
                tokens = await self._refresh() or await self._log_in()
                self._access_token, self._refresh_token = (
                    self._runtime.add_secret(read_field(tokens, name, str), like=SESSION_TOKEN)
                    for name in ("accessToken", "refreshToken")
                )
        return await self._post(query, request, self._access_token, key)

    async def _refresh(self) -> dict[str, Any] | None:
        if self._refresh_token:
            with suppress(_UnauthenticatedError, UndeliverableError):
                tokens = await self._post(_queries.REFRESH, {"refreshToken": self._refresh_token})
                return tokens if "accessToken" in tokens else None
        return None

    async def _log_in(self) -> dict[str, Any]:
        app, manager = normalize(self._runtime.get_setting(APP)), self._wallet.address
        role = {"accountManager": {"app": app, "account": self.account, "manager": manager}}
        remedy = (
            f"Add {manager}, the wallet of {PRIVATE_KEY.key}, as a manager of the account in "
            f"{ACCOUNT.key}, and check {APP.key} and {API_KEY.key}."
        )
        try:
            challenge = await self._post(_queries.CHALLENGE, role)
            signature = self._wallet.sign(read_field(challenge, "text", str))
            signed = {"id": read_field(challenge, "id", str), "signature": signature}
            result = await self._post(_queries.AUTHENTICATE, signed)
        except (_UnauthenticatedError, UndeliverableError) as error:
            raise PermanentError(error.problem, remedy=remedy) from error
        problem = f"Lens refused the login: {dig(result, str, 'reason')}"
        match result.get("__typename"):
            case "AuthenticationTokens":
                return result
            case "ExpiredChallengeError":
                raise RetryLaterError(problem)
        raise PermanentError(problem, remedy=remedy)

    async def _post(
        self, query: str, request: object, token: str = "", key: str = ""
    ) -> dict[str, Any]:
        import httpx2

        body = {"query": query, "variables": {"request": request} if request else {}}
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        if key:
            self._in_doubt.add(key)
        try:
            answer = await self._api.request("POST", "", json=body, headers=headers)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            self._in_doubt.discard(key)
            raise
        result = dig(answer.body, dict, "data", "result")
        error = next(iter(dig(answer.body, list, "errors")), None)
        code, said = dig(error, str, "extensions", "code"), dig(error, str, "message")
        if result or code in ("UNAUTHENTICATED", *_REFUSALS) or answer.status in _REJECTED_STATUSES:
            self._in_doubt.discard(key)
        if result:
            return result
        if code == "UNAUTHENTICATED" or answer.status == 401:
            raise _UnauthenticatedError(answer.problem(said))
        if code in _REFUSALS:
            raise UndeliverableError(answer.problem(said))
        if error is None:
            raise answer.unexpected()
        raise RetryLaterError(answer.problem(said)) if answer.is_success else answer.error(said)


def _read_wallet(runtime: Runtime) -> Wallet:
    key = runtime.reveal(runtime.get_setting(PRIVATE_KEY), reason="signing the login")
    try:
        return Wallet(key.strip())
    except ValueError:
        raise ConfigError(
            f"{PRIVATE_KEY.key} is not a private key",
            remedy=f"Set {PRIVATE_KEY.key} to 64 hex digits, not to an address or a seed phrase.",
        ) from None
