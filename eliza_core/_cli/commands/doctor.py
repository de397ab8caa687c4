"""`eliza doctor`."""

from typing import Any

import click

from ..agent_commands import agent_options
from ..invocation import Invocation, json_option, pass_invocation
from ..terminal import LEVEL_COLOURS, write, write_entry, write_json


@click.command()
@click.option("--ask-model", is_flag=True, help="Also make one short call, which may cost money.")
@json_option
@agent_options
@pass_invocation
def doctor(invocation: Invocation, ask_model: bool, as_json: bool) -> None:
    """Check the config, plugins, database, model and skills.

    It starts no connector and downloads nothing. The exit status is 1 if there is a fault.
    """
    from ..hosting.child import run_in_child

    findings, crashes = run_in_child(invocation, _examine, ask_model=ask_model)
    findings += (
        {"section": "plugins", "level": "fault", "text": crash.problem, "remedy": crash.remedy}
        for crash in crashes
        if not crash.id  # The others are in their plugins' reports.
    )
    faults = sum(finding["level"] == "fault" for finding in findings)
    out = invocation.results
    if as_json:
        write_json(out, {"ok": not faults, "findings": findings})
    else:
        for finding in findings:
            label = f"{finding['level']:9}{finding['section']:12}"
            write_entry(out, label, finding["text"], colour=LEVEL_COLOURS.get(finding["level"]))
            if finding["remedy"]:
                write_entry(out, " " * len(label), f"Fix: {finding['remedy']}")
        write(out, f"\n{faults or 'No'} fault{'' if faults == 1 else 's'} found.\n")
    if faults:
        raise click.exceptions.Exit(1)


def _examine(invocation: Invocation, *, ask_model: bool) -> list[dict[str, Any]]:
    import attrs

    from ..._inspect.doctor import examine

    extra, debug = invocation.plugins, invocation.debug
    found = examine(invocation.configure, extra=extra, debug=debug, ask_model=ask_model)
    return [attrs.asdict(finding) for finding in found]
