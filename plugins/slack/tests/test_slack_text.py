"""Slack's text format coming in, and rich text going out."""

import pytest
from eliza_plugin_slack._escaping import escape, unescape
from eliza_plugin_slack._rich_text import render
from hypothesis import given, strategies as st

PIECES = [*"*_`~[]()<>&|#-\n\t a😀", "```\n", "> ", "1. ", "&lt;", "<!here>", "http://a.example"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@pytest.mark.parametrize(
    ("sent", "seen"),
    [
        ("a &lt;b&gt; &amp;lt; &copy;", "a <b> &lt; &copy;"),
        ("<@U1> <@U2> <#C1|tea> <!here> <!subteam^S1|@ops>", "@Ada @U2 #tea @here @ops"),
        ("<https://a.example?x&amp;y|docs>", "docs (https://a.example?x&y)"),
        ("<http://a.example|a.example> <mailto:a@a.example|a@a.example>", "a.example a@a.example"),
    ],
)
def test_incoming_text_reads_as_it_was_typed(sent, seen):
    assert unescape(sent, {"U1": "Ada"}) == seen


@given(TEXTS)
def test_escaping_loses_nothing(text):
    assert unescape(escape(text), {}) == text


def text(words, *styles):
    element = {"type": "text", "text": words}
    return element | {"style": dict.fromkeys(styles, True)} if styles else element


def link(words, url):
    return {"type": "link", "text": words, "url": url}


@pytest.mark.parametrize(
    ("markdown", "boxes"),
    [
        ("# A", [("section", [text("A", "bold")])]),
        (
            "**a** *`b`*",
            [("section", [text("a", "bold"), text(" "), text("b", "code", "italic")])],
        ),
        ("__init__ 2*3*4 a_b_c", [("section", [text("__init__ 2*3*4 a_b_c")])]),
        ("- a\n  1. b\n- c", [("section", [text("• a\n    1. b\n• c")])]),
        ("[a](http://a.example)", [("section", [link("a", "http://a.example")])]),
        ("http://a.example.", [("section", [link(*["http://a.example"] * 2), text(".")])]),
        ("> a\n\n```py\n*b*\n```", [("quote", [text("a")]), ("preformatted", [text("*b*")])]),
        ("|a|\n|-|\n|b|", [("preformatted", [text("|a|\n|-|\n|b|")])]),
        (">" * 50 + "deep", [("section", [text(">" * 50 + "deep")])]),
    ],
)
def test_markdown_becomes_rich_text(markdown, boxes):
    [(_, [block])] = render(markdown, lambda whole: [whole])
    assert block["elements"] == [
        {"type": f"rich_text_{box}", "elements": elements} for box, elements in boxes
    ]


@given(TEXTS)
def test_each_part_shows_its_own_text_and_only_text_and_links(markdown):
    def split(whole):
        return [whole[start : start + 7] for start in range(0, len(whole), 7)]

    for part, [block] in render(markdown, split):
        elements = [each for box in block["elements"] for each in box["elements"]]
        assert all(each["text"] and each["type"] in ("text", "link") for each in elements)
        shown = "".join(each["text"] for each in elements)
        assert shown.replace("\n", "") == part.replace("\n", "")
