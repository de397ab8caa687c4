"""The local-embedding plugin, up to the point where a real model is needed."""

import hashlib
import os
import subprocess
import sys

import anyio
import pytest

from eliza_core import ModelError, ModelType, PluginState
from eliza_core.testing import ScriptedModel, wait_until
from eliza_plugins_builtin.local_embedding import plugin
from eliza_plugins_builtin.local_embedding._progress import ProgressBar
from tests.support.agents import agent
from tests.support.http import Answer, Server
from tests.support.hub import REPO, Hub

needs_extra = pytest.mark.skipif(not plugin.models, reason="needs the embeddings extra")
WEIGHTS = "onnx/model.onnx"
FILES = {"tokenizer.json": b"{}", WEIGHTS: hashlib.shake_128(b"no model").digest(1_000_000)}


def online(server, folder, **env):
    env = {"HF_ENDPOINT": server.url, "HF_HUB_OFFLINE": "0", **env}
    return agent(ScriptedModel("ok"), state_dir=folder, env=env)


async def failure(runtime):
    with pytest.raises(ModelError) as caught:
        await runtime.use_model(ModelType.TEXT_EMBEDDING, "hello")
    return str(caught.value)


async def download(runtime):
    from eliza_plugins_builtin.local_embedding._download import download
    from eliza_plugins_builtin.local_embedding._source import find_source

    await download(runtime, find_source(runtime))


def warnings(runtime):
    return runtime.reports["local-embedding"].warnings


def downloaded(folder):
    root = folder / "models" / REPO
    files = (path for path in root.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


WITHOUT_EXTRA = """
import sys, anyio
sys.modules["onnxruntime"] = None
from eliza_core import create_runtime

async def main():
    async with create_runtime() as runtime:
        report = runtime.reports["local-embedding"]
        print(report.state, report.warnings, runtime.model_provider("TEXT_EMBEDDING"))
        print(runtime.plugins["local-embedding"].description)
        print({"numpy", "tokenizers", "httpx2"} & set(sys.modules))

anyio.run(main)
"""


def test_without_the_extra_it_is_active_and_quiet_and_says_how_to_get_a_model():
    result = subprocess.run([sys.executable, "-c", WITHOUT_EXTRA], capture_output=True, text=True)
    state, description, imported = result.stdout.splitlines()
    assert (state, imported, result.stderr) == ("active () None", "set()", "")
    assert ".[embeddings]" in description


@needs_extra
async def test_nothing_is_downloaded_until_wanted_and_a_stuck_hub_holds_nothing_up(tmp_path):
    with Server(lambda _: hub.closing.wait() and Answer(status=503)) as hub:
        async with online(hub, tmp_path) as runtime:
            await runtime.chat("hi")
            assert not hub.requests
            for _ in range(20):
                await runtime.chat("hi")
            await wait_until(lambda: hub.requests)
            assert (await runtime.chat("hi")).text == "ok"
        assert not warnings(runtime)


@needs_extra
async def test_offline_or_with_no_state_folder_it_asks_nobody_and_does_not_warn(tmp_path, caplog):
    async def check(runtime, cause):
        caplog.clear()
        for _ in range(20):
            await runtime.chat("hi")
        await wait_until(lambda: cause in caplog.text)
        assert not any(report.warnings for report in runtime.reports.values())
        assert cause in await failure(runtime)

    with Hub(FILES) as hub:
        async with online(hub, tmp_path, HF_HUB_OFFLINE="1", LOG_LEVEL="debug") as runtime:
            await check(runtime, "HF_HUB_OFFLINE is set")
        async with online(hub, None, LOG_LEVEL="debug") as runtime:
            await check(runtime, "no state folder")
    assert not hub.requests
    assert not (tmp_path / "models").exists()


@needs_extra
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer(status=503), "HTTP 503"),
        (Answer(status=404), "public model"),
        (Answer(headers={"Content-Type": "text/html"}), "a web page"),
    ],
)
async def test_a_failing_hub_is_explained_once(answer, cause, tmp_path, caplog):
    with Server(lambda _: answer) as hub:
        async with online(hub, tmp_path) as runtime:
            assert cause in await failure(runtime)
            await failure(runtime)
            assert runtime.reports["local-embedding"].state is PluginState.ACTIVE
    assert caplog.text.count(cause) == 1
    assert downloaded(tmp_path) == {}


@needs_extra
@pytest.mark.parametrize("then", ["resumed", "ranges ignored", "changed"])
async def test_a_broken_download_is_continued_where_that_is_safe(then, tmp_path):
    with Hub(FILES) as hub:
        async with online(hub, tmp_path) as runtime:
            hub.cut_at = 600_000
            await failure(runtime)
            assert WEIGHTS not in downloaded(tmp_path)
            hub.cut_at, hub.ranges = None, then != "ranges ignored"
            if then == "changed":
                hub.files[WEIGHTS] = FILES[WEIGHTS][::-1]
            await download(runtime)
    assert downloaded(tmp_path) == hub.files
    assert ("range" in hub.requests[-1].headers) == (then != "changed")


@needs_extra
async def test_a_file_that_arrives_damaged_is_not_kept(tmp_path):
    with Hub(FILES) as hub:
        hub.damage = True
        async with online(hub, tmp_path) as runtime:
            assert "arrived damaged" in await failure(runtime)
    assert downloaded(tmp_path) == {}


@needs_extra
async def test_two_agents_download_once(tmp_path):
    with Hub(FILES) as hub:
        async with (
            online(hub, tmp_path) as one,
            online(hub, tmp_path) as two,
            anyio.create_task_group() as group,
        ):
            group.start_soon(download, one)
            group.start_soon(download, two)
    assert downloaded(tmp_path) == FILES
    assert hub.sent == list(FILES)


@needs_extra
async def test_files_that_are_no_model_are_named(tmp_path):
    (tmp_path / "tokenizer.json").write_text("{}")
    async with agent(env={"LOCAL_EMBEDDING_MODEL": str(tmp_path)}) as runtime:
        assert "lacks onnx/model.onnx" in await failure(runtime)
        (tmp_path / "model.onnx").write_text("not a model")
        assert f"{tmp_path} does not run" in await failure(runtime)
    assert "ORT_DISABLE_TELEMETRY" not in os.environ
    assert "onnxruntime" not in sys.modules


@needs_extra
@pytest.mark.parametrize(
    ("section", "asked", "warning"),
    [
        ({"model": "acme/small"}, "/acme/small/", "HTTP 404"),
        ({"modelRepo": "acme/small", "model": "onnx/q4.onnx"}, "/acme/small/", "HTTP 404"),
        ({"modelRepo": "acme/nomic-GGUF", "model": "nomic.Q5.gguf"}, f"/{REPO}/", "a GGUF model"),
        ({"modelRepo": "../.."}, None, "neither a folder nor"),
        ({"model": "./no/such/folder"}, None, "neither a folder nor"),
    ],
)
async def test_the_config_picks_the_model(section, asked, warning, tmp_path):
    with Hub({}) as hub:
        env = {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0"}
        async with agent(config={"embedding": section}, env=env, state_dir=tmp_path) as runtime:
            await failure(runtime)
            assert warning in warnings(runtime)[0]
    expected = [f"{asked}resolve/main/tokenizer.json"] if asked else []
    assert [request.path for request in hub.requests] == expected


def test_the_bar_keeps_to_the_last_line_of_a_terminal(capfd, monkeypatch):
    def draw():
        with ProgressBar("Downloading") as bar:
            bar.show(45_000_000, 90_000_000)
        return capfd.readouterr().err

    assert draw() == ""
    monkeypatch.setenv("WT_SESSION", "1")
    monkeypatch.setattr(os, "get_terminal_size", lambda _: os.terminal_size((80, 24)))
    drawn = draw()
    assert "\x1b7\x1b[24H\x1b[2KDownloading [##########          ] 45/90 MB\x1b8" in drawn
    assert drawn.index("\x1b[1;23r") < drawn.index("\x1b[r")
