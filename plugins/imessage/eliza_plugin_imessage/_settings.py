"""The connector's settings, and how the addresses in them are spelled."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eliza_core import ConfigError, Runtime, Setting
from eliza_core.connectors import access_settings, phone_number

_EMAIL = re.compile(r"[^\s@\0]+@[^\s@\0]+")
GROUP = re.compile(r"chat[0-9]+|[0-9a-f-]{32,36}")

ACCOUNT = Setting(
    "IMESSAGE_ACCOUNT",
    required=True,
    description="The agent's email address or number in the Messages app. iMessage needs a Mac.",
)
DB_PATH = Setting(
    "IMESSAGE_DB_PATH",
    default=Path("~/Library/Messages/chat.db"),
    type=Path,
    description="The database of the Messages app.",
)
OSASCRIPT = Setting(
    "IMESSAGE_OSASCRIPT_PATH",
    default=Path("/usr/bin/osascript"),
    type=Path,
    description="The program that runs AppleScript.",
)
POLL_INTERVAL = Setting(
    "IMESSAGE_POLL_INTERVAL_MS", default=1000, description="How often the database is read."
)
ALL: list[Setting[Any]] = [
    ACCOUNT,
    DB_PATH,
    OSASCRIPT,
    POLL_INTERVAL,
    *access_settings("imessage", guests=True, group_rules=True),
]


def normalize(written: str) -> str:
    """Spell an address as Messages does, and reduce a chat's GUID to its last part."""
    bare = re.sub(r"^(mailto:|tel:|[ep]:|\w+;[+-];)", "", written.strip().lower())
    return phone_number(bare) or bare


def is_address(id_: str) -> bool:
    return bool(phone_number(id_) or _EMAIL.fullmatch(id_))


def check(config: Mapping[str, Any], runtime: Runtime) -> None:
    """Raise `ConfigError` off a Mac or for a malformed setting, and warn of one without effect."""
    if not (osascript := runtime.get_setting(OSASCRIPT)).is_file():
        raise ConfigError(
            f"iMessage needs a Mac, and this machine has no {osascript}",
            remedy="Run the agent on a Mac, or use the blooio plugin, which works anywhere.",
        )
    if not is_address(normalize(runtime.get_setting(ACCOUNT))):
        raise ConfigError(
            f"{ACCOUNT.key} is no email address or phone number",
            remedy=f"Set {ACCOUNT.key} to an address under Messages, Settings, iMessage.",
        )
    if runtime.get_setting(POLL_INTERVAL) <= 0:
        raise ConfigError(f"{POLL_INTERVAL.key} is not positive", remedy="Try 1000.")
    if runtime.get_setting("IMESSAGE_CLI_PATH"):
        runtime.set_warning("cli", "IMESSAGE_CLI_PATH has no effect, since imsg is not used.")
