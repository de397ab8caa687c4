import pytest
from eliza_plugin_telegram._markdown import clip, render
from hypothesis import given, strategies as st

from tests.support.telegram import check_message, styled, units


def shown(markdown):
    text, entities = render(markdown)
    return text, styled({"text": text, "entities": entities})


@pytest.mark.parametrize(
    "text",
    [
        "use snake_case, _private and TELEGRAM_ALLOW_FROM",
        "edit __init__.py",
        "2*3*4 and 2**3**4 and a * b",
        "<b>x</b> & List<int> [a] (b) 1. #tag!",
        "one\ntwo\n\nthree",
        "[1]: https://example.com/source",
        "https://example.com/a_b_c",
        r"C:\Users\ada",
        "3. three\n4. four",
        "#",
        ">" * 30 + " deep",
        "*" * 2000 + "deep" + "*" * 2000,
    ],
    ids=lambda text: text[:20],
)
def test_what_is_no_markup_arrives_as_written(text):
    assert shown(text) == (text, [])


@pytest.mark.parametrize(
    ("markdown", "text", "styles"),
    [
        (
            "😀 **a** *b* ~~c~~",
            "😀 a b c",
            [("bold", "a"), ("italic", "b"), ("strikethrough", "c")],
        ),
        ("# Title\ntext", "Title\n\ntext", [("bold", "Title")]),
        ("**a `b` c**", "a b c", [("bold", "a "), ("code", "b"), ("bold", " c")]),
        ("```py\n*x*\n```", "*x*", [("pre", "*x*")]),
        ("```run this\nnow\n```", "run this\nnow", [("pre", "run this\nnow")]),
        ("- a\n  - b\n- c", "• a\n   • b\n• c", []),
        ("> a\n> > b", "a\n\nb", [("blockquote", "a\n\nb")]),
        ("[`a`](https://example.com)", "a", [("text_link", "a")]),
        ("[a](docs/a.md) ![](https://example.com/p)", "a (docs/a.md) https://example.com/p", []),
        ("|a|b|\n|-|-|\n|1|2|", "|a|b|\n|-|-|\n|1|2|", [("pre", "|a|b|\n|-|-|\n|1|2|")]),
    ],
)
def test_markup_becomes_entities(markdown, text, styles):
    assert shown(markdown) == (text, styles)


MARKS = ["*", "**", "_", "~~", "`", "\n```\n", "\n", "\n\n", "> ", "- ", "# ", " ", "😀", "[", "!["]


@given(
    st.lists(st.sampled_from([*MARKS, "](https://a.example)", "](b)", " a word "])), st.integers(1)
)
def test_any_markdown_keeps_its_words_and_is_accepted_wherever_it_is_cut(pieces, cut):
    text, entities = render("".join(pieces))
    assert text.count("word") == pieces.count(" a word ")
    head, tail = text[: cut % (len(text) + 1)], text[cut % (len(text) + 1) :]
    for part, start in ((head, 0), (tail, units(head))):
        if part.strip():
            check_message({"text": part, "entities": clip(entities, start, start + units(part))})
