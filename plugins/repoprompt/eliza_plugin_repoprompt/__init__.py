"""Explore code with RepoPrompt's command line."""

from eliza_core import Action, Plugin, Provider, Route

from . import _handlers, _settings
from ._service import RepoPrompt

__all__ = ["plugin"]

plugin = Plugin(
    name="repoprompt",
    description="Explore code with RepoPrompt's command line.",
    settings=_settings.ALL,
    services=[RepoPrompt],
    actions=[Action(_handlers.run_action, name="REPOPROMPT_RUN")],
    providers=[Provider(name="REPOPROMPT_STATUS", get=_handlers.provide_status)],
    routes=[
        Route(path="/status", handler=_handlers.status_route),
        Route(path="/run", method="POST", handler=_handlers.run_route),
    ],
)
