"""`eliza plugins`, one module per subcommand."""

import click

from ..lazy import LazyGroup

_COMMANDS = {
    "list": "plugins.list:command",
    "why": "plugins.why:command",
    "show": "plugins.show:command",
    "enable": "plugins.switch:enable",
    "disable": "plugins.switch:disable",
    "new": "plugins.new:command",
    "check": "plugins.check:command",
}


@click.group(cls=LazyGroup, lazy=_COMMANDS)
def plugins() -> None:
    """See which plugins there are, and why each is on or off."""
