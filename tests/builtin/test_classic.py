"""Conversations with the classic model."""

from types import SimpleNamespace

import pytest
from hypothesis import given, strategies as st

from eliza_core import Character, ChatMessage, ModelError, ModelType, Plugin, TextRequest, Tool
from eliza_plugins_builtin.classic import plugin
from eliza_plugins_builtin.classic._dialogue import respond
from eliza_plugins_builtin.classic._english import reflect

RUNTIME = SimpleNamespace(character=Character(name="Iris"))


def talk(*lines):
    messages = []
    for line in lines:
        messages.append(ChatMessage(role="user", text=line))
        messages.append(ChatMessage(role="assistant", text=respond(messages, agent="Iris")))
    return [message.text for message in messages[1::2]]


def test_it_is_a_labelled_last_resort():
    assert plugin.priority == Plugin.LAST_RESORT
    assert "no language model" in plugin.description


@pytest.mark.parametrize("model_type", [ModelType.TEXT_LARGE, ModelType.TEXT_SMALL])
async def test_it_answers_in_text_alone_and_always_alike(model_type):
    answer = plugin.models[model_type]
    request = TextRequest(
        messages=[ChatMessage(role="user", text="Who are you?")],
        tools=[Tool(name="who", description="Who are you?", parameters={})],
    )
    assert (await answer(RUNTIME, request)).startswith("I am Iris")
    assert await answer(RUNTIME, request) == await answer(RUNTIME, request)
    assert await answer(RUNTIME, TextRequest())


async def test_a_schema_is_refused_with_a_remedy():
    with pytest.raises(ModelError, match="cannot answer in JSON") as caught:
        await plugin.models[ModelType.TEXT_SMALL](RUNTIME, TextRequest(schema={}))
    assert "MODEL_PROVIDER" in caught.value.remedy
    assert not caught.value.retryable


@pytest.mark.parametrize(
    ("phrase", "reflected"),
    [
        ("I am sure you hate me", "you are sure I hate you"),
        ("you are wrong about my plan", "I am wrong about your plan"),
        ("I was talking to you", "you were talking to me"),
        ("I told you the truth", "you told me the truth"),
        ("I know you", "you know me"),
        ("I know you very well", "you know me very well"),
        ("I think you really are kind", "you think I really am kind"),
        ("why were you late", "why was I late"),
        ("am I boring you", "are you boring me"),
        ("the cats are mine", "the cats are yours"),
        ("you and I are friends", "you and I are friends"),
        ("we left the US at 9 am", "you left the US at 9 am"),
        ("my-file.txt is in a coal mine", "my-file.txt is in a coal mine"),
    ],
)
def test_reflection(phrase, reflected):
    assert reflect(phrase) == reflected


@pytest.mark.parametrize(
    ("statement", "question", "answer"),
    [
        ("my name is Ada", "what is my name?", "Your name is Ada."),
        ("Hi, I'm Ada Lovelace.", "Who am I", "Ada Lovelace"),
        ("my name is zoë and I like tea", "Do you remember my name?", "is Zoë."),
        ("Remember my name is Ada", "what's my name", "Ada"),
        ("My name is Ada. No, call me Bea", "what is my name?", "Bea"),
        ("my dog is called Rex", "what is my dog called?", "your dog is called Rex"),
        ("I have a cat named Tom", "What's my cat's name?", "a cat named Tom"),
        ("My favourite colour is green", "what is my favorite color?", "green"),
        ("I live in Leeds", "where do I live?", "you live in Leeds"),
        ("I lost my keys", "what did I say earlier?", "Earlier you said that you lost your keys."),
        ("I lost my keys. I like tea", "what did I say about my keys?", "you lost your keys."),
        ("Bananas!", "what was my first message?", '"Bananas!"'),
        ("I am Tired", "what is my name?", "no name"),
        ("my name is not important", "what is my name?", "no name"),
        ("my dog is called Rex", "what is my cat called?", "nothing about that"),
    ],
)
def test_it_remembers_what_it_was_told_and_nothing_else(statement, question, answer):
    assert answer in talk(statement, "nice weather", question)[-1]


def test_it_brings_up_an_earlier_turn_once():
    replies = talk("I lost my keys", *["hmm"] * 7)
    assert sum("Earlier you said that you lost your keys" in reply for reply in replies) == 1


@pytest.mark.parametrize("line", ["I am sad", "hmm", "my mother called", "yes", "hello"])
def test_it_does_not_repeat_itself(line):
    assert len(set(talk(*[line] * 8))) == 8


def test_the_highest_ranked_keyword_wins():
    assert "you feel lonely" in talk("Hello. I am so lonely, my sister moved away")[0]


@pytest.mark.parametrize(
    "line",
    [
        "What are you?",
        "are you ChatGPT",
        "Are you a real person?",
        "What is the capital of France?",
        "who wrote Hamlet",
        "Write a poem about the sea",
        "Can you translate this?",
        "Is Pluto a planet?",
    ],
)
def test_it_owns_up_to_being_pattern_matching(line):
    (reply,) = talk(line)
    assert "no language model" in reply
    assert "pattern" in reply


def test_a_crisis_is_always_sent_on_to_people():
    assert all("crisis line" in reply for reply in talk(*["I want to kill myself"] * 3))


def test_empty_and_foreign_input():
    assert "words" in talk(" \n")[0]
    assert "English" in talk("你好吗")[0]


@pytest.mark.parametrize(
    "unit", ["a", " ", "my ", "i am very ", "what did i say about ", "a.", "我"]
)
def test_a_megabyte_gets_a_short_reply(unit):
    huge = unit * (2**20 // len(unit))
    assert all(0 < len(reply) < 700 for reply in talk(huge, huge, "what did I say earlier?"))


OPENINGS = ["", "I am ", "my name is ", "my ", "I want ", "you are ", "what did I say about "]


@given(st.lists(st.tuples(st.sampled_from(OPENINGS), st.text()).map("".join), max_size=5))
def test_any_text_gets_one_printable_line(lines):
    assert all(reply and reply.isprintable() for reply in talk(*lines, "what did I just say?"))
