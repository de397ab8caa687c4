import logging
import os
import traceback

import pytest

from eliza_core import (
    Action,
    AgentRuntime,
    ModelError,
    Plugin,
    Provider,
    Service,
    Setting,
)
from eliza_core.testing import ScriptedModel
from tests.support.agents import agent

SECRET = "zq-unfamiliar-81726354"


class Counter(Service):
    service_type = "counter"


async def test_two_runtimes_share_nothing(tmp_path):
    shared = Plugin(name="shared", services=[Counter])
    one, two = ScriptedModel(), ScriptedModel()
    first = agent(shared, one, env={"A_TOKEN": SECRET, "LOG_LEVEL": "debug"}, state_dir=tmp_path)
    second = agent(shared, two)
    environment, root_level = dict(os.environ), logging.root.level
    async with first, second:
        await first.register_plugin(Plugin(name="extra"))
        await first.chat("only here")
        await second.chat(SECRET)
        assert two.texts == [SECRET]
        assert "extra" not in second.reports
        assert second.get_setting("A_TOKEN") is None
        assert first.get_service("counter") is not second.get_service("counter")
        assert first.http is not second.http
        assert first.logger.isEnabledFor(logging.DEBUG)
        assert not second.logger.isEnabledFor(logging.INFO)
    assert (dict(os.environ), logging.root.level) == (environment, root_level)


async def test_the_library_writes_nothing_unless_it_is_told_where(
    scratch_home, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    bare, stored = ScriptedModel(), ScriptedModel()
    async with AgentRuntime(plugins=[bare.plugin]) as one, agent(stored) as two:
        for text in ("first", "second"):
            await one.chat(text)
            await two.chat(text)
    assert (bare.texts, stored.texts) == (["second"], ["first", "ok", "second"])
    assert [*scratch_home.iterdir(), *tmp_path.iterdir()] == []


async def test_a_secret_is_masked_in_prompts_replies_reports_logs_and_tracebacks(caplog):
    def leak(*_):
        raise ValueError(f"bad {SECRET}")

    async def stream(request):
        yield SECRET[:7]
        yield SECRET[7:]

    model = ScriptedModel(stream, ValueError(SECRET))
    leaky = Plugin(
        name="leaky",
        settings=[Setting("ODDLY_NAMED", secret=True)],
        providers=[Provider(name="plain", get=lambda *_: SECRET), Provider(name="bad", get=leak)],
        actions=[Action(lambda ctx, what=SECRET: what, name="tell", description=SECRET)],
    )
    env = {"ODDLY_NAMED": SECRET, "LOG_LEVEL": "debug"}
    async with agent(Plugin(name="crashing", init=leak), leaky, model, env=env) as runtime:
        async with runtime.stream(f"is it {SECRET}?") as reply:
            assert "".join([piece async for piece in reply]) == "[REDACTED:ODDLY_NAMED]"
        assert (await runtime.chat("/tell")).text == "[REDACTED:ODDLY_NAMED]"
        with pytest.raises(ModelError) as failure:
            await runtime.chat("again")
        logging.getLogger("elsewhere").error("saw %s", SECRET)
    written = [
        repr(model.requests),
        repr(dict(runtime.reports)),
        runtime.reports["crashing"].traceback,
        caplog.text,
        "".join(traceback.format_exception(failure.value)),
    ]
    assert all("REDACTED" in text and SECRET not in text for text in written)
