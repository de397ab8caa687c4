"""`eliza plugins list`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ..invocation import (
    Invocation,
    character_option,
    config_option,
    debug_option,
    json_option,
    pass_invocation,
    plugin_option,
)
from ..terminal import notice, write_json, write_table

if TYPE_CHECKING:
    from ..._loading.survey import Row


@click.command("list")
@json_option
@plugin_option
@character_option
@config_option
@debug_option
@pass_invocation
def command(invocation: Invocation, as_json: bool) -> None:
    """List installed and missing plugins, without importing any."""
    import attrs

    from ..._boot.character_plugins import refusals
    from ..._boot.configuration import loader_for

    configuration = invocation.configure()
    survey = loader_for(configuration, extra=invocation.plugins).survey()
    mask = invocation.mask
    rows = [attrs.evolve(r, reason=mask(r.reason), remedy=mask(r.remedy)) for r in survey.rows]
    if as_json:
        write_json(invocation.results, [attrs.asdict(row) for row in rows])
    else:
        write_table(invocation.results, [("ID", "STATE", "FROM", "WHY"), *map(_cells, rows)])
    character = (*configuration.cascade.warnings, *refusals(configuration.character, survey.rows))
    for problem in (*configuration.notices, *character, *survey.problems):
        notice(mask(f"warning: {problem}"))


def _cells(row: Row) -> tuple[str, ...]:
    words = {"pending": "on", "active": "on", "disabled": "off"}
    state = "shadowed" if row.shadowed else words.get(row.state, row.state)
    origin = " ".join(filter(None, [row.distribution, row.version])) or row.location or "-"
    name = row.id if row.kind == "plugin" else f"{row.id} (hook)"
    return name, state, origin, f"{row.reason}. {row.remedy}" if row.remedy else row.reason
