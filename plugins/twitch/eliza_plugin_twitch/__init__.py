"""Talk to the agent in Twitch chat and whispers."""

from eliza_core import Plugin

from . import _settings
from ._connector import Twitch

__all__ = ["plugin"]

plugin = Plugin(
    name="twitch",
    description="Talk to the agent in Twitch chat and whispers.",
    settings=_settings.ALL,
    services=[Twitch],
)
