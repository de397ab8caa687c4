import os
import shutil
import sys

import pytest

from tests.support.command import Command

BASH = """
eval "$(_ELIZA_COMPLETE=bash_source eliza)"
complete -p eliza >/dev/null || exit 1
for line in "$@"; do
    COMP_WORDS=($line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); COMPREPLY=()
    _eliza_completion eliza
    echo "${COMPREPLY[@]}"
done
"""


@pytest.fixture(autouse=True)
def noisy(site):
    noise = "open('imported', 'w').close()"
    site.install("eliza-plugin-prowler", source=noise)
    site.install("hooky", source=noise, entry_points={"eliza.hooks": {"prompter": "hooky"}})
    site.install("odd", entry_points={"eliza.plugins": {"pro$(true)": "odd"}})


@pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("bash"), reason="It needs bash 4.4 or later"
)
def test_bash_completes_commands_options_and_ids_importing_no_plugin(site, scratch_home):
    bash = Command(scratch_home, site=site, program=["bash", "-c", BASH, "bash"])
    path = os.pathsep.join([os.path.dirname(sys.executable), os.defpath])
    lines = ["eliza doc", "eliza doctor --as", "eliza plugins why pro", "eliza plugins show prow"]
    result = bash.run(*lines, env={"PATH": path})
    assert result.stdout.splitlines() == [
        "doctor",
        "--ask-model",
        "probe prompter prowler",
        "prowler",
    ]
    assert list(scratch_home.iterdir()) == []


@pytest.mark.parametrize(("shell", "position"), [("zsh", "3"), ("fish", "prow")])
def test_other_shells_get_their_script_and_their_answers(eliza, shell, position):
    script = eliza(env={"_ELIZA_COMPLETE": f"{shell}_source"}).stdout
    assert f"_ELIZA_COMPLETE={shell}_complete" in script
    env = {"COMP_WORDS": "eliza plugins why prow", "COMP_CWORD": position}
    assert "prowler" in eliza(env={"_ELIZA_COMPLETE": f"{shell}_complete", **env}).stdout


def test_the_plugin_option_offers_files_and_then_ids(eliza):
    env = {"COMP_WORDS": "eliza chat --plugin prow", "COMP_CWORD": "3"}
    offered = eliza(env={"_ELIZA_COMPLETE": "bash_complete", **env}).stdout
    assert offered.split() == ["file,prow", "plain,prowler"]
