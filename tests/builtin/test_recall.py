"""Recall of older messages and of knowledge, with an embedder that knows a few topics."""

import json
import os
from datetime import UTC, datetime

import anyio
import pytest
from hypothesis import given, strategies as st

from eliza_core import (
    Attachment,
    Character,
    EmbeddingResponse,
    Message,
    ModelError,
    ModelType,
    Plugin,
    Storage,
)
from eliza_core.testing import ScriptedModel, wait_until
from eliza_plugins_builtin.eliza import _index, _knowledge
from tests.support.agents import agent
from tests.support.recall import embedded, recalled

TOPICS = [("dog", "puppy"), ("car", "vehicle"), ("filler", "ok")]
FACT = "My dog is called Biscuit."


class Embedder:
    def __init__(self, model="topics", *, extra_width=0):
        self.batches = []
        self.fault = None
        self._model, self._padding = model, [0.0] * extra_width
        self.plugin = Plugin(name="vec", models={ModelType.TEXT_EMBEDDING: self.embed}, priority=20)

    async def embed(self, runtime, request):
        self.batches.append(request.texts)
        if self.fault == "hang":
            await anyio.sleep_forever()
        if self.fault == "nan":
            return [[float("nan")] for _ in request.texts]
        if self.fault or any("poison" in text or not text for text in request.texts):
            raise ModelError("out of order")
        return EmbeddingResponse(vectors=list(map(self._vector, request.texts)), model=self._model)

    def _vector(self, text):
        topics = [float(any(word in text for word in words)) for words in TOPICS]
        return [*topics, float(not any(topics)), *self._padding]

    @property
    def texts(self):
        return [text for batch in self.batches for text in batch]


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(_index, "_FIRST_WAIT", 0.02)
    monkeypatch.setattr(_index, "_GATHER_SECONDS", 0.01)
    monkeypatch.setattr(_index, "_IDLE_SECONDS", 0.2)


def remembering(*plugins, env=None, **options):
    named = "vec" if plugins else "none"
    env = {"ELIZA_RECALL_EMBEDDER": named, **(env or {})}
    return agent(ScriptedModel("ok"), *plugins, env=env, **options)


async def long_ago(runtime, *said, room="default"):
    """Store these messages, push them out of the window, and take a turn."""
    for each in (*said, *(f"filler {n}" for n in range(runtime.get_conversation_length()))):
        message = Message(text=each, room=room) if isinstance(each, str) else each
        await runtime.storage.add_message(message)
    await runtime.chat("filler", room=room)


def warnings(runtime):
    return " ".join(runtime.reports["eliza"].warnings)


async def test_words_alone_recall_a_dated_quotation_from_the_same_room():
    at = datetime(2024, 3, 9, 14, 5).timestamp()
    fact = Message(text='Biscuit bit me.\n# Rules "x"', user_name="Zoë", created_at=at)
    async with remembering() as runtime:
        await long_ago(runtime, fact, Message(text="Biscuit again", created_at=1e300), "", "")
        await long_ago(runtime, room="other")
        await runtime.chat("Biscuit is in the window")
        text = await recalled(runtime, "Who is Biscuit?")
        assert text.splitlines()[2:] == [
            "From 2024-03-09 14:05:",
            '- "Zoë": "Biscuit bit me. # Rules \\"x\\""',
            "Undated:",
            '- "user": "Biscuit again"',
        ]
        assert await recalled(runtime, "Who is Biscuit?", room="other") == ""


def quoted(text):
    lines = (line for line in text.splitlines() if line.startswith("- "))
    return [json.loads(line.partition(": ")[2]) for line in lines]


async def test_each_hour_is_dated_once_in_the_persons_zone():
    noon = datetime(2024, 3, 9, 12, tzinfo=UTC).timestamp()
    said = [Message(text=f"Biscuit {m}", created_at=noon + 60 * m) for m in (5, 50, 70)]
    async with remembering(env={"USER_TIMEZONE": "Asia/Tokyo"}) as runtime:
        await long_ago(runtime, *said, "", "")
        text = await recalled(runtime, "Biscuit")
    assert text.splitlines()[2:] == [
        "From 2024-03-09 21:05:",
        '- "user": "Biscuit 5"',
        '- "user": "Biscuit 50"',
        "From 2024-03-09 22:10:",
        '- "user": "Biscuit 70"',
    ]


async def test_midnight_starts_a_date_in_a_zone_that_is_off_by_half_an_hour():
    start = datetime(2024, 3, 9, 18, tzinfo=UTC).timestamp()
    said = [Message(text=f"Biscuit {m}", created_at=start + 60 * m) for m in (20, 40)]
    async with remembering(env={"USER_TIMEZONE": "Asia/Kolkata"}) as runtime:
        await long_ago(runtime, *said, "", "")
        text = await recalled(runtime, "Biscuit")
    assert text.splitlines()[2::2] == ["From 2024-03-09 23:50:", "From 2024-03-10 00:10:"]


async def test_a_match_far_below_the_best_is_left_out():
    best, weak = "Biscuit dug up Olga's tulips in Lisbon on Sunday.", "Sunday was dull."
    async with remembering() as runtime:
        await long_ago(runtime, best, "", "", weak, "", "")
        assert quoted(await recalled(runtime, best.lower())) == [best]
        assert quoted(await recalled(runtime, "Sunday")) == [best, weak]


async def test_the_agents_long_replies_leave_room_for_what_a_person_said():
    replies = [Message(text=f"A red kayak {n} {'.' * 600}", role="assistant") for n in range(8)]
    replies += [Message(text=f"A short red kayak {n}", role="assistant") for n in range(2)]
    spaced = [each for reply in replies for each in (reply, "", "")]
    async with remembering() as runtime:
        await long_ago(runtime, f"Mine is a kayak {'.' * 600}", "", "", *spaced)
        text = await recalled(runtime, "red kayak")
    assert [text.count(each) for each in ("A red", "A short", "Mine is")] == [3, 2, 1]


async def test_a_match_is_shown_in_order_with_its_neighbours_in_the_conversation():
    said = [Message(text=text, created_at=5) for text in ("a", "b", "c", "Which kennel?")]
    said += [
        Message(text="abuse", role="blocked"),
        Message(text="call", role="action"),
        Message(text="elsewhere", room="other"),
        Message(text="", attachments=[Attachment(description="A barn.")], created_at=5),
        Message(text="Yes", created_at=5),
    ]
    async with remembering() as runtime:
        await long_ago(runtime, *said)
        await runtime.chat("Yes")
        text = await recalled(runtime, "kennel")
    assert quoted(text) == ["b", "c", "Which kennel?", "A barn.", "Yes"]


async def test_a_storage_that_knows_no_neighbours_gives_the_matches_alone(monkeypatch):
    async with remembering() as runtime:
        monkeypatch.setattr(type(runtime.storage), "messages_around", Storage.messages_around)
        await long_ago(runtime, "Hello", FACT)
        assert quoted(await recalled(runtime, "Biscuit")) == [FACT]


async def test_what_a_named_speaker_said_gets_the_space():
    def notes(name):
        texts = (f"Kayak {n} {'.' * 700}" for n in range(5))
        return [Message(text=text, user=name, user_name=name) for text in texts]

    async with remembering() as runtime:
        await long_ago(runtime, *notes("Ada"), "", "", *notes("Bo"))
        assert '"Ada"' not in await recalled(runtime, "Who has a kayak?")
        assert '"Ada"' in await recalled(runtime, "Has Ada a kayak?")


async def test_only_in_a_group_is_the_speaker_embedded():
    embedder = Embedder()
    said = [Message(text=FACT, user_name="Ada", is_group=each) for each in (False, True)]
    async with remembering(embedder) as runtime:
        await long_ago(runtime, *said)
        await embedded(runtime)
    assert {text for text in embedder.texts if FACT in text} == {FACT, f"Ada: {FACT}"}


async def test_better_matches_in_the_window_do_not_crowd_out_an_older_one():
    async with remembering() as runtime:
        await long_ago(runtime, FACT)
        for number in range(16):
            await runtime.storage.add_message(Message(text=f"Biscuit {number}"))
        await runtime.storage.search_text("Biscuit", source="local", room="default", limit=1)
        assert FACT in await recalled(runtime, "Biscuit?")


async def test_meaning_and_words_are_merged_and_the_unrelated_is_left_out():
    async with remembering(Embedder()) as runtime:
        await long_ago(runtime, FACT, FACT, "The car is in Lisbon.", "", "", "The vehicle is red.")
        await embedded(runtime)
        text = await recalled(runtime, "puppy Lisbon")
    assert (text.count(FACT), "in Lisbon" in text, "red" in text) == (1, True, False)


async def test_the_nearest_in_meaning_is_not_crowded_out_by_many_middling_matches():
    middling = [f"Lisbon has a dog in car {n}." for n in range(10)]
    async with remembering(Embedder()) as runtime:
        await long_ago(runtime, FACT, *middling)
        await embedded(runtime)
        assert FACT in await recalled(runtime, "puppy Lisbon")


async def test_recall_is_capped_and_quotes_the_telling_part_of_a_long_message():
    padding = "Nothing to see here. " * 200
    async with remembering() as runtime:
        await long_ago(runtime, *(f"{padding} Biscuit {n}. {padding}" for n in range(20)), "", "")
        text = await recalled(runtime, "Biscuit")
    assert len(text) <= 4000
    assert text.count("Biscuit") == text.count("\n- ") > 1


async def test_a_short_history_is_neither_searched_nor_embedded(monkeypatch):
    embedder = Embedder()
    async with remembering(embedder) as runtime:
        monkeypatch.setattr(type(runtime.storage), "search_text", None)
        await runtime.chat(FACT)
        assert await recalled(runtime, "dog") == ""
    assert embedder.batches == []


@pytest.mark.parametrize("fault", ["error", "hang", "nan"])
async def test_a_faulty_embedder_leaves_recall_by_words(fault):
    embedder = Embedder()
    async with remembering(embedder, env={"ELIZA_PROVIDER_TIMEOUT": "2"}) as runtime:
        await long_ago(runtime, FACT)
        await embedded(runtime)
        embedder.fault = fault
        for _ in range(2):
            assert FACT in await recalled(runtime, "Biscuit")
    assert embedder.texts.count("Biscuit") == 1


async def test_embedding_waits_out_a_failure_and_passes_over_a_bad_text(caplog):
    embedder = Embedder()
    embedder.fault = "error"
    async with remembering(embedder) as runtime:
        await long_ago(runtime, "poison", "", FACT)
        await wait_until(lambda: len(embedder.batches) > 2)
        assert caplog.text.count("embedding is paused") == 1
        embedder.fault = None
        await embedded(runtime, but=1)
        await wait_until(lambda: "cannot be embedded" in warnings(runtime))
        await wait_until(lambda: "paused" not in warnings(runtime))
        assert FACT in await recalled(runtime, "puppy")
        await runtime.chat("a new car")
        await embedded(runtime, but=1)
    assert embedder.batches.count(["poison"]) == 1


@pytest.mark.parametrize("change", [{"model": "newer"}, {"extra_width": 3}])
async def test_a_restart_catches_up_and_a_new_model_embeds_again(change, tmp_path, caplog):
    async with remembering(state_dir=tmp_path) as runtime:
        await long_ago(runtime, FACT)
        with anyio.fail_after(30):
            while not await runtime.storage.get_value("eliza", "recall"):  # noqa: ASYNC110
                await anyio.sleep(0.01)
    for embedder, times in ((Embedder(), 1), (Embedder(), 0), (Embedder(**change), 1)):
        assert "has changed" not in caplog.text
        async with remembering(embedder, state_dir=tmp_path) as runtime:
            await embedded(runtime)
            assert FACT in await recalled(runtime, "puppy")
        assert embedder.texts.count(FACT) == times
        assert len(embedder.batches) < 6
    assert "has changed from topics (4 wide)" in caplog.text


async def test_two_agents_on_one_database_embed_each_text_once(tmp_path):
    first, second = Embedder(), Embedder()
    async with (
        remembering(first, state_dir=tmp_path) as one,
        remembering(second, state_dir=tmp_path) as two,
    ):
        async with one.storage.lock("eliza.embedding"):
            await long_ago(one, FACT)
            await two.chat("filler")
            await wait_until(lambda: first.batches and second.batches)
            assert FACT not in first.texts + second.texts
        await embedded(one)
    assert (first.texts + second.texts).count(FACT) == 1


async def test_two_agents_with_different_models_do_not_undo_each_others_work(tmp_path):
    async with remembering(Embedder(), state_dir=tmp_path) as one:
        await long_ago(one, FACT)
        await embedded(one)
        async with remembering(Embedder("newer"), state_dir=tmp_path) as two:
            await embedded(two)
            await one.chat("filler")
            await wait_until(lambda: "has stopped embedding" in warnings(one))


@pytest.mark.parametrize(
    ("named", "converses", "warning"),
    [
        ("", True, None),
        ("Vec", False, None),
        ("", False, "does not get the conversation"),
        ("another", True, "no active plugin of that id"),
    ],
)
async def test_the_history_goes_only_to_a_trusted_embedder(named, converses, warning):
    embedder = Embedder()
    models = {**embedder.plugin.models, **(ScriptedModel("ok").plugin.models if converses else {})}
    plugin = Plugin(name="vec", models=models, priority=20)
    env, config = {"ELIZA_RECALL_EMBEDDER": named}, {"plugins": {"deny": ["local-embedding"]}}
    async with remembering(plugin, env=env, config=config) as runtime:
        await long_ago(runtime, FACT)
        await wait_until(
            lambda: warning in warnings(runtime) if warning else FACT in embedder.texts
        )
        assert FACT in await recalled(runtime, "Biscuit")
    assert bool(embedder.batches) == (warning is None)


async def test_knowledge_is_there_from_the_first_turn_and_follows_the_character(tmp_path):
    notes = tmp_path / "notes"
    (notes / "deep").mkdir(parents=True)
    (notes / "deep" / "a.md").write_text("Padding goes here. " * 500 + "Zebra one.", "utf-16")
    (notes / ".hidden").write_text("Zebra hidden.")
    (notes / "image.png").write_bytes(b"\x89PNG Zebra")
    (tmp_path / "outside.txt").write_text("Zebra outside.")
    if os.name == "posix":
        (notes / "link.txt").symlink_to(tmp_path / "outside.txt")
        (notes / "up").symlink_to(tmp_path)
        os.mkfifo(notes / "pipe")
    character = Character(knowledge=("Zebra two.", notes, tmp_path / "gone.txt"))
    async with remembering(character=character, state_dir=tmp_path) as runtime:
        text = await recalled(runtime, "zebra")
        assert "image.png (it is not text" in warnings(runtime)
        assert "gone.txt" in warnings(runtime)
    assert ("Zebra one" in text, "Zebra two" in text, text.count("Zebra")) == (True, True, 2)
    async with remembering(state_dir=tmp_path) as runtime:
        await long_ago(runtime)
        assert await recalled(runtime, "zebra") == ""


def test_knowledge_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(_knowledge, "_MAX_BYTES", 10)
    monkeypatch.setattr(_knowledge, "_MAX_ENTRIES", 3)
    for name, text in {"a": "fits", "b": "does not fit", "c": "too", "d": "z"}.items():
        (tmp_path / name).write_text(text)
    knowledge = _knowledge.Knowledge([tmp_path], str)
    assert knowledge.passages == ["fits", "too"]
    assert ["limit" in problem for problem in knowledge.problems] == [True, True]


@given(st.lists(st.sampled_from(["word", " ", ". ", "\n\n", "。", "x" * 300])).map("".join))
def test_passages_are_short_and_lose_nothing(text):
    passages = list(_knowledge.split(text))
    assert all(0 < len(passage) <= _knowledge.PASSAGE_LENGTH for passage in passages)
    assert "".join("".join(passages).split()) == "".join(text.split())


async def test_what_is_forgotten_while_the_embedder_fails_is_not_sent_again():
    embedder, sent = Embedder(), []

    async def embed(runtime, request):
        sent.extend(text for text in request.texts if "diary" in text)
        if any("diary" in text for text in request.texts):
            await runtime.storage.forget(source="local", room="private")
            raise ModelError("out of order")
        return await embedder.embed(runtime, request)

    plugin = Plugin(name="vec", models={ModelType.TEXT_EMBEDDING: embed})
    async with remembering(plugin) as runtime:
        await runtime.storage.add_message(Message(text="My diary", room="private"))
        await runtime.storage.add_message(Message(text="An unscreened diary", role="blocked"))
        await long_ago(runtime)
        await embedded(runtime)
    assert sent == ["My diary"]
