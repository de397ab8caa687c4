"""Replies that are hard to render: costly to parse, or cut within a code block."""

import json
from importlib import import_module

import pytest
from markdown_it import MarkdownIt
from markdown_it.token import Token

TABLE = "|a" * 255 + "|\n" + "|-" * 255 + "|\n" + "a\n" * 256 + "\n"
RENDERERS = ["telegram", "slack", "matrix"]


def compose(name, text):
    [service] = import_module(f"eliza_plugin_{name}").plugin.services
    return service.__new__(service).compose(text)


@pytest.mark.parametrize("name", RENDERERS)
@pytest.mark.parametrize(
    "text",
    [
        ("|" * 256 + "\n" + "|-" * 255 + "|\n" + "a\n" * 256 + "\n") * 3,
        TABLE.replace("\n", "\r"),
        TABLE.replace("a\n", "a\n\u00a0a\n"),
        "> " + TABLE.replace("\n", "\n> "),
        "*a* " * 250_000,
        ("[a](" + "x" * 200) * 4000,
    ],
    ids=["table", "returns", "odd spaces", "quoted table", "emphasis", "open links"],
)
def test_a_costly_reply_goes_as_written(name, text, monkeypatch):
    def refuse(self, *arguments, **fields):
        pytest.fail("it was parsed")

    monkeypatch.setattr(Token, "__init__", refuse)
    assert "".join(part for part, _ in compose(name, text)) == text


@pytest.mark.parametrize(
    ("name", "style"), [("telegram", "pre"), ("slack", "preformatted"), ("matrix", "<table>")]
)
def test_a_long_table_with_some_short_rows_is_still_formatted(name, style):
    text = "|a|b|c|\n|-|-|-|\n" + "|1|2|3|\n|4|\n" * 100 + "\n" + "prose\n" * 300
    assert style in json.dumps(compose(name, text)[0][1])


@pytest.mark.parametrize("name", RENDERERS)
@pytest.mark.parametrize("shape", ["[{}](https://a.example/{})", "```{1}\n{0}\n```"])
def test_a_long_address_or_language_is_not_repeated(name, shape):
    text = shape.format(("*a* " + "b" * 2000 + " ") * 50, "x" * 100_000)
    assert len(json.dumps(compose(name, text))) < 5 * len(text)


def test_whatsapp_leaves_a_flood_of_marks_alone():
    text = "**a** " + "*a " * 20_000
    assert "".join(part for part, _ in compose("whatsapp", text)) == text


@pytest.mark.parametrize("name", ["discord", "feishu", "mattermost", "msteams"])
def test_a_code_block_that_is_cut_loses_no_line(name):
    code = "".join(f"print({number})\n" for number in range(3000))
    blocks = [MarkdownIt().parse(part) for part, _ in compose(name, f"```py\n{code}```")]
    assert len(blocks) > 1
    assert {block.info for [block] in blocks} == {"py"}
    assert "".join(block.content for [block] in blocks) == code
