"""`eliza chat`."""

import sys

import click

from .invocation import (
    Invocation,
    character_option,
    config_option,
    debug_option,
    pass_invocation,
    plugin_option,
)


@click.command()
@click.option("-m", "--message", metavar="TEXT", help="Print one reply and exit. - reads stdin.")
@click.option("--room", default="default", metavar="NAME", help="Each room has its own history.")
@plugin_option
@character_option
@config_option
@debug_option
@pass_invocation
def chat(invocation: Invocation, message: str | None, room: str) -> int:
    """Talk to the agent in this terminal.

    Connectors and servers do not start. From a pipe, each line is a message.
    """
    from .conversation import Conversation, read_stdin
    from .hosting import hosted

    if message == "-":
        message = read_stdin()
    with hosted(invocation, listen=False) as (runtime, loop):
        conversation = Conversation(runtime, loop, room=room, results=invocation.results)
        conversation.warn_of_last_resort()
        if message is not None:
            return 0 if conversation.say(message) else 1
        if not sys.stdin.isatty():
            return conversation.follow_pipe()
        conversation.interact()
    return 0
