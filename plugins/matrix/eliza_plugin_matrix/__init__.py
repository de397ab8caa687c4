"""Talk to the agent on Matrix."""

from eliza_core import Plugin

from . import _settings
from ._connector import Matrix

__all__ = ["plugin"]

plugin = Plugin(
    name="matrix",
    description="Talk to the agent on Matrix.",
    settings=_settings.ALL,
    services=[Matrix],
)
