"""The connector's settings."""

from collections.abc import Callable
from urllib.parse import urlsplit

from eliza_core import PermanentError, Runtime, Setting
from eliza_core.connectors import access_settings

PRIVATE_KEY = Setting(
    "NOSTR_PRIVATE_KEY", required=True, secret=True, description="The agent's key, as nsec or hex."
)
RELAYS: Setting[list[str]] = Setting(
    "NOSTR_RELAYS", type=list, required=True, description="The relays' wss:// addresses."
)
_ACCESS = access_settings("nostr")

ALL = [PRIVATE_KEY, RELAYS, *_ACCESS]


def relay_urls(runtime: Runtime) -> dict[str, str]:
    """Return each relay's address, by a name that holds no password or query."""
    remedy = f"Set {RELAYS.key} to addresses like wss://relay.example, with commas between."
    urls = {}
    for url in runtime.get_setting(RELAYS):
        try:
            parts = urlsplit(url)
            is_sound = parts.scheme in ("ws", "wss") and parts.hostname and parts.port != 0
        except ValueError:
            is_sound = False
        if not is_sound:
            raise PermanentError(f"{url!r} is not a relay's address", remedy=remedy)
        urls[f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"] = url
    if not urls:
        raise PermanentError("there is no relay to connect to", remedy=remedy)
    return urls


def warn_of_unknown_ids(runtime: Runtime, parse: Callable[[str], str | None]) -> None:
    """Point out entries that match nobody, by their place: one may be a private key."""
    for setting in (each for each in _ACCESS if each.type is list):
        entries = enumerate(runtime.get_setting(setting), 1)
        if places := [str(place) for place, each in entries if each != "*" and not parse(each)]:
            runtime.set_warning(
                setting.key,
                f"entry {', '.join(places)} of {setting.key} lets nobody in: it takes public keys, "
                "as npub or hex. Write to the agent to learn yours.",
            )
