"""Talk to the agent on Nostr."""

from eliza_core import Plugin

from . import _settings
from ._connector import Nostr

__all__ = ["plugin"]

plugin = Plugin(
    name="nostr",
    description="Talk to the agent on Nostr.",
    settings=_settings.ALL,
    services=[Nostr],
)
