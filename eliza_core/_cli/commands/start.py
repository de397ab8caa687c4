"""`eliza start`."""

from contextlib import AbstractContextManager, suppress

import click

from ..agent_commands import agent_options
from ..invocation import Invocation, pass_invocation, reload_option, safe_option


@click.command(short_help="Run the agent with its connectors and servers.")
@reload_option
@safe_option
@agent_options
@pass_invocation
def start(invocation: Invocation, reload: bool) -> None:
    """Run the agent with its connectors and servers, until SIGINT or SIGTERM."""
    from ..hosting.agent import Agent, in_process

    host: AbstractContextManager[Agent]
    if reload:
        from ..hosting.supervisor import supervised

        host = supervised(invocation, listen=True)
    else:
        host = in_process(invocation, listen=True)
    with host as agent, suppress(KeyboardInterrupt):
        agent.profile.announce()
        agent.wait()
