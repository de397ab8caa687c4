"""`eliza plugins enable` and `eliza plugins disable`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ...._contracts import catalog
from ...._contracts.catalog import plugin_id
from ...._contracts.errors import ConfigError
from ...invocation import (
    Invocation,
    complete_plugin_id,
    config_option,
    debug_option,
    pass_invocation,
)
from ...terminal import notice, write
from ..config_file import edit_config, preview

if TYPE_CHECKING:
    from ...._config.editing.draft import Draft
    from ...._loading.select.plan import Row

_id_argument = click.argument("name", metavar="ID", shell_complete=complete_plugin_id)


@click.command()
@_id_argument
@config_option
@debug_option
@pass_invocation
def enable(invocation: Invocation, name: str) -> None:
    """Switch a plugin on in eliza.json."""
    id = _checked_id(name)
    _, row = edit_config(invocation, lambda draft: _enable(invocation, draft, id))
    if row.state in ("pending", "active"):
        write(invocation.results, invocation.mask(f"{row.id} is on: {row.reason}.\n"))
    else:
        notice(invocation.mask(f"warning: {row.id} will not run yet: {row.reason}. {row.remedy}"))


@click.command()
@_id_argument
@config_option
@debug_option
@pass_invocation
def disable(invocation: Invocation, name: str) -> None:
    """Switch a plugin off in eliza.json, even one that cannot be imported."""
    id = _checked_id(name)
    edit_config(invocation, lambda draft: _disable(invocation, draft, id))
    write(invocation.results, f"{id} is off.\n")
    if id == catalog.STORAGE_PLUGIN:
        notice(
            f"warning: without {id} or another storage plugin, the agent forgets everything "
            "when it stops. The database is left as it is."
        )


def _checked_id(name: str) -> str:
    id = plugin_id(name)
    if not id.replace("-", "").isalnum():
        raise ConfigError(
            f"{name!r} is not a plugin's id",
            remedy="`eliza plugins list` has the ids. Add a drop-in to plugins.load.paths first.",
        )
    return id


def _enable(invocation: Invocation, draft: Draft, id: str) -> Row:
    from ...._config.editing.changes import lift_vetoes, set_entry

    draft.config()  # Wrong values are reported before anything relies on their types.
    lift_vetoes(draft, id)
    rows = _rows(invocation, draft)
    if not draft.changes:
        _refuse_typo(id, rows, enabled=True)
    if not any(row.id == id and row.selected for row in rows):
        set_entry(draft, id, enabled=True)
        rows = _rows(invocation, draft)
    return next(row for row in rows if row.id == id)


def _disable(invocation: Invocation, draft: Draft, id: str) -> None:
    from ...._config.editing.changes import set_entry
    from ...._config.settings.cascade import Cascade
    from ...._loading.select.wishes import configured_wishes, vetoes

    # The file alone counts: the environment may be another when the agent runs.
    config = draft.config()
    cascade = Cascade(env={}, config=config)
    if all(wish.id != id for wish in vetoes(config, cascade)):
        set_entry(draft, id, enabled=False)
        if all(wish.id != id for wish in configured_wishes(config, cascade)):
            _refuse_typo(id, _rows(invocation, draft), enabled=False)


def _rows(invocation: Invocation, draft: Draft) -> Sequence[Row]:
    from ...._boot.inputs import loader_for

    return loader_for(preview(invocation, draft)).listing().rows


def _refuse_typo(id: str, rows: Sequence[Row], *, enabled: bool) -> None:
    from difflib import get_close_matches

    installed = {row.id for row in rows if row.distribution or row.location}
    tables = (catalog.CHANNELS, catalog.FEATURES, catalog.PROVIDERS)
    known = installed.union(catalog.SHIPPED, *(table.values() for table in tables))
    if id not in known and (close := get_close_matches(id, known, 1, 0.75)):
        raise ConfigError(
            f"no plugin {id} is installed",
            remedy=f"Did you mean {close[0]}? If not, install it first, or run "
            f"`eliza config set plugins.entries.{id}.enabled {str(enabled).lower()}`.",
        )
    if id not in known and not enabled:
        notice(f"warning: no plugin {id} is installed.")
