"""`eliza plugins list`, `why` and `show`."""

from collections.abc import Mapping
from functools import partial
from typing import Any, TextIO

import click

from ...._contracts.errors import PluginError
from ...._secrets.masking import masked
from ...agent_commands import agent_options
from ...invocation import Invocation, id_argument, json_option, pass_invocation
from ...signals import interruptible
from ...terminal import notice, write, write_entry, write_json, write_table

_PLACES = {
    "agent": "the agent's process",
    "process": "its own process",
    "environment": "its own environment",
}


@click.command("list")
@json_option
@agent_options
@pass_invocation
def list_plugins(invocation: Invocation, as_json: bool) -> None:
    """List installed and missing plugins, without importing any."""
    import attrs

    from ...._boot.character_plugins import refusals
    from ...._boot.inputs import loader_for

    inputs = invocation.configure()
    listing = loader_for(inputs, extra=invocation.plugins).listing()
    mask = invocation.mask
    rows = masked([attrs.asdict(row) for row in listing.rows], mask)
    if as_json:
        write_json(invocation.results, rows)
    else:
        table = [("ID", "STATE", "RUNS IN", "FROM", "WHY"), *map(_cells, rows)]
        if all(row["runs_in"] in ("agent", None) for row in rows):
            table = [(*cells[:2], *cells[3:]) for cells in table]
        write_table(invocation.results, table)
    character = (*inputs.cascade.warnings, *refusals(inputs.character, listing.rows))
    for problem in (*inputs.notices, *character, *listing.problems):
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
    why = ". ".join(filter(None, [row["reason"], row["remedy"]]))
    return name, state, _PLACES.get(row["runs_in"], "-"), origin(row) or "-", why


_VERDICTS = {
    "active": ("runs", "green"),
    "disabled": ("is off", None),
    "missing": ("is missing", "red"),
    "needs-config": ("needs config", "red"),
    "degraded": ("cannot start", "red"),
    "failed": ("cannot be loaded", "red"),
}


@click.command("why")
@id_argument
@json_option
@agent_options
@pass_invocation
def why(invocation: Invocation, id: str, as_json: bool) -> None:
    """Say why a plugin runs or does not, and how to change that.

    A chosen plugin is really started, with what it depends on. Connectors and servers are not.
    """
    from ...hosting.child import run_in_child

    answer, crashes = run_in_child(invocation, _explain, id=id)
    answer["notes"] += (
        f"The agent cannot start{crash.id and f' with {crash.id}'}: {crash.problem}. {crash.remedy}"
        for crash in crashes
        if crash.id != id
    )
    (write_json if as_json else _write_why)(invocation.results, answer)


def _explain(invocation: Invocation, *, id: str) -> dict[str, Any]:
    import attrs

    from ...._boot.inputs import loader_for
    from ...._inspect.why import explain

    inputs = invocation.configure()
    loader = loader_for(inputs, extra=invocation.plugins)
    return attrs.asdict(explain(id, inputs, loader, debug=invocation.debug))


def _write_why(out: TextIO, answer: dict[str, Any]) -> None:
    verdict, colour = _VERDICTS[answer["state"]]
    write(out, f"{answer['id']} {verdict}.\n", colour=colour)
    entries = [
        ("Why", answer["reason"]),
        ("Fix", answer["remedy"]),
        ("From", origin(answer)),
        ("In", _PLACES.get(answer["runs_in"])),
        *(("Note", note) for note in answer["notes"]),
    ]
    for label, text in entries:
        if text:
            write_entry(out, f"  {label:6}", text)
    if answer["traceback"]:
        write(out, f"\n{answer['traceback'].rstrip()}\n")


@click.command("show")
@id_argument
@json_option
@agent_options
@pass_invocation
def show(invocation: Invocation, id: str, as_json: bool) -> None:
    """Show a plugin's components and settings.

    The plugin is imported, even if it is off, but not started. Secrets are masked.
    """
    from ...._boot.inputs import loader_for
    from ...._inspect import show as contents
    from ...._inspect.trial import imported

    inputs = invocation.configure()
    loader = loader_for(inputs, extra=invocation.plugins)
    with interruptible(), imported(inputs, partial(loader.load_alone, id)) as loaded:
        plugin, report = loaded.plugins.get(id), loaded.reports[id]
        if plugin is None:
            raise PluginError(f"{id} cannot be shown: {report.reason}", remedy=report.remedy)
        shown = {
            "id": id,
            "description": plugin.description,
            "distribution": report.distribution,
            "version": report.version,
            "runs_in": next(row.runs_in for row in loader.listing().rows if row.id == id),
            "components": contents.components(id, plugin),
            "settings": contents.settings(id, plugin, inputs.cascade),
        }
    (write_json if as_json else _write_shown)(invocation.results, masked(shown, invocation.mask))


def _write_shown(out: TextIO, shown: dict[str, Any]) -> None:
    write(out, f"{shown['id']} ({origin(shown) or 'a drop-in'})\n")
    if shown["description"]:
        write_entry(out, "", shown["description"])
    write(out, f"It runs in {_PLACES[shown['runs_in']]}.\n")
    write(out, "\nComponents\n" if shown["components"] else "\nIt has no components.\n")
    write_table(out, [(f"  {c['kind']}", c["name"], c["detail"]) for c in shown["components"]])
    write(out, "\nSettings\n" if shown["settings"] else "\nIt has no settings.\n")
    for setting in shown["settings"]:
        value, default = setting["value"], setting["default"]
        state = f"= {value} (from {setting['source']})" if value else "is not set"
        write_entry(out, f"  {setting['key']} ", state)
        facts = [
            setting["type"],
            *(flag for flag in ("required", "secret") if setting[flag]),
            *([f"default {default}"] if default else []),
            *(f"also {alias}" for alias in setting["aliases"]),
        ]
        write_entry(out, " " * 6, f"{'; '.join(facts)}. {setting['description']}")
        if setting["problem"]:
            write_entry(out, "    ! ", setting["problem"], colour="yellow")
