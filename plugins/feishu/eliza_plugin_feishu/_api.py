"""Calling the Open Platform: its tokens, and its error codes, which come with any HTTP status."""

from typing import Any

from eliza_core import ElizaError, PermanentError, Runtime
from eliza_core.connectors import (
    AccessToken,
    ApiAnswer,
    JsonApi,
    RetryLaterError,
    UndeliverableError,
    dig,
    read_field,
    read_token,
)

from ._settings import API_ROOT, APP_ID, APP_SECRET, DOMAIN, HOSTS, TENANT_TOKEN

_CREDENTIALS_REMEDY = (
    f"Copy {APP_ID.key} and {APP_SECRET.key} from the app's page Credentials & Basic Info, "
    f"and check that it is enabled. For an app on Lark, set {DOMAIN.key}=lark."
)

_BAD_CREDENTIALS = {514, 10003, 10014, 10015, 99991543, 1000040344, 1000040345}
_BAD_TOKEN = {99991661, 99991663, 99991664, 99991665, 99991671}
_BAD_CONTENT = {230001, 230025, 234006, 234011, 234039}
_APP_RATE_LIMIT = 99991400
_RETRYABLE = {1, 2200, 11232, 11233, 230020, 230049, 232096, 1000040343, 1000040350}
_REMEDIES = {
    230002: "Add the bot to the group.",
    230006: "Add the feature Bot to the app, and publish a version.",
    230013: "Add this person to the app's availability, and publish a version.",
    234002: "Check that the app has the scope im:resource.",
    99991401: "Add this machine's address to the app's IP allowlist, under Security Settings.",
    99991403: "The month's API calls are used up. Wait for the next month, or upgrade the plan.",
    99991672: "Give the app that permission, and publish a version.",
}
"""Refusals that no retry helps and that leave the connection up, whatever their HTTP status."""


class ContentError(UndeliverableError):
    """Feishu refused a text's formatting, or a picture."""


class Api:
    def __init__(self, runtime: Runtime) -> None:
        self.app_id = read_token(runtime, APP_ID, remedy=_CREDENTIALS_REMEDY)
        self._secret = read_token(runtime, APP_SECRET, remedy=_CREDENTIALS_REMEDY)
        hosted = f"https://{HOSTS[runtime.get_setting(DOMAIN)]}"
        root = API_ROOT if runtime.get_setting(API_ROOT) else hosted
        self._api = JsonApi(
            runtime, "Feishu", root, token_remedy=_CREDENTIALS_REMEDY, example=hosted
        )
        self.token = AccessToken(runtime, self._renew, like=TENANT_TOKEN)

    def url(self, path: str) -> str:
        return self._api.url(f"open-apis/{path}")

    async def call(self, method: str, path: str, **options: Any) -> Any:
        """Return the JSON of a success, or raise the kit's error."""
        answer = await self.token.request(
            self._api, method, f"open-apis/{path}", is_refused=_refuses_token, **options
        )
        return _result(answer)

    async def _renew(self) -> tuple[str, int]:
        grant = await self._authenticate(
            "open-apis/auth/v3/tenant_access_token/internal",
            {"app_id": self.app_id, "app_secret": self._secret},
        )
        return read_field(grant, "tenant_access_token", str), read_field(grant, "expire", int)

    async def socket_endpoint(self) -> dict[str, Any]:
        credentials = {"AppID": self.app_id, "AppSecret": self._secret}
        answer = await self._authenticate("callback/ws/endpoint", credentials)
        return read_field(answer, "data", dict)

    async def _authenticate(self, path: str, credentials: dict[str, str]) -> Any:
        answer = await self._api.request("POST", path, json=credentials)
        if dig(answer.body, int, "code") in _BAD_CREDENTIALS:
            raise PermanentError(_problem(answer), remedy=_CREDENTIALS_REMEDY)
        try:
            return _result(answer)
        except UndeliverableError as error:  # A refused login is not the fault of the message.
            remedy = "If this lasts, check that the app is a custom app, and is enabled."
            raise RetryLaterError(error.problem, remedy=error.remedy or remedy) from None


def _refuses_token(answer: ApiAnswer) -> bool:
    return dig(answer.body, int, "code") in _BAD_TOKEN


def _result(answer: ApiAnswer) -> Any:
    match answer.body:
        case {"code": 0} if answer.is_success:
            return answer.body
        case {"code": int(code)}:
            raise _refusal(answer, code)
    raise answer.unexpected()


def _refusal(answer: ApiAnswer, code: int) -> ElizaError:
    if code == _APP_RATE_LIMIT:
        reset = answer.headers.get("x-ogw-ratelimit-reset", "")
        wait = int(reset) if reset.isdecimal() else None
        return RetryLaterError(_problem(answer), wait=wait, everywhere=True)
    if code in _RETRYABLE | _BAD_TOKEN:
        return RetryLaterError(_problem(answer))
    if code in _BAD_CONTENT:
        return ContentError(_problem(answer))
    if code in _REMEDIES:
        return UndeliverableError(_problem(answer), remedy=_REMEDIES[code])
    return answer.error(_reason(answer))


def _problem(answer: ApiAnswer) -> str:
    return answer.problem(_reason(answer))


def _reason(answer: ApiAnswer) -> str:
    return f"code {dig(answer.body, int, 'code')}, {dig(answer.body, str, 'msg')}"
