"""What the shell offers after a Tab."""

import click


def complete_plugin_id(ctx: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    """Return the installed ids that begin with `start`, importing no plugin and no hook."""
    from .._loading.discovery import discover

    found = discover()
    ids = {candidate.id for candidate in (*found.plugins, *found.hooks)}
    ids.update(id for problem in found.problems for id in problem.ids)
    # Ids come from other packages' metadata, and must mean nothing to a shell.
    return sorted(id for id in ids if id.startswith(start) and id.replace("-", "").isalnum())
