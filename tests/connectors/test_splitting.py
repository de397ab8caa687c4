import pytest
from hypothesis import given, strategies as st

from eliza_core.connectors import utf8_length, utf16_length
from eliza_core.connectors._splitting import split_fenced, split_text


@given(
    st.text(st.sampled_from("ab .\né\u0301\u200d😀🏽漢"), max_size=200),
    st.integers(4, 40),
    st.sampled_from([len, utf8_length, utf16_length]),
)
def test_parts_fit_and_rejoin(text, limit, measure):
    parts = split_text(text, limit, measure)
    assert "".join(parts) == text
    assert all(0 < measure(part) <= limit for part in parts)
    assert (len(parts) <= 1) == (measure(text) <= limit)


def test_emoji_count_twice_in_utf16():
    assert [len(part) for part in split_text("😀" * 5000, 4096, utf16_length)] == [2048, 2048, 904]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("one two\n\nsix ten. Go on", "one two\n\n"),
        ("one two six ten eleven", "one two six "),
        ("abcdefghijk👩\u200d👩\u200d👧 z", "abcdefghijk"),
    ],
)
def test_a_cut_falls_at_the_best_break(text, first):
    assert split_text(text, 14, len)[0] == first


@given(st.text(st.sampled_from("ab \n😀"), max_size=200), st.integers(40, 80))
def test_a_cut_code_block_is_closed_and_reopened(code, limit):
    text = f"See:\n```py\n{code}``` Done."
    parts = split_fenced(text, limit, utf16_length, "```{language}\n")
    assert all(utf16_length(part) <= limit and part.count("```") % 2 == 0 for part in parts)
    assert "".join(parts).replace("``````py\n", "") == text.replace("``````py\n", "")
    assert (len(parts) == 1) == (utf16_length(text) <= limit)
