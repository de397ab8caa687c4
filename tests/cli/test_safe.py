import pytest

from tests.support.site import plugin_source

LOUD = "print('LOADED', __name__)\n"


def test_only_the_core_is_imported(eliza, site):
    site.install("eliza-plugin-loud", source=LOUD + plugin_source("loud"))
    site.install("hooked", source=LOUD, entry_points={"eliza.hooks": {"hooked": "hooked"}})
    drop_in = site.write("classic.py", LOUD + plugin_source("classic"))
    arguments = ("chat", "-m", "I am sad", "--plugin", "loud", "--plugin", drop_in)

    result = eliza(*arguments, "--safe")
    assert result.stdout.strip()
    assert "warning: Safe mode loads the core plugins only.\n" in result.stderr
    assert "LOADED" not in result.stderr
    assert eliza(*arguments, "--plugin", "probe").stderr.count("LOADED") == 3


@pytest.mark.parametrize(
    "model", ["'probe/big'", "{primary: 'probe/big', fallbacks: ['probe/small']}"]
)
def test_classic_answers_for_a_model_that_is_left_out(eliza, site, model):
    config = site.write("eliza.json", f"{{agents: {{defaults: {{model: {model}}}}}}}")
    assert eliza("chat", "-m", "hello", "--config", config).stdout == "hello\n"

    result = eliza("chat", "-m", "I am sad", "--config", config, "--safe")
    assert "sad" in result.stdout
    assert "|" not in result.stdout
    (line,) = result.stderr.splitlines()
    assert "classic answers instead of probe" in line


def test_start_runs_the_core_alone(command):
    with command.spawn("start", "--safe", env={"MODEL_PROVIDER": "probe"}) as running:
        running.wait_for("is running with")
    assert "classic answers instead of probe" in running.output
    assert "listener started" not in running.output
