"""Listing the installed plugins, beside the standard library, pluggy and stevedore."""

import compileall
from pathlib import Path

from .lab import WORKLOADS, Command, Lab, Row, median

SAMPLES = 15
PEERS = {
    "standard": "importlib.metadata",
    "pluggy": "pluggy, which must import them",
    "stevedore": "stevedore, cold cache",
    "cached": "stevedore, warm cache",
}
# Each sample has a new home, so a cache lasts only if it is put elsewhere.
WITH_CACHE = """
import os, sys
_, os.environ["XDG_CACHE_HOME"], *sys.argv = sys.argv
exec(open(sys.argv[0]).read())
"""


def measure(lab: Lab) -> list[Row]:
    return [*_rows(lab, 3000, target=0.6), *_rows(lab, 300, target=1.1)]


def _rows(lab: Lab, distributions: int, *, target: float) -> list[Row]:
    plugins, site = distributions // 10, lab.scratch()
    for number in range(distributions):
        _install(site, number, is_plugin=number < plugins)
    compileall.compile_dir(site, quiet=1)

    def listing(loader: str) -> Command:
        return [WORKLOADS / "list_plugins.py", loader, site, str(plugins)]

    ours, loaders = lab.python("ours"), lab.python("loaders")
    commands = {
        "ours": [ours, *listing("ours")],
        "standard": [ours, *listing("standard")],
        "pluggy": [loaders, *listing("pluggy")],
        "stevedore": [loaders, *listing("stevedore")],
        "cached": [loaders, "-c", WITH_CACHE, lab.scratch(), *listing("stevedore")],
    }
    lab.run(commands["cached"])
    results = lab.compare(commands, samples=SAMPLES)
    took = {label: median(each, "seconds") * 1000 for label, each in results.items()}
    work = f"List {plugins} plugins among {distributions:,} distributions"
    targets = {"standard": target}
    return [
        Row.of(work, took["ours"], took[label], "ms", peer=peer, target=targets.get(label))
        for label, peer in PEERS.items()
    ]


def _install(site: Path, number: int, *, is_plugin: bool) -> None:
    """Write one distribution. A third of those that are no plugin have a console script."""
    name = f"eliza_plugin_p{number}" if is_plugin else f"library{number}"
    info = site / f"{name}-1.0.dist-info"
    info.mkdir()
    (site / f"{name}.py").write_text("")
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\nRequires-Dist: eliza-core>=0.1\n"
    )
    if is_plugin:
        (info / "entry_points.txt").write_text(f"[eliza.plugins]\np{number} = {name}\n")
    elif number % 3 == 0:
        (info / "entry_points.txt").write_text(f"[console_scripts]\n{name} = {name}:main\n")
