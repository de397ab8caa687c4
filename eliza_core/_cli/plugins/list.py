"""`eliza plugins list`."""

from collections.abc import Mapping
from typing import Any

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
from ..terminal import masked, notice, write_json, write_table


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
    rows = masked([attrs.asdict(row) for row in survey.rows], mask)
    if as_json:
        write_json(invocation.results, rows)
    else:
        write_table(invocation.results, [("ID", "STATE", "FROM", "WHY"), *map(_cells, rows)])
    character = (*configuration.cascade.warnings, *refusals(configuration.character, survey.rows))
    for problem in (*configuration.notices, *character, *survey.problems):
        notice(mask(f"warning: {problem}"))


def origin(row: Mapping[str, Any]) -> str:
    """Name a plugin's distribution and version, or else its file."""
    return (
        " ".join(filter(None, [row["distribution"], row["version"]])) or row.get("location") or ""
    )


def _cells(row: Mapping[str, Any]) -> tuple[str, ...]:
    words = {"pending": "on", "active": "on", "disabled": "off"}
    state = "shadowed" if row["shadowed"] else words.get(row["state"], row["state"])
    name = row["id"] if row["kind"] == "plugin" else f"{row['id']} (hook)"
    return name, state, origin(row) or "-", ". ".join(filter(None, [row["reason"], row["remedy"]]))
