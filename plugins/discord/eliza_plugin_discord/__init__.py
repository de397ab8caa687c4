"""Talk to the agent on Discord."""

from eliza_core import Plugin

from . import _settings
from ._connector import Discord

__all__ = ["plugin"]

plugin = Plugin(
    name="discord",
    description="Talk to the agent on Discord.",
    settings=_settings.ALL,
    services=[Discord],
)
