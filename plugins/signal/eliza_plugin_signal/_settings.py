"""The connector's settings, and how the ids in them are spelled."""

import re
from collections.abc import Mapping
from typing import Any

from eliza_core import ConfigError, Runtime, Setting
from eliza_core.connectors import access_settings, phone_number

DAEMON = "`signal-cli daemon --http --receive-mode on-connection`"
UUID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
GROUP = re.compile(r"[A-Za-z0-9+/]{43}=")

ACCOUNT = Setting(
    "SIGNAL_ACCOUNT_NUMBER",
    required=True,
    aliases=["SIGNAL_ACCOUNT"],
    description="The agent's phone number, as registered with signal-cli.",
)
HTTP_URL = Setting(
    "SIGNAL_HTTP_URL", default="http://127.0.0.1:8080", description=f"The address of {DAEMON}."
)
ACCESS = access_settings("signal", guests=True, group_rules=True)
ALL: list[Setting[Any]] = [ACCOUNT, HTTP_URL, *ACCESS]


def normalize(written: str) -> str:
    """Spell a number or a UUID as signal-cli does. A group's id stays as it is."""
    if UUID.fullmatch(uuid := written.strip().lower().removeprefix("uuid:")):
        return uuid
    return phone_number(written) or written.strip()


def listed_ids(runtime: Runtime) -> set[str]:
    """Return all that the lists of owners and guests name."""
    lists = (runtime.get_setting(setting) for setting in ACCESS if setting.type is list)
    return {normalize(entry) for entries in lists for entry in entries}


def check(config: Mapping[str, Any], runtime: Runtime) -> None:
    """Raise `ConfigError` for a malformed number, and warn of settings that have no effect."""
    if not phone_number(runtime.get_setting(ACCOUNT)):
        raise ConfigError(
            f"{ACCOUNT.key} is no phone number",
            remedy=f"Write {ACCOUNT.key} with its country code, like +12025550100.",
        )
    for key in filter(runtime.get_setting, ("SIGNAL_CLI_PATH", "SIGNAL_AUTH_DIR")):
        runtime.set_warning(key, f"{key} has no effect. Start {DAEMON} yourself.")
