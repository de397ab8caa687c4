"""`eliza init`, by flags and through a pseudo-terminal. Every address is a fake's."""

import os
import sys
from contextlib import contextmanager

import pyjson5
import pytest

from tests.cli.test_terminal import CTRL_C, LOGIN, Terminal
from tests.providers.dialects.ollama import Ollama
from tests.providers.dialects.openai import USUAL, chat
from tests.providers.fake import KEY, FakeModel, Say
from tests.support.command import wait_until
from tests.support.http import Answer, Server
from tests.support.wheels import ROOT, Venv, build_wheel

TOKEN = "123456:token-of-the-test-bot"
THEIRS = """// Mine.
{
  $include: "base.json5",
  env: { OPENAI_API_KEY: '${WORK_KEY}' }, // From work.
  agents: { defaults: { model: "openai/old" }, list: [{ name: "Ada" }] },
  connectors: { telegram: { botToken: "1:the-old-token", allowFrom: ["7"] } },
  unknown: [1, 2,],
}
"""

needs_pty = pytest.mark.skipif(os.name == "nt", reason="Windows has no pseudo-terminals")


class FakeOllama(FakeModel):
    def __init__(self, *models):
        super().__init__(Ollama(), Say("Hello"), key=None)
        self.models = models

    def _answer(self, request):
        if (request.method, request.path) == ("GET", "/api/tags"):
            return Answer({"models": [{"name": name, "model": name} for name in self.models]})
        return super()._answer(request)


@pytest.fixture
def ollama():
    with FakeOllama("nomic-embed-text:latest", "qwen3:8b", "smollm2:135m") as fake:
        yield fake


@pytest.fixture
def openai():
    with FakeModel(chat(*USUAL)(), Say("Hello")) as fake:
        yield fake


@pytest.fixture
def config(scratch_home):
    (scratch_home / ".eliza").mkdir()
    path = scratch_home / ".eliza" / "eliza.json"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ELIZA_CONFIG_PATH", str(path))
        yield path


@pytest.fixture
def theirs(config, openai, monkeypatch):
    """A config that somebody has written by hand."""
    base = f'{{env: {{OPENAI_BASE_URL: "{openai.base_url}"}}, plugins: {{allow: ["cron"]}}}}'
    config.with_name("base.json5").write_text(base)
    config.write_text(THEIRS)
    monkeypatch.setenv("WORK_KEY", KEY)
    return config


def read(config):
    return pyjson5.decode(config.read_text())


def calls(fake):
    return [(each.model, each.key) for each in fake.asked if each.embed is None]


class Interviewed(Terminal):
    shown = ""

    def answer(self, question, keys=""):
        """Wait for the whole of a prompt that begins with `question`, and enter a line."""
        self.shown += self.expect(question) + question
        self.shown += self.expect(": ")
        self.type(f"{keys}\r")


@contextmanager
def on_terminal(command, *options, env=None):
    ours, their_end = os.openpty()
    program, command.program = command.program, [sys.executable, "-c", LOGIN, *command.program]
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], their_end)
    env = {"NO_COLOR": "1", "TZ": "Asia/Tokyo", **(env or {})}
    with command.spawn("init", *options, env=env, **streams) as running:
        os.close(their_end)
        command.program = program
        yield Interviewed(ours, running)
    os.close(ours)


def test_flags_answer_everything(eliza, config, openai):
    result = eliza(
        *("init", "--provider", "openai", "--base-url", openai.base_url, "--api-key", "-"),
        *("--model", "big", "--name", "Ada", "--timezone", "new york", "--cron", "--no-shell"),
        *("--connector", "telegram", "--set", f"TELEGRAM_BOT_TOKEN={TOKEN}", "--owner", "7, 8"),
        input=f"{KEY}\n",
    )
    assert read(config) == {
        "agents": {
            "defaults": {"model": {"primary": "openai/big"}, "userTimezone": "America/New_York"},
            "list": [{"id": "Eliza", "name": "Ada"}],
        },
        "env": {
            "OPENAI_BASE_URL": openai.base_url,
            "OPENAI_API_KEY": KEY,
            "TELEGRAM_BOT_TOKEN": TOKEN,
            "TELEGRAM_ALLOW_FROM": ["7", "8"],
        },
        "plugins": {"entries": {"cron": {"enabled": True}}},
    }
    assert calls(openai) == [("big", KEY)]
    assert os.name == "nt" or config.stat().st_mode & 0o777 == 0o600
    assert "eliza start" in result.stdout
    assert not any(secret in result.stdout + result.stderr for secret in (KEY, TOKEN))


def test_values_change_where_they_stand_and_the_rest_stays(eliza, theirs):
    assert "needed no change" in eliza("init", "--no-test").stdout
    assert theirs.read_text() == THEIRS
    options = ("--model", "new", "--api-key", KEY, "--connector", "telegram", "--owner", "9")
    eliza("init", "--no-test", *options)
    assert theirs.read_text() == THEIRS.replace("openai/old", "openai/new").replace('"7"', '"9"')


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ((), "give --provider"),
        (("--provider", "opnai"), "Did you mean openai?"),
        (("--provider", "openai"), "give --api-key"),
        (("--provider", "openai", "--api-key", "your-api-key-here"), "placeholder"),
        (("--provider", "ollama", "--base-url", "nowhere"), "http://"),
        (("--set", TOKEN), "TELEGRAM_BOT_TOKEN=VALUE"),
    ],
)
def test_without_a_terminal_the_flag_is_named(eliza, config, options, said):
    printed = eliza("init", "--no-test", *options, status=2).stderr
    assert said in printed
    assert TOKEN not in printed
    assert not config.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "env", "status", "said"),
    [
        (("--api-key", "a-wrong-key"), {}, 1, "OPENAI_API_KEY"),
        (("--api-key", "another-key"), {"OPENAI_API_KEY": KEY}, 2, "set in the environment"),
        (("--timezone", "Europe/Olso"), {}, 2, "Did you mean Europe/Oslo?"),
        (("--name", "A\x1b[Dda"), {}, 2, "no text"),
        (("--connector", "discord"), {}, 2, "give --set DISCORD_"),
        (("--connector", "signal", "--set", "SIGNAL_ACCOUNT_NUMBER=me"), {}, 1, "no phone number"),
        (("--connector", "telegram", "--set", "TELEGRAM_DM_POLICY=x"), {}, 2, "must be"),
        (("--owner", "7"), {}, 2, "no question takes --owner"),
    ],
)
def test_a_wrong_answer_changes_nothing(eliza, theirs, options, env, status, said):
    assert said in eliza("init", "--model", "new", *options, env=env, status=status).stderr
    assert theirs.read_text() == THEIRS


@pytest.mark.parametrize(
    ("answer", "said"),
    [(Answer({"models": []}), "ollama pull"), (Answer("<html>", status=404), "HTTP 404")],
)
def test_a_server_without_models_is_explained(eliza, config, answer, said):
    with Server(lambda _: answer) as server:
        options = ("--provider", "ollama", "--base-url", server.url)
        assert said in eliza("init", *options, status=1).stderr
    assert not config.exists()


@pytest.mark.parametrize("is_folder", [False, True], ids=["file", "folder"])
def test_a_read_only_config_is_refused_before_any_question(
    eliza, theirs, openai, monkeypatch, is_folder
):
    place, access = theirs.parent if is_folder else theirs, os.access
    # Permissions do not hold for root.
    monkeypatch.setattr(os, "access", lambda path, mode: path != place and access(path, mode))
    assert f"{place} is read-only" in eliza("init", "--model", "new", status=1).stderr
    assert (calls(openai), theirs.read_text()) == ([], THEIRS)


def test_a_chat_without_a_model_points_here(eliza):
    assert "`eliza init`" in eliza("chat", "-m", "Hello").stderr


@needs_pty
@pytest.mark.slow
def test_ollama_offers_its_models_and_a_second_run_the_answers(command, config, ollama):
    with on_terminal(command) as terminal, Server(lambda _: Answer(status=404)) as other:
        terminal.answer("Provider", "olama")
        terminal.expect("Did you mean ollama?")
        terminal.answer("Provider", "1")
        terminal.answer("Address", other.url)
        terminal.answer("API key")
        terminal.answer("Correct the answers?")
        terminal.answer("Provider [ollama]")
        terminal.answer("Address", f"{ollama.url}/v1")
        terminal.answer("API key")
        terminal.answer("Model [qwen3:8b]", "2")
        terminal.answer("name [Eliza]", "Ada")
        terminal.answer("time zone [Asia/Tokyo]")
        for question in (
            "Connector [skip]",
            "(cron)? [Y/n]",
            "(memory)",
            "(shell)? [y/N]",
            "(pdf)",
        ):
            terminal.answer(question)
        terminal.expect("Run `eliza chat` to talk to Ada.")
        assert terminal.running.finish() == 0
    assert "nomic-embed" not in terminal.shown
    assert calls(ollama) == [("smollm2:135m", None)]
    assert read(config)["agents"]["defaults"]["userTimezone"] == "Asia/Tokyo"
    assert list(read(config)["plugins"]["entries"]) == ["cron", "memory"]

    before = config.read_text()
    with on_terminal(command) as terminal:
        for question in (
            *("Provider [ollama]", f"Address [{ollama.url}/v1]", "API key", "[smollm2:135m]"),
            *("[Ada]", "[Asia/Tokyo]", "[skip]", "(cron)? [Y/n]", "(memory)", "(shell)", "(pdf)"),
        ):
            terminal.answer(question)
        terminal.expect("needed no change")
    assert config.read_text() == before


@needs_pty
@pytest.mark.slow
def test_a_wrong_key_and_a_wrong_id_are_corrected_and_no_secret_is_shown(command, config, openai):
    options = ("--provider", "openai", "--base-url", openai.base_url, "--name", "Ada")
    plugins = ("--no-cron", "--no-memory", "--no-shell", "--pdf")
    with on_terminal(command, *options, *plugins, "--timezone", "UTC") as terminal:
        terminal.answer("API key", "a-wrong-key")
        terminal.answer("Model", "big")
        terminal.answer("Correct the answers?")
        terminal.answer("Provider [openai]")
        terminal.answer(f"Address [{openai.base_url}]")
        terminal.answer("API key (not shown)", KEY)
        terminal.answer("Model [big]")
        terminal.answer("Connector [", "Telegram")
        terminal.answer("TELEGRAM_BOT_TOKEN", TOKEN)
        terminal.answer("Your id", "@ada")
        terminal.answer("Correct the answers?")
        terminal.answer("Connector [telegram]")
        terminal.answer("TELEGRAM_BOT_TOKEN")
        terminal.answer("Your id there [@ada]", "7")
        shown = terminal.shown + terminal.expect("online on telegram")
        assert terminal.running.finish() == 0
    assert all(hint in shown for hint in ("@BotFather", "learn your numeric id"))
    assert not any(secret in shown for secret in ("a-wrong-key", KEY, TOKEN))
    assert calls(openai) == [("big", "a-wrong-key"), ("big", KEY)]
    assert read(config)["env"]["TELEGRAM_ALLOW_FROM"] == ["7"]


@needs_pty
@pytest.mark.slow
def test_a_provider_that_is_given_up_leaves_nothing_behind(command, config, openai, ollama):
    options = ("--provider", "openai", "--base-url", openai.base_url, "--api-key", "a-wrong-key")
    rest = ("--name", "Ada", "--timezone", "UTC", "--connector", "skip", "--no-cron", "--no-memory")
    with on_terminal(command, *options, "--model", "big", *rest, "--no-shell", "--no-pdf") as tty:
        tty.answer("Correct the answers?")
        tty.answer("Provider [", "ollama")
        tty.answer("Address", ollama.url)
        tty.answer("API key")
        tty.answer("Model [qwen3:8b]")
        tty.expect("eliza chat")
    assert read(config)["env"] == {"OLLAMA_BASE_URL": ollama.url}


@needs_pty
@pytest.mark.slow
@pytest.mark.parametrize("moment", ["key", "call", "end"])
def test_ctrl_c_leaves_the_config_as_it_was(command, theirs, openai, moment):
    import termios

    options = ("--provider", "openai", "--model", "new", "--name", "Bo", "--timezone", "UTC")
    if moment == "call":
        openai.answer = lambda request: openai.closing.wait() and Answer()
    with on_terminal(command, *options, "--connector", "skip") as terminal:
        terminal.answer("Address")
        if moment == "key":
            terminal.expect("API key")
        else:
            terminal.answer("API key")
        if moment == "call":
            wait_until(lambda: openai.requests, str)
        if moment == "end":
            terminal.answer("(cron)? [Y/n]", "n")
            terminal.expect("(memory)")
        terminal.type(CTRL_C)
        terminal.expect("is as it was")
        assert terminal.running.finish() == 130
        assert termios.tcgetattr(terminal._descriptor)[3] & termios.ECHO
    assert theirs.read_text() == THEIRS


@needs_pty
@pytest.mark.slow
@pytest.mark.timeout(300)
def test_the_bare_core_installs_what_it_needs(tmp_path, scratch_home, ollama, installer_env):
    wheels = tmp_path / "wheels"
    core = build_wheel(ROOT, wheels)
    build_wheel(ROOT / "plugins" / "ollama", wheels)
    build_wheel(ROOT / "plugins" / "pdf", wheels)  # What it requires cannot be had offline.
    venv = Venv(tmp_path / "venv", installer_env)
    venv.install("--no-compile", core, "pip")
    command = venv.command(scratch_home)
    options = ("--name", "Ada", "--timezone", "UTC", "--connector", "skip", "--cron", "--memory")
    offline = {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
    with on_terminal(command, *options, "--no-shell", "--pdf", env=offline) as terminal:
        terminal.answer("Provider", "ollama")
        shown = terminal.expect("Address").splitlines()
        assert shown[1:] == ["Installing ollama..."]
        terminal.type(f"{ollama.url}\r")
        terminal.answer("API key")
        terminal.answer("Model [qwen3:8b]")
        terminal.expect("Installing pdf...\r\nwarning: pdf is left out")
        terminal.expect("No matching distribution")
        terminal.expect("eliza chat")
        assert terminal.running.finish() == 0
    assert command.run("chat", "-m", "Hi").stdout == "Hello\n"
