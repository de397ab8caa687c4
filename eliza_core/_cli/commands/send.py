"""`eliza send`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..._contracts.catalog import SOURCES_WITHOUT_CONNECTOR
from ..._contracts.errors import MessageError
from ..agent_commands import agent_options
from ..invocation import Invocation, complete_plugin_id, pass_invocation
from ..terminal import notice

if TYPE_CHECKING:
    from ..._loading.loader import Loader


@click.command(short_help="Say something as the agent, in any room.")
@click.argument("text")
@click.option("--room", default="default", show_default=True, metavar="ID", help="Say it here.")
@click.option(
    "--source",
    default="local",
    show_default=True,
    metavar="NAME",
    shell_complete=complete_plugin_id,
    help="Where the room is: local, api, or a connector such as telegram.",
)
@click.option(
    "--attach",
    "files",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Send this file too. Can be repeated.",
)
@agent_options
@pass_invocation
def send(
    invocation: Invocation, text: str, room: str, source: str, files: tuple[Path, ...]
) -> None:
    """Say TEXT as the agent. - reads stdin.

    No model is asked and no connector starts: the message waits for the one of `eliza start`.
    """
    from ..files import read_attachments
    from ..hosting.agent import load, running
    from ..signals import interruptible
    from ..stdin import read_stdin

    attachments = read_attachments(files)
    if text == "-":
        text = read_stdin()
    with interruptible():
        runtime, loader, _ = load(invocation, invocation.configure(), listen=False)
        if source not in SOURCES_WITHOUT_CONNECTOR:
            _check_connector(source, loader)
        with running(runtime) as loop:
            if runtime.storage is None:
                raise MessageError(
                    "this agent has no storage, in which a message could wait",
                    remedy="`eliza plugins list` says why it is off.",
                )
            loop.run(runtime.send(text, room=room, source=source, attachments=attachments))


def _check_connector(source: str, loader: Loader) -> None:
    """What is queued under a misspelt name would wait for ever."""
    rows = [row for row in loader.listing().rows if row.id == source and row.location]
    if not rows:
        raise MessageError(
            f"there is no source {source!r}",
            remedy="Give local, api, or a connector's id from `eliza plugins list`.",
        )
    if not any(row.selected for row in rows):
        notice(f"warning: {source} is off, so the message waits. See `eliza plugins why {source}`.")
