import pytest

from eliza_core import AgentRuntime, ConfigError, Setting
from eliza_core.connectors import MalformedError, dig, read_field, read_url


@pytest.mark.parametrize("holder", [{}, {"n": None}, [], None])
def test_a_missing_field_needs_a_default(holder):
    assert read_field(holder, "n", int, 0) == 0
    with pytest.raises(MalformedError, match="`n`"):
        read_field(holder, "n", int)


def test_a_default_does_not_excuse_the_wrong_type():
    assert read_field({"n": 0}, "n", int, 7) == 0
    with pytest.raises(MalformedError, match="no int"):
        read_field({"n": "1"}, "n", int, 7)


def test_digging_gives_an_empty_value_for_what_is_not_there():
    found = [dig({"a": inner}, str, "a", "b") for inner in ({"b": "x"}, {"b": 1}, {}, [], None)]
    assert found == ["x", "", "", "", ""]


@pytest.mark.parametrize(("good", "bad"), [("http", "wss"), ("wss", "https")])
def test_an_address_has_the_scheme_of_its_example(good, bad):
    def read(written):
        setting = Setting("LINE_URL", default=f"{good}://line.example")
        return read_url(AgentRuntime(env={"LINE_URL": written}), setting)

    assert read(f" {good}://own.example/api/ ") == f"{good}://own.example/api"
    for written in (f"{bad}://own.example", f"{good}://", "own.example"):
        with pytest.raises(ConfigError, match="LINE_URL") as refusal:
            read(written)
        assert f"{good}://line.example" in refusal.value.remedy
