"""The argument that names a plugin."""

import click

from ..._contracts.ids import plugin_id
from ..completion import complete_plugin_id


def _normalised(ctx: click.Context, parameter: click.Parameter, name: str | None) -> str:
    id = plugin_id(name or "")
    if not id or any(sign in id for sign in "/\\") or (name or "").endswith(".py"):
        raise click.BadParameter(
            "give a plugin's id, as in `eliza plugins list`. For a file, add --plugin FILE."
        )
    return id


id_argument = click.argument("id", callback=_normalised, shell_complete=complete_plugin_id)
