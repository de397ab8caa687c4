"""Talk to the agent on Slack."""

from eliza_core import Plugin

from . import _settings
from ._connector import Slack

__all__ = ["plugin"]

plugin = Plugin(
    name="slack",
    description="Talk to the agent on Slack.",
    settings=_settings.ALL,
    services=[Slack],
)
