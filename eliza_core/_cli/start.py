"""`eliza start`."""

import time
from contextlib import suppress

import click

from .invocation import (
    Invocation,
    character_option,
    config_option,
    debug_option,
    pass_invocation,
    plugin_option,
)
from .terminal import notice


@click.command(short_help="Run the agent with its connectors and servers.")
@plugin_option
@character_option
@config_option
@debug_option
@pass_invocation
def start(invocation: Invocation) -> None:
    """Run the agent with its connectors and servers, until SIGINT or SIGTERM."""
    from .hosting import hosted

    with hosted(invocation, listen=True) as (runtime, _), suppress(KeyboardInterrupt):
        plugins = runtime.plugins
        if not any(service.listens for plugin in plugins.values() for service in plugin.services):
            notice("warning: no connector or server is active; `eliza plugins list` says why.")
        notice(f"{runtime.character.name} is running with {', '.join(plugins)}. Ctrl-C stops it.")
        while True:
            time.sleep(3600)
