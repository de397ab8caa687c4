"""All first-party plugins fit into one environment: the one that the tests run in."""

import sys
import tomllib
from importlib.metadata import requires

from packaging.requirements import Requirement

from tests.support.wheels import ROOT, check_output


def test_all_first_party_plugins_resolve_together():
    projects = sorted(ROOT.glob("plugins/*/pyproject.toml"))
    assert projects
    for path in projects:
        project = tomllib.loads(path.read_text(encoding="utf-8"))["project"]
        # pip checks what was installed, so that has to be what is declared today.
        installed = set(map(Requirement, requires(project["name"])))
        assert set(map(Requirement, project["dependencies"])) <= installed, f"reinstall {path}"
    assert "No broken requirements" in check_output(sys.executable, "-m", "pip", "check")
