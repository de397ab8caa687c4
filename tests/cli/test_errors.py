import pytest

SECRET = "zq-unfamiliar-8f31c7d2"

LEAKY = """
import logging
from eliza_core import Plugin, Setting

def init(config, runtime):
    logging.getLogger("library").warning("GET /%s/poll", config["LEAKY_WORD"])
    try:
        raise ValueError({"nested": [config["LEAKY_WORD"]]})
    except ValueError:
        runtime.logger.exception("it went wrong")

def model(runtime, request):
    raise RuntimeError("refused") from KeyError(runtime.get_setting("LEAKY_WORD"))

plugin = Plugin(
    name="leaky",
    init=init,
    settings=[Setting("LEAKY_WORD", secret=True)],
    models={"TEXT_LARGE": model},
)
"""


def test_a_failure_gives_cause_and_remedy_and_a_traceback_only_on_request(eliza):
    arguments = ["chat", "--plugin", "probe", "-m", "fail"]
    result = eliza(*arguments, status=1)
    assert result.stdout == ""
    assert result.stderr.splitlines()[-1].endswith("the model is away. Call it back.")
    assert result.stderr.count("the model is away") == 1
    assert "Traceback" not in result.stderr
    assert "Traceback" in eliza(*arguments, "--debug", status=1).stderr
    assert "Traceback" in eliza("--debug", *arguments, status=1).stderr


@pytest.mark.parametrize("arguments", [["chat", "-m", "hi"], ["start"], ["plugins", "list"]])
def test_a_syntax_error_gives_file_line_and_column(eliza, site, arguments):
    text = "{\n  plugins: {},\n  env: ?\n}"
    path = site.write("broken.json", text)
    result = eliza(*arguments, "--config", path, status=1)
    [line] = result.stderr.splitlines()
    assert line.startswith(f"error: {path}, line 3, column 8")
    assert (result.stdout, path.read_text()) == ("", text)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("{plugins: {allow: 7}}", ["plugins.allow", "list"]),
        ("{env: {ELIZA_PLUGIN_TIMEOUT: 'soon'}}", ["ELIZA_PLUGIN_TIMEOUT", "number"]),
        ("{env: {ELIZA_PLUGIN_TIMEOUT: 0}}", ["ELIZA_PLUGIN_TIMEOUT", "above 0"]),
        ("{env: {MODEL_PROVIDER: 'absent/large'}}", ["absent/large", "install"]),
    ],
)
def test_a_wrong_value_is_named_with_what_was_expected(eliza, site, config, words):
    result = eliza("chat", "--config", site.write("c.json", config), "-m", "hi", status=1)
    error = result.stderr[result.stderr.index("error: ") :]
    assert [word for word in words if word not in error] == []


def test_a_config_that_does_not_exist_is_an_error(eliza):
    assert (
        "absent.json does not exist" in eliza("start", "--config", "absent.json", status=1).stderr
    )


def test_an_unusable_state_folder_stops_the_boot_and_is_left_alone(eliza, site):
    file = site.write("state", "precious")
    result = eliza("chat", "-m", "hi", env={"ELIZA_STATE_DIR": str(file)}, status=1)
    assert str(file) in result.stderr.splitlines()[-1]
    assert (result.stdout, file.read_text()) == ("", "precious")


def test_a_usage_error_has_status_2(eliza):
    assert "No such command 'chta'" in eliza("chta", status=2).stderr


@pytest.mark.parametrize("debug", [[], ["--debug"]], ids=["plain", "debug"])
def test_a_secret_is_masked_in_all_that_is_logged(eliza, site, debug):
    site.install("eliza-plugin-leaky", source=LEAKY)
    site.install("eliza-plugin-early", source=f"raise ValueError({SECRET[::-1]!r})")
    env = {"LEAKY_WORD": SECRET, "EARLY_TOKEN": SECRET[::-1]}
    plugins = ["--plugin", "leaky", "--plugin", "early"]
    stderr = eliza("chat", *plugins, "-m", "hi", *debug, env=env, status=1).stderr
    assert SECRET not in stderr
    assert SECRET[::-1] not in stderr
    assert "GET /[REDACTED:LEAKY_WORD]/poll" in stderr
    assert "{'nested': ['[REDACTED:LEAKY_WORD]']}" in stderr
    assert "ValueError: [REDACTED:EARLY_TOKEN]" in stderr
    assert ("Traceback" in stderr) == bool(debug)


def test_the_environment_outranks_the_file_after_a_restart(eliza, site):
    source = """
        from eliza_core import Plugin
        plugin = Plugin(name="c", models={"TEXT_LARGE": lambda r, _: r.get_setting("COLOUR")})
    """
    config = site.write("c.json", "{env: {COLOUR: 'red'}}")
    arguments = ["chat", "--plugin", site.write("c.py", source), "--config", config, "-m", "hi"]
    assert eliza(*arguments).stdout == "red\n"
    assert eliza(*arguments, env={"COLOUR": "blue"}).stdout == "blue\n"
