"""The fault matrix of the tests, with one process for each fault and loader."""

# The helpers of the tests are not annotated.
# mypy: allow-untyped-calls

import json
import os
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.faults.matrix import FAULTS, HEALTHY, Fault, install
from tests.support.site import Site

from .lab import WORKLOADS, Command, Lab, cleared_environment

_PEERS = ("pluggy", "stevedore")
_PATIENCE = 15
"""The seconds after which a process counts as hanging."""
_DEADLINES = defaultdict(lambda: 0.5, ELIZA_PLUGIN_TIMEOUT=3.0)
_SHARED_STAGES = {"metadata": "Plugin's metadata", "unrelated": "Other package", "import": "Import"}
_LATER_STAGES = {
    "`init`, dependencies and services": ("init", "needs", "hen", "start", "stop", "run"),
    "Providers, evaluators and event handlers": ("provider", "evaluator", "event"),
    "Actions and models": ("action", "model"),
}
_OK = "ok"

_PEER_PRELUDE = "import sys, time\n\ndef block():\n    time.sleep(3600)\n\n"
_PEER_HEALTHY = """\
import pluggy

@pluggy.HookimplMarker("host")
def answer():
    return "{id} answers"
"""


def matrix(lab: Lab) -> str:
    """Return the outcomes as a Markdown table."""
    loaders, ours = lab.python("loaders"), lab.python("ours")
    # The hangs go first, so that the rest runs while they are waited for.
    shared = [fault for fault in FAULTS if _stage(fault) in _SHARED_STAGES]
    with ThreadPoolExecutor(max_workers=5) as pool:
        theirs = {
            (peer, fault.id): pool.submit(_try_peer, lab, loaders, peer, fault)
            for fault in sorted(shared, key=lambda fault: fault.deadline is None)
            for peer in _PEERS
        }
        outcomes = pool.map(partial(_try_ours, lab, ours), FAULTS)
        own = {fault.id: outcome for fault, outcome in zip(FAULTS, outcomes, strict=True)}

    rows = [["Fault", *_PEERS, "eliza-core"], ["---"] * 4]
    for fault in shared:
        stage, _, name = fault.id.partition("-")
        cells = [theirs[peer, fault.id].result() for peer in _PEERS]
        rows.append([f"{_SHARED_STAGES[stage]}: `{name}`", *cells, own[fault.id]])
    for title, stages in _LATER_STAGES.items():
        ids = [fault.id for fault in FAULTS if _stage(fault) in stages]
        failed = "; ".join(f"`{id}`: {own[id]}" for id in ids if own[id] != _OK)
        rows.append([f"{title}: {len(ids)} faults", "n/a", "n/a", failed or _OK])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _stage(fault: Fault) -> str:
    return fault.id.partition("-")[0]


def _try_peer(lab: Lab, python: Path, peer: str, fault: Fault) -> str:
    # Three folders, since these loaders take the plugins in the order of the path.
    first, faulty, last = sites = [Site(lab.scratch()) for _ in range(3)]
    for site, id in zip((first, last), HEALTHY, strict=True):
        site.install(f"eliza-plugin-{id}", source=_PEER_HEALTHY.format(id=id))
    faulty.install(f"eliza-plugin-{fault.id}", source=_PEER_PRELUDE + fault.source, **fault.install)
    for name, options in fault.accomplices.items():
        faulty.install(name, **options)
    done = _run(lab, [python, WORKLOADS / "peer_host.py", peer], sites)
    return _outcome(done, named=done is not None and _names(done.stderr, fault))


def _try_ours(lab: Lab, python: Path, fault: Fault) -> str:
    site = Site(lab.scratch())
    config = site.write("eliza.json", json.dumps(install(site, [fault], seconds=_DEADLINES)))

    def eliza(command: str, *lines: str) -> subprocess.CompletedProcess[str] | None:
        return _run(lab, [python, "-m", "eliza_core", command, "--config", config], [site], lines)

    done = eliza("chat", fault.message, *(f"/{id}" for id in HEALTHY))
    if not fault.cause:
        return _outcome(done, named=True)
    told = done if fault.state else eliza("doctor")
    text = told.stdout + told.stderr if told else ""
    return _outcome(done, named=_names(text, fault) and fault.cause in text)


def _names(text: str, fault: Fault) -> bool:
    """Say whether the culprit's id, module or folder appears. A harmless fault needs no word."""
    return not fault.cause or fault.id in text.replace("_", "-")


def _outcome(done: subprocess.CompletedProcess[str] | None, *, named: bool) -> str:
    if done is None:
        return "hangs"
    answers = sum(f"{id} answers" in done.stdout for id in HEALTHY)
    problems = [["both lost", "one lost", ""][answers], "" if named else "not named"]
    return ", ".join(filter(None, problems)) or _OK


def _run(
    lab: Lab, command: Command, sites: Sequence[Site], lines: Sequence[str] = ()
) -> subprocess.CompletedProcess[str] | None:
    """Return the finished process, or None if it had to be killed."""
    home = lab.scratch()
    path = os.pathsep.join(str(site.folder) for site in sites)
    try:
        return subprocess.run(
            command,
            input="\n".join(lines),
            env=cleared_environment(home) | {"PYTHONPATH": path},
            cwd=home,
            capture_output=True,
            text=True,
            timeout=_PATIENCE,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return None
