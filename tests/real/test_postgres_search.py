"""The search by words on a real PostgreSQL, beside SQLite's."""

import random

import pytest
from attrs import evolve

from eliza_core import Character, Message, create_runtime
from eliza_core.testing._storage_fixtures import HERE, say
from eliza_plugins_builtin.sql._postgres import _memories, _opening, _storage
from eliza_plugins_builtin.sql._shared import ranking
from tests.support.postgres import fresh_database, query
from tests.support.recall import recalled

WORDS = [f"word{number}x" for number in range(80)]
SPREAD = [1 / rank for rank in range(1, len(WORDS) + 1)]


@pytest.fixture
def url(real):
    with fresh_database(real("postgres")) as url:
        yield url


def runtime_on(url, **options):
    env = {"ELIZA_RECALL_EMBEDDER": "none"} | ({"POSTGRES_URL": url} if url else {})
    return create_runtime(env=env, **options)


@pytest.mark.parametrize("matches_per_word", [ranking.MATCHES_PER_WORD, 8])
async def test_both_back_ends_rank_and_recall_alike(url, monkeypatch, matches_per_word):
    monkeypatch.setattr(ranking, "MATCHES_PER_WORD", matches_per_word)
    chance = random.Random(0)

    def sentence():
        return " ".join(chance.choices(WORDS, SPREAD, k=chance.randint(1, 9)))

    roles, rooms = ["user", "assistant"] * 4 + ["blocked", "action"], ["default"] * 4 + ["other"]
    said = [
        Message(text=sentence(), role=chance.choice(roles), room=chance.choice(rooms), created_at=n)
        for n in range(400)
    ]
    questions = [sentence() for _ in range(30)]
    results = []
    for place in (url, None):
        async with runtime_on(place, character=Character(knowledge=["word70x word3x"])) as runtime:
            await runtime.get_service("recall").knowledge_stored.wait()
            storage = runtime.storage
            for message in said:
                await storage.add_message(message)
            results.append([])
            for question in questions:
                found = await storage.search_text(question, **HERE, limit=20)
                ranked = [(each.text, each.message, each.score) for each in found]
                results[-1].append((ranked, await recalled(runtime, question)))
    assert results[0] == results[1]
    assert sum(bool(text) for _, text in results[0]) > 20


async def test_schema_2_migrates_and_no_term_outlives_its_text(url, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_opening, "MIGRATIONS", _opening.MIGRATIONS[:2])
        async with runtime_on(url) as runtime:
            edited, *_ = await say(runtime.storage, "otter one", "otter two", "badger")
            await runtime.storage.set_collection("facts", ["otter three"])
    async with runtime_on(url) as runtime:
        storage = runtime.storage
        await say(storage, "otter four")
        assert len(await storage.search_text("otters", **HERE, limit=9)) == 4
        places = query(url, "SELECT place FROM eliza.memory_words ORDER BY memory")
        assert places == [(1,), (2,), (3,), (1,), (4,)]
        await storage.update_message(evolve(edited, text="heron"))
        await storage.set_collection("facts", [])
        await storage.forget(**HERE)
    assert not query(url, "SELECT term FROM eliza.memory_terms")


@pytest.mark.parametrize("analyzed", [False, True])
async def test_reading_a_room_or_listing_rooms_touches_few_pages(url, analyzed):
    async with runtime_on(url):
        pass
    # Four rooms of 5,000 messages, one after the other.
    fill = """INSERT INTO messages (
        room_key, id_key, room, id, created_at, agent, source, role,
        user_id, user_name, is_group, mentioned, is_owner, text
    ) SELECT md5((n / 5000)::text)::uuid, md5(n::text)::uuid, n / 5000, n, n, 'a', 's', 'user',
        'u', 'u', false, false, false, 'hello' FROM generate_series(0, 19999) AS n"""
    url += "?options=-csearch_path%3Deliza"
    query(url, fill)
    if analyzed:
        query(url, "ANALYZE messages")
    [(room, key)] = query(url, "SELECT room_key, id_key FROM messages WHERE id = '5000'")
    values = {"agent": "a", "source": "s", "room": room, "key": key, "ids": [key]}
    values |= {"limit": 20, "offset": 0, "reach": 2}
    statements = [_storage._ROOMS, _storage._RECENT, _storage._BEFORE, _memories._AROUND]
    explain = "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) "
    with pytest.importorskip("psycopg").connect(url) as connection:
        for each in statements:  # A first run also reads the catalog.
            connection.execute(each, values)
        runs = [connection.execute(explain + each, values).fetchone()[0][0] for each in statements]
    pages = [run["Plan"]["Shared Hit Blocks"] + run["Plan"]["Shared Read Blocks"] for run in runs]
    assert max(pages) < 60, pages


async def test_a_word_that_was_common_is_found_once_its_room_is_forgotten(url, monkeypatch):
    monkeypatch.setattr(ranking, "MATCHES_PER_WORD", 8)
    async with runtime_on(url) as runtime:
        storage = runtime.storage
        await say(storage, *["otter"] * 30)
        assert not await storage.search_text("otter", **HERE, limit=9)
        await storage.forget(**HERE)
        await say(storage, "otter")
        assert await storage.search_text("otter", **HERE, limit=9)
