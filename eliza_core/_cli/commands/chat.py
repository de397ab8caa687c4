"""`eliza chat`."""

import sys
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import click

from ..agent_commands import agent_options
from ..invocation import Invocation, model_option, pass_invocation, reload_option, safe_option


@click.command()
@click.option("-m", "--message", metavar="TEXT", help="Print one reply and exit. - reads stdin.")
@click.option("--room", default="default", metavar="NAME", help="Each room has its own history.")
@click.option(
    "--attach",
    "paths",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Send this file with the first message. Can be repeated.",
)
@model_option
@reload_option
@safe_option
@agent_options
@pass_invocation
def chat(
    invocation: Invocation, message: str | None, room: str, paths: tuple[Path, ...], reload: bool
) -> int:
    """Talk to the agent in this terminal.

    Connectors and servers do not start. From a pipe, each line is a message.
    """
    if reload and message is not None:
        raise click.UsageError("--reload cannot be used with -m, which exits after one reply.")

    from .. import screen
    from ..conversation import Conversation
    from ..files import read_attachments
    from ..hosting.agent import Agent, Aside, in_process
    from ..stdin import Prompt, read_stdin

    def host(aside: Aside = nullcontext) -> AbstractContextManager[Agent]:
        if reload:
            from ..hosting.supervisor import supervised

            return supervised(invocation, listen=False, aside=aside)
        return in_process(invocation, listen=False, wait_ready=is_script)

    files, opened = read_attachments(paths), time.time()
    is_script = message is not None or not sys.stdin.isatty()
    if not is_script and screen.is_possible(invocation.results):
        from ..screen.chat import chat_on_screen

        chat_on_screen(invocation, host, files, room=room, since=opened)
        return 0
    if message == "-":
        message = read_stdin()
    prompt = Prompt(invocation.results)
    with host(prompt.aside) as agent:
        agent.profile.announce()
        conversation = Conversation(agent, files, results=invocation.results, aside=prompt.aside)
        agent.enter(room, since=opened, show=conversation.show_unprompted)
        if message is not None:
            return 0 if conversation.say(message) else 1
        if is_script:
            return conversation.follow_pipe()
        conversation.interact(prompt)
    return 0
