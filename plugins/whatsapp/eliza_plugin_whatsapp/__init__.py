"""Talk to the agent on WhatsApp, through Meta's Cloud API."""

from eliza_core import Plugin, Route

from . import _settings, _webhook
from ._connector import WhatsApp

__all__ = ["plugin"]

plugin = Plugin(
    name="whatsapp",
    description=f"Talk to the agent on WhatsApp. {_settings.CLOUD_ONLY}",
    dependencies=["server"],
    settings=_settings.ALL,
    init=_settings.check,
    services=[WhatsApp],
    routes=[
        Route(path="/webhook", method="GET", handler=_webhook.shake_hands, public=True),
        Route(path="/webhook", method="POST", handler=_webhook.take_batch, public=True),
    ],
)
