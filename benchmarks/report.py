"""Figures as Markdown, and their places in the docs."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from .chart import chart
from .lab import ROOT, BenchmarkError, Lab, Row

VERSIONS = """
import json, sys
from importlib.metadata import version
print(json.dumps({name: version(name) for name in sys.argv[1:]}))
"""


def table(rows: Sequence[Row]) -> str:
    lines = ["| Work | eliza-core | Beside | Ratio | Target |", "|---|---|---|---|---|"]
    for row in rows:
        ours, beside = _figure(row.ours, row.unit), _figure(row.beside, row.unit)
        lines.append(
            f"| {row.work} | {ours} | {row.peer}: {beside} | {row.ratio:.2f} | {_verdict(row)} |"
        )
    return "\n".join(lines)


def write(lab: Lab, rows: Sequence[Row], matrix: str) -> None:
    page = ROOT / "docs" / "benchmarks.md"
    _fill(page, "figures", table(rows))
    _fill(page, "faults", matrix.strip())
    _fill(page, "machine", _machine(lab))
    _fill(ROOT / "README.md", "figures", _headlines(rows))
    page.with_suffix(".svg").write_text(chart(rows), encoding="utf-8")


def _figure(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def _verdict(row: Row) -> str:
    if row.target is None:
        return ""
    bound = f"{'at least' if row.at_least else 'at most'} {row.target:g}"
    return f"{bound}: {'holds' if row.holds else '**missed**'}"


def _headlines(rows: Sequence[Row]) -> str:
    """The first row, and those against elizaos."""
    return "\n".join(
        f"- {row.work}: {_figure(row.ours, row.unit)}, "
        f"against {_figure(row.beside, row.unit)} for {row.peer}."
        for row in rows
        if row is rows[0] or row.peer == "elizaos"
    )


def _machine(lab: Lab) -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    versions: dict[str, str] = {}
    for name, packages in {"elizaos": ["elizaos"], "loaders": ["pluggy", "stevedore"]}.items():
        versions |= lab.run([lab.python(name), "-c", VERSIONS, *packages])
    return (
        f"Measured on {os.cpu_count()} cores ({model[1] if model else platform.machine()}), "
        f"{platform.system()} and Python {platform.python_version()}, beside "
        f"{', '.join(f'{name} {version}' for name, version in versions.items())}. "
        f"The load average was {os.getloadavg()[1]:.1f}, of which the benchmarks make about 1."
    )


def _fill(page: Path, name: str, content: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- /name -->`."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(opening)
    _, found, after = rest.partition(closing)
    if not found:
        raise BenchmarkError(f"{page} has no place for the {name}. Add {opening} and {closing}.")
    page.write_text(f"{before}{opening}\n\n{content}\n\n{closing}{after}", encoding="utf-8")
