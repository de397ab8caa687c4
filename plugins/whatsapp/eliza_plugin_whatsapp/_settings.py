"""The connector's settings, and what is wrong with them."""

import re
from collections.abc import Mapping
from typing import Any

from eliza_core import ConfigError, Runtime, Setting
from eliza_core.connectors import access_settings

MEDIA_HOST = "lookaside.fbsbx.com"
CLOUD_ONLY = "Only Meta's Cloud API is supported, not a QR code login (Baileys, authDir)."

API_ROOT = Setting(
    "WHATSAPP_API_ROOT",
    default="https://graph.facebook.com",
    description="The Graph API's address.",
)
API_VERSION = Setting(
    "WHATSAPP_API_VERSION", default="v25.0", description="The Graph API's version."
)
ACCESS_TOKEN = Setting(
    "WHATSAPP_ACCESS_TOKEN",
    secret=True,
    hosts=[API_ROOT, MEDIA_HOST],
    required=True,
    description=f"A token with the permission whatsapp_business_messaging. {CLOUD_ONLY}",
)
PHONE_NUMBER_ID = Setting(
    "WHATSAPP_PHONE_NUMBER_ID", required=True, description="Meta's id for the agent's phone number."
)
APP_SECRET = Setting(
    "WHATSAPP_APP_SECRET",
    secret=True,
    required=True,
    description="The app's secret, with which Meta signs calls of the webhook.",
)
VERIFY_TOKEN = Setting(
    "WHATSAPP_WEBHOOK_VERIFY_TOKEN",
    secret=True,
    required=True,
    description="A text of your choice, which you also give Meta with the webhook.",
)
_ACCESS = {
    setting.key: setting for setting in access_settings("whatsapp", guests=True, group_rules=True)
}
ALLOW_FROM, GUESTS = _ACCESS["WHATSAPP_ALLOW_FROM"], _ACCESS["WHATSAPP_GUESTS"]

ALL: list[Setting[Any]] = [
    ACCESS_TOKEN,
    PHONE_NUMBER_ID,
    APP_SECRET,
    VERIFY_TOKEN,
    API_ROOT,
    API_VERSION,
    *_ACCESS.values(),
]

_BAILEYS_KEYS = ("WHATSAPP_AUTH_DIR", "WHATSAPP_SESSION_PATH", "WHATSAPP_ACCOUNTS_DEFAULT_AUTH_DIR")
_SHAPES: dict[Setting[Any], tuple[str, str]] = {
    PHONE_NUMBER_ID: (r"[0-9]+", "the Phone number ID under API Setup, not the number itself"),
    API_ROOT: (r"(?i)https?://[^/\s]\S*", f"an address like {API_ROOT.default}"),
    API_VERSION: (r"v[0-9]+\.[0-9]+", f"a version like {API_VERSION.default}"),
}


def read(runtime: Runtime, setting: Setting[str]) -> str:
    """Return a text setting, without the white space that comes with pasting it."""
    return runtime.get_setting(setting).strip()


def check(config: Mapping[str, Any], runtime: Runtime) -> None:
    """Raise `ConfigError` for a malformed setting, and warn of those that have no effect."""
    for setting, (shape, wanted) in _SHAPES.items():
        if not re.fullmatch(shape, read(runtime, setting)):
            raise ConfigError(f"{setting.key} is malformed", remedy=f"Set it to {wanted}.")
    if unused := ", ".join(filter(runtime.get_setting, _BAILEYS_KEYS)):
        runtime.set_warning("baileys", f"{unused} has no effect. {CLOUD_ONLY}")
