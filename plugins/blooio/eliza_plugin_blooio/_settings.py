"""The connector's settings, and what is wrong with them."""

from collections.abc import Mapping
from typing import Any

from eliza_core import ConfigError, Runtime, Setting
from eliza_core.connectors import access_settings, read_url

from ._messages import is_address, normalize

BASE_URL = Setting(
    "BLOOIO_BASE_URL", default="https://api.blooio.com/v4", description="The v4 API's address."
)
API_KEY = Setting(
    "BLOOIO_API_KEY",
    secret=True,
    hosts=[BASE_URL],
    required=True,
    description="An API key from Blooio's dashboard.",
)
FROM_NUMBER = Setting(
    "BLOOIO_FROM_NUMBER",
    aliases=["BLOOIO_PHONE_NUMBER"],
    required=True,
    description="The agent's Blooio number, with its country code.",
)
WEBHOOK_SECRET = Setting(
    "BLOOIO_WEBHOOK_SECRET",
    secret=True,
    required=True,
    description="The signing secret that Blooio shows when the webhook is created.",
)
WEBHOOK_URL = Setting(
    "BLOOIO_WEBHOOK_URL",
    default="",
    description="The webhook's address at Blooio. With it, failed deliveries are asked for again.",
)

ALL: list[Setting[Any]] = [
    API_KEY,
    FROM_NUMBER,
    WEBHOOK_SECRET,
    WEBHOOK_URL,
    BASE_URL,
    *access_settings("blooio", guests=True, group_rules=True),
]

_UNUSED = ("BLOOIO_WEBHOOK_PORT", "BLOOIO_WEBHOOK_PATH", "BLOOIO_SIGNATURE_TOLERANCE_SEC")


def check(config: Mapping[str, Any], runtime: Runtime) -> None:
    """Raise `ConfigError` for a malformed setting, and warn of those that have no effect."""
    if not is_address(normalize(runtime.get_setting(FROM_NUMBER))):
        raise ConfigError(
            f"{FROM_NUMBER.key} is not a phone number", remedy="Write it like +1 202 555 0111."
        )
    if read_url(runtime, BASE_URL).endswith("/v2/api"):
        raise ConfigError(
            f"{BASE_URL.key} names Blooio's v2 API",
            remedy=f"Unset it, so that {BASE_URL.default} is used.",
        )
    if unused := ", ".join(filter(runtime.get_setting, _UNUSED)):
        rule = "The webhook is /blooio/webhook on the server's port, and allows five minutes."
        runtime.set_warning("unused", f"{unused} has no effect. {rule}")
