"""`eliza plugins check`."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, TextIO

import click

from ...invocation import Invocation, config_option, debug_option, json_option, pass_invocation
from ...signals import interruptible
from ...terminal import LEVEL_COLOURS, write, write_json

if TYPE_CHECKING:
    from ...._inspect.check.review import Finding


@click.command("check", short_help="Check a plugin's packaging, shape and settings.")
@click.argument("target", metavar="ID|PATH|WHEEL")
@json_option
@config_option
@debug_option
@pass_invocation
def command(invocation: Invocation, target: str, as_json: bool) -> int:
    """Check a plugin in a subprocess, without installing or starting it.

    PATH is a .py file, a package, or a project's folder. The status is 1 if there is a fault.
    """
    import attrs

    from ...._contracts.core_settings import PLUGIN_TIMEOUT
    from ...._inspect.check.targets import check
    from ...._loading.hooks.core import discover_for

    cascade = invocation.configure().cascade
    with interruptible():
        found = check(target, discover_for(cascade), seconds=cascade.get(PLUGIN_TIMEOUT))
        findings = [finding.masked(invocation.mask) for finding in found]
    levels = Counter(finding.level for finding in findings)
    if as_json:
        write_json(invocation.results, [attrs.asdict(finding) for finding in findings])
    else:
        _write_findings(invocation.results, findings, details=invocation.debug)
        write(invocation.results, f"\nFaults: {levels['fault']}. Warnings: {levels['warning']}.\n")
    return 1 if levels["fault"] else 0


def _write_findings(stream: TextIO, findings: list[Finding], *, details: bool) -> None:
    subject = None
    for finding in findings:
        if finding.subject != subject:
            subject = finding.subject
            write(stream, f"{subject}\n")
        write(stream, f"  {finding.level:9}", colour=LEVEL_COLOURS[finding.level])
        lines = [*finding.text.splitlines(), *finding.remedy.splitlines()]
        lines += finding.traceback.splitlines() if details else []
        write(stream, f"{finding.topic:13}" + f"\n{'':24}".join(lines) + "\n")
