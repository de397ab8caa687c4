"""Talk to the agent on Telegram."""

from eliza_core import Plugin, Response, Route, RouteContext

from . import _settings
from ._connector import Telegram

__all__ = ["plugin"]


async def _webhook(ctx: RouteContext) -> Response:
    connector = ctx.runtime.get_service(Telegram)
    if connector is None:
        return Response(status=503, body="the Telegram connector is not running")
    return await connector.answer_webhook(ctx.request)


plugin = Plugin(
    name="telegram",
    description="Talk to the agent on Telegram.",
    settings=_settings.ALL,
    services=[Telegram],
    routes=[Route(path="/webhook", method="POST", handler=_webhook, public=True)],
)
