"""The connector's settings, and what is wrong with them."""

import math
import re
from collections.abc import Mapping
from typing import Any

from eliza_core import ConfigError, Runtime, Setting
from eliza_core.connectors import access_settings, public_settings

API_URL = Setting(
    "LENS_API_URL", default="https://api.lens.xyz/graphql", description="The GraphQL API's address."
)
PRIVATE_KEY = Setting(
    "LENS_PRIVATE_KEY",
    secret=True,
    required=True,
    description="The private key of a wallet that manages the agent's account.",
)
ACCOUNT = Setting(
    "LENS_ACCOUNT_ADDRESS", required=True, description="The address of the agent's Lens account."
)
APP = Setting(
    "LENS_APP_ADDRESS",
    default="0x8A5Cc31180c37078e1EbA2A23c861Acf351a97cE",
    description="The app to log in to, which pays for posts. By default, Lens's test app.",
)
API_KEY = Setting(
    "LENS_API_KEY", secret=True, hosts=[API_URL], description="The app's server API key, if any."
)
ORIGIN = Setting(
    "LENS_ORIGIN", default="http://localhost", description="The origin that the login names."
)
STORAGE_URL = Setting(
    "LENS_STORAGE_URL",
    default="https://api.grove.storage",
    description="The address of Grove, which stores what is posted.",
)
CHAIN_ID = Setting("LENS_CHAIN_ID", default=232, description="The chain that Grove stores for.")
POLL_INTERVAL = Setting(
    "LENS_POLL_INTERVAL", default=30.0, description="The seconds between two polls."
)
SESSION_TOKEN = Setting("LENS_SESSION_TOKEN", secret=True, hosts=[API_URL], in_body=True)
"""Never read. It says where the tokens from a login may go."""

ALL: list[Setting[Any]] = [
    PRIVATE_KEY,
    ACCOUNT,
    APP,
    API_KEY,
    ORIGIN,
    POLL_INTERVAL,
    API_URL,
    STORAGE_URL,
    CHAIN_ID,
    *access_settings("lens", guests=True, group_rules=True),
    *public_settings("lens"),
]


def normalize(address: str) -> str:
    return address.strip().lower()


def is_address(text: str) -> bool:
    return bool(re.fullmatch(r"0x[0-9a-f]{40}", normalize(text)))


def check(config: Mapping[str, Any], runtime: Runtime) -> None:
    """Raise `ConfigError` for a malformed setting."""
    for setting in (ACCOUNT, APP):
        if not is_address(runtime.get_setting(setting)):
            raise ConfigError(
                f"{setting.key} is not an address",
                remedy="Set it to 0x and 40 hex digits, not to a username.",
            )
    if not 0 < runtime.get_setting(POLL_INTERVAL) < math.inf:
        raise ConfigError(
            f"{POLL_INTERVAL.key} is not a positive number", remedy="Set it to seconds, such as 30."
        )
