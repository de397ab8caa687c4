import pytest
from eliza_plugin_obsidian import plugin

from eliza_core.testing import tool_call


@pytest.fixture
def vault(tmp_path):
    folder = tmp_path / "vault"
    folder.mkdir()
    return folder


@pytest.fixture
def write(vault):
    def write(notes):
        for name, text in notes.items():
            (vault / name).parent.mkdir(parents=True, exist_ok=True)
            (vault / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    return write


@pytest.fixture
async def agent(eliza_runtime, vault):
    env = {"OBSIDIAN_VAULT_PATH": str(vault), "SOME_API_KEY": "key-0123456789"}
    async with eliza_runtime(plugin, env=env) as runtime:
        at_start = runtime.reports["obsidian"].warnings
        yield runtime
        assert runtime.reports["obsidian"].warnings == at_start, "a refusal is not a fault"


@pytest.fixture
def use(agent, eliza_model):
    """Have the model call an action, and return the result that it is shown."""

    async def use(verb, **arguments):
        eliza_model.will(tool_call(f"obsidian_{verb}", **arguments), "Done.")
        await agent.chat("Go on.")
        return eliza_model.texts[-1]

    return use
