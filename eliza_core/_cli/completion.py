"""What the shell offers after a Tab."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


def complete_plugin_id(ctx: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    """Return the installed ids that begin with `start`, importing no plugin and no hook."""
    from .._loading.discovery import discover

    found = discover()
    ids = {candidate.id for candidate in (*found.plugins, *found.hooks)}
    ids.update(id for problem in found.problems for id in problem.ids)
    # Ids come from other packages' metadata, and must mean nothing to a shell.
    return sorted(id for id in ids if id.startswith(start) and id.replace("-", "").isalnum())


def complete_plugin_id_or_path(
    ctx: click.Context, parameter: click.Parameter, start: str
) -> list[CompletionItem]:
    """Offer the shell's own files, and the ids. Bash shows the files only where no id fits."""
    from click.shell_completion import CompletionItem

    ids = map(CompletionItem, complete_plugin_id(ctx, parameter, start))
    # Click's bash script drops whatever comes before a file.
    return [CompletionItem(start, type="file"), *ids]
