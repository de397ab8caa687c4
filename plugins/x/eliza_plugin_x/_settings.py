"""The connector's settings. Each may begin with `TWITTER_` in place of `X_`."""

from typing import Any, TypeVar

from attrs import evolve

from eliza_core import Setting
from eliza_core.connectors import access_settings, public_settings

T = TypeVar("T")

PRIVATE_MEDIA_HOSTS = ("ton.twitter.com", "ton.x.com")


def _aliased(setting: Setting[T]) -> Setting[T]:
    alias = "TWITTER" + setting.key.removeprefix("X")
    return evolve(setting, aliases=[alias])  # type: ignore[misc]  # It has its own __init__.


def _credential(key: str, description: str, *hosts: str | Setting[str]) -> Setting[str]:
    return _aliased(Setting(key, required=True, secret=True, hosts=hosts, description=description))


API_ROOT = _aliased(
    Setting("X_API_ROOT", default="https://api.x.com", description="The API's address.")
)
API_KEY = _credential("X_API_KEY", "The app's API key.", API_ROOT, *PRIVATE_MEDIA_HOSTS)
API_SECRET = _credential("X_API_SECRET_KEY", "The secret of the app's API key.")
TOKEN = _credential(
    "X_ACCESS_TOKEN", "The account's OAuth 1.0a access token.", API_ROOT, *PRIVATE_MEDIA_HOSTS
)
TOKEN_SECRET = _credential("X_ACCESS_TOKEN_SECRET", "The secret of the access token.")
POLL_INTERVAL = _aliased(
    Setting("X_POLL_INTERVAL", default=120.0, description="Seconds between two polls.")
)
ALLOW_DMS = _aliased(
    Setting("X_ALLOW_DMS", default=False, description="Read direct messages, which costs extra.")
)

CREDENTIALS = (API_KEY, API_SECRET, TOKEN, TOKEN_SECRET)
ALL: list[Setting[Any]] = [
    *CREDENTIALS,
    API_ROOT,
    POLL_INTERVAL,
    ALLOW_DMS,
    *map(_aliased, access_settings("x", guests=True, group_rules=True)),
    *map(_aliased, public_settings("x")),
]
