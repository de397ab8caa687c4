"""What the storage contract cannot see of SQLite: deaths, limits, indexes and the work done."""

import random
import sqlite3
import subprocess
import sys
import threading
import unicodedata
from contextlib import asynccontextmanager, closing
from pathlib import Path

import anyio
import pytest
from hypothesis import given, strategies as st

from eliza_core import BusyError, Job, LockedError, Message
from eliza_plugins_builtin.sql._shared import ranking, signatures as _signatures, words as _words
from eliza_plugins_builtin.sql._sqlite import jobs as _jobs
from eliza_plugins_builtin.sql._sqlite.database import Database
from eliza_plugins_builtin.sql._sqlite.search import vectors as _vectors
from eliza_plugins_builtin.sql._sqlite.storage import SqliteStorage

HERE = {"source": "local", "room": "default"}
JOB = Job(id="1", group="g", payload="secret")


@asynccontextmanager
async def opened(folder):
    storage = SqliteStorage(
        Database(folder and folder / "eliza.db", warn=pytest.fail), agent="Eliza"
    )
    await storage.open()
    try:
        yield storage
    finally:
        await storage.close()


def outsider(folder):
    return closing(sqlite3.connect(folder / "eliza.db", isolation_level=None))


async def sql(storage, text):
    return await storage._database.read(lambda db: db.execute(text).fetchall())


async def say(storage, texts, room="default"):
    for text in texts:
        await storage.add_message(Message(text=text, room=room))


async def found(storage, query, **place):
    return [each.text for each in await storage.search_text(query, **HERE | place, limit=3)]


def vector(text):
    chance = random.Random(text)
    return [chance.gauss() for _ in range(70)]


async def embed(storage):
    memories = await storage.unembedded(model="m", width=70, limit=9999)
    await storage.save_vectors({each.key: vector(each.text) for each in memories}, model="m")


async def nearest(storage, text, **place):
    memories = await storage.search_vectors(vector(text), model="m", **HERE | place, limit=3)
    return [each.text for each in memories]


@asynccontextmanager
async def counting(storage):
    """Collect an item for each thousand instructions that SQLite runs."""
    work = []
    await storage._database.read(lambda db: db.set_progress_handler(lambda: work.append(1), 1000))
    yield work
    await storage._database.read(lambda db: db.set_progress_handler(None, 0))


HOLDER = """
import pathlib, sys, anyio
from eliza_plugins_builtin.sql._sqlite.database import Database
from eliza_plugins_builtin.sql._sqlite.storage import SqliteStorage

async def main():
    storage = SqliteStorage(Database(pathlib.Path(sys.argv[1]), warn=print), agent="Eliza")
    await storage.open()
    async with storage.lock("poller"):
        print(len(await storage.claim_jobs("q", limit=9)), flush=True)
        sys.stdin.read()

anyio.run(main)
"""


def test_locks_and_claims_die_with_a_killed_process(tmp_path):
    async def play(start):
        async with opened(tmp_path) as storage:
            await storage.put_job("q", JOB)
            with start() as holder:
                assert holder.stdout.readline().strip() == b"1"
                assert not await storage.claim_jobs("q", limit=9)
                with pytest.raises(LockedError, match="poller"):
                    async with storage.lock("poller", wait=False):
                        pass
                holder.kill()
            with anyio.fail_after(30):
                async with storage.lock("poller"):
                    (job,) = await storage.claim_jobs("q", limit=9)
            assert (job.payload, job.crashes) == ("secret", 1)
        async with opened(tmp_path) as storage:
            assert list(await storage.claim_jobs("q", limit=9)) == [job]
        assert not list((tmp_path / "eliza-holders").iterdir())

    command = [sys.executable, "-c", HOLDER, tmp_path / "eliza.db"]
    anyio.run(
        play, lambda: subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    )


async def test_a_lock_that_could_not_be_given_back_goes_with_the_next(tmp_path):
    async with opened(tmp_path) as one, opened(tmp_path) as two:
        async with one.lock("a"):
            await sql(one, "PRAGMA query_only = ON")
        await sql(one, "PRAGMA query_only = OFF")
        async with one.lock("b"):
            pass
        async with two.lock("a", wait=False):
            assert await sql(two, "SELECT name FROM locks") == [("a",)]


async def test_a_database_in_memory_needs_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with opened(None) as storage, storage.lock("a"):
        await storage.put_job("q", JOB)
        assert list(await storage.claim_jobs("q", limit=9)) == [JOB]
        assert not await storage.claim_jobs("q", limit=9)
        assert not list(tmp_path.iterdir())


async def test_a_full_queue_refuses_new_jobs_until_one_is_done(monkeypatch):
    monkeypatch.setattr(_jobs, "CAPACITY", 1)
    second = Job(id="2", group="g", payload="")
    async with opened(None) as storage:
        assert await storage.put_job("q", JOB)
        assert not await storage.put_job("q", JOB)
        with pytest.raises(BusyError, match="'q' is full"):
            await storage.put_job("q", second)
        assert await storage.put_job("other", second)
        await storage.finish_job("q", JOB)
        assert await storage.put_job("q", second)


async def test_a_finished_id_is_remembered_for_thirty_days():
    async with opened(None) as storage:
        for queue in "ab":
            await storage.put_job(queue, JOB)
            await storage.finish_job(queue, JOB)
        await sql(storage, "UPDATE finished_jobs SET finished_at = finished_at - 29.9 * 86400")
        assert not await storage.put_job("a", JOB)
        await sql(storage, "UPDATE finished_jobs SET finished_at = finished_at - 0.2 * 86400")
        assert await storage.put_job("a", JOB)
        await storage.finish_job("a", JOB)
        assert await sql(storage, "SELECT queue FROM finished_jobs") == [("a",)]


@pytest.mark.parametrize("group", ["n % 2", "n"])
async def test_a_long_queue_is_not_read_through(group):
    async with opened(None) as storage:
        await sql(
            storage,
            "WITH numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 5000)"
            " INSERT INTO jobs (agent, queue, id, group_id, payload)"
            f" SELECT 'Eliza', 'q', n, {group}, '' FROM numbers",
        )
        async with counting(storage) as work:
            first, second = await storage.claim_jobs("q", limit=2)
            await storage.finish_job("q", first)
            (third,) = await storage.claim_jobs("q", limit=1)
            await storage.put_job("q", Job(id="new", group="1", payload=""))
            await storage.release_jobs("q")
        assert (first.id, second.id, third.id) == ("1", "2", "3")
        assert len(work) < 3


async def test_finding_nothing_to_do_takes_no_write_lock(tmp_path):
    async with opened(tmp_path) as one, opened(tmp_path) as two:
        await one.put_job("q", JOB)
        await one.claim_jobs("q", limit=9)
        await say(one, ["done"])
        await embed(one)
        with outsider(tmp_path) as db:
            db.execute("BEGIN IMMEDIATE")
            assert not await two.claim_jobs("q", limit=9)
            assert not await two.unembedded(model="m", width=70, limit=9)


async def test_the_messages_of_schema_version_1_can_be_searched(tmp_path):
    fixture = Path(__file__).parents[1] / "fixtures" / "schema_v1.sql"
    with outsider(tmp_path) as db:
        db.executescript(fixture.read_text(encoding="utf-8"))
    async with opened(tmp_path) as storage:
        assert await found(storage, "names") == ["My name is Ada."]
        assert await found(storage, "cafe", source="telegram", room="-100") == [
            "café\0menu\nA menu."
        ]


@pytest.mark.parametrize("table", ["rooms", "messages"])
async def test_deleting_a_message_deletes_all_that_was_made_of_it(table):
    async with opened(None) as storage:
        await say(storage, ["walrus"])
        await embed(storage)
        assert await nearest(storage, "walrus") == ["walrus"]
        await sql(storage, f"DELETE FROM {table}")
        for derived in ("memories", "memory_words", "vectors"):
            assert await sql(storage, f"SELECT * FROM {derived}") == []
        await say(storage, ["seal"])
        assert await nearest(storage, "walrus") == await found(storage, "walrus") == []


async def test_small_batches_leave_few_segments_for_a_search_to_read():
    async with opened(None) as storage:
        for number in range(15):
            await say(storage, [f"kettle {number}"])
            found = await storage.search_text("kettle", **HERE, limit=20)
        [(segments,)] = await sql(storage, "SELECT count(DISTINCT segid) FROM memory_words_idx")
    assert len(found) == 15
    assert segments <= 6


async def test_a_backlog_is_indexed_off_the_loop_and_not_read_again():
    threads = set()

    def trace(statement):
        if statement.startswith("INSERT INTO memories"):
            threads.add(threading.current_thread())

    async with opened(None) as storage:
        await say(storage, [f"number {number}" for number in range(1100)])
        await storage._database.read(lambda db: db.set_trace_callback(trace))
        assert await found(storage, "1099") == ["number 1099"]
        assert threads
        assert threading.current_thread() not in threads
        await embed(storage)
        async with counting(storage) as work:
            assert not await storage.unembedded(model="m", width=70, limit=9)
        assert len(work) < 2


async def test_an_old_match_of_frequent_words_is_found(monkeypatch):
    monkeypatch.setattr(ranking, "MATCHES_PER_WORD", 5)
    async with opened(None) as storage:
        await say(storage, ["red boat", *["red car", "blue boat", *["filler"] * 8] * 10])
        assert (await found(storage, "red boat"))[0] == "red boat"
        assert await found(storage, "filler") == []


async def test_a_word_that_is_no_longer_common_comes_back(monkeypatch):
    monkeypatch.setattr(ranking, "MATCHES_PER_WORD", 5)
    monkeypatch.setattr(ranking, "_SKIPS", 1)
    async with opened(None) as storage:
        await say(storage, ["spam is a meat", *["spam"] * 30])
        assert await found(storage, "spam") == []
        await sql(storage, "DELETE FROM messages WHERE text = 'spam'")
        assert [await found(storage, "spam") for _ in range(2)] == [[], ["spam is a meat"]]


async def test_a_huge_text_does_not_win_by_having_every_word():
    async with opened(None) as storage:
        await say(storage, ["red boat", " ".join(["red", "boat", *map(str, range(2000))])])
        assert (await found(storage, "red boat"))[0] == "red boat"


@given(texts=st.lists(st.text(), max_size=4))
def test_any_text_is_a_query(texts):
    async def play():
        async with opened(None) as storage:
            await say(storage, [*texts, "walrus"])
            for text in texts:
                assert "walrus" in [
                    each.text
                    for each in await storage.search_text(f"{text} walrus", **HERE, limit=9)
                ]

    anyio.run(play)


@pytest.mark.parametrize("numpy", [True, False])
async def test_the_vector_index_follows_other_writers(tmp_path, monkeypatch, numpy):
    if numpy:
        pytest.importorskip("numpy", minversion="2")
    else:
        monkeypatch.setattr(_signatures, "_numpy", lambda: None)
    monkeypatch.setattr(_vectors, "_CANDIDATES", 16)
    async with opened(tmp_path) as one, opened(tmp_path) as two:
        await say(one, map(str, range(100)))
        await embed(one)
        assert (await nearest(one, "0"))[0] == "0"
        await say(two, ["new"])
        await embed(two)
        assert (await nearest(one, "new"))[0] == "new"
        await sql(two, "DELETE FROM messages WHERE text = 'new'")
        assert "new" not in await nearest(one, "new")
        await sql(two, "DELETE FROM messages WHERE text NOT IN ('1', '2', '3')")
        assert sorted(await nearest(one, "0")) == ["1", "2", "3"]


async def test_the_vector_index_keeps_to_its_budget(monkeypatch):
    monkeypatch.setattr(_vectors, "BUDGET", 3000)
    async with opened(None) as storage:
        for room in "abcde":
            await say(storage, [room], room)
        await embed(storage)
        for room in "abcde" * 2:
            assert await nearest(storage, "x", room=room) == [room]
        assert len(storage._memories._index._spaces) == 2


def test_importing_the_testing_package_imports_no_tests():
    check = "import sys, eliza_core.testing; sys.exit('pytest' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_every_character_that_sorts_as_a_mark_is_normalised_in_pieces():
    letters = map(chr, range(0x20000))
    marks = [
        each for each in letters if unicodedata.combining(unicodedata.normalize("NFKD", each)[0])
    ]
    assert len(marks) > 800
    assert all(_words._MANY_MARKS.fullmatch(mark * 32) for mark in marks)
