"""The storage contract: queues."""

import anyio
import anyio.lowlevel
from attrs import evolve

from .._contracts.storage import Job, Storage
from ._storage_fixtures import AGENT, AWKWARD, Fixtures, Opener


def job(name: str) -> Job:
    """Return a job whose group is the first letter of its id."""
    return Job(id=name, group=name[0], payload=f"do {name}")


async def put(storage: Storage, *names: str) -> None:
    for name in names:
        assert await storage.put_job("q", job(name))


async def claim(storage: Storage, limit: int = 99) -> list[str]:
    return [each.id for each in await storage.claim_jobs("q", limit=limit)]


class JobContract(Fixtures):
    async def test_a_job_is_put_once(self, storage: Storage, open_storage: Opener) -> None:
        other, again = await open_storage(AGENT), evolve(job("a1"), group="b", payload="other")
        await put(storage, "a1")
        assert not await other.put_job("q", again)
        assert list(await storage.claim_jobs("q", limit=9)) == [job("a1")]
        assert not await other.put_job("q", again)
        await storage.finish_job("q", job("a1"))
        await storage.finish_job("q", job("a1"))
        assert not await other.put_job("q", again)
        await storage.release_jobs("q")
        assert await claim(other) == []

    async def test_a_group_goes_one_by_one_and_the_oldest_first(
        self, storage: Storage, open_storage: Opener
    ) -> None:
        other = await open_storage(AGENT)
        await put(storage, "c1", "c2", "b1", "a1", "c3")
        assert await claim(storage, limit=0) == []
        assert await claim(storage, limit=2) == ["c1", "b1"]
        assert await claim(other) == ["a1"]
        assert await claim(storage) == []
        await put(other, "d1", "b2")
        await storage.finish_job("q", job("c1"))
        assert await claim(other) == ["c2", "d1"]

    async def test_releasing_or_closing_gives_back_ones_own_claims_and_is_no_crash(
        self, storage: Storage, open_storage: Opener
    ) -> None:
        other = await open_storage(AGENT)
        await put(storage, "a1", "b1", "a2")
        await storage.put_job("elsewhere", job("c1"))
        assert await storage.claim_jobs("elsewhere", limit=9)
        assert await claim(storage, limit=1) == ["a1"]
        assert await claim(other) == ["b1"]
        await storage.release_jobs("q")
        assert not await other.claim_jobs("elsewhere", limit=9)
        assert list(await storage.claim_jobs("q", limit=9)) == [job("a1")]
        await storage.close()
        assert list(await other.claim_jobs("q", limit=9)) == [job("a1")]
        assert list(await other.claim_jobs("elsewhere", limit=9)) == [job("c1")]

    async def test_rivals_do_each_job_once_and_in_order(
        self, storage: Storage, open_storage: Opener
    ) -> None:
        names = [f"{group}{number}" for number in range(6) for group in "abcde"]
        done: list[str] = []

        async def work(through: Storage) -> None:
            while len(done) < len(names):
                claimed = await through.claim_jobs("q", limit=2)
                await anyio.sleep(0.001)
                for each in claimed:
                    done.append(each.id)
                    await through.finish_job("q", each)

        await put(storage, *names)
        other = await open_storage(AGENT)
        with anyio.fail_after(30):
            async with anyio.create_task_group() as tasks:
                for each in (storage, other) * 2:
                    tasks.start_soon(work, each)
        assert sorted(done, key=lambda name: name[0]) == sorted(names)

    async def test_puts_that_overlap_keep_the_order_of_their_calls(self, storage: Storage) -> None:
        names: list[str] = []

        async def put_next() -> None:
            names.append(f"a{len(names)}")
            await put(storage, names[-1])

        async with anyio.create_task_group() as tasks:
            for _ in range(30):
                tasks.start_soon(put_next)
        for name in names:
            assert await claim(storage) == [name]
            await storage.finish_job("q", job(name))

    async def test_a_group_has_one_claim_while_others_add_to_it(
        self, storage: Storage, open_storage: Opener
    ) -> None:
        async def feed(through: Storage, mark: str) -> None:
            await put(through, *(f"a{mark}{number}" for number in range(10)))

        feeders = {mark: await open_storage(AGENT) for mark in "xyz"}
        with anyio.fail_after(30):
            async with anyio.create_task_group() as tasks:
                for mark, feeder in feeders.items():
                    tasks.start_soon(feed, feeder, mark)
                for _ in range(30):
                    while not (claimed := await claim(storage)):
                        await anyio.lowlevel.checkpoint()
                    assert len(claimed + await claim(feeders["x"])) == 1
                    await storage.finish_job("q", job(claimed[0]))

    async def test_the_jobs_of_agents_and_queues_are_apart(
        self, storage: Storage, open_storage: Opener
    ) -> None:
        stranger = await open_storage("bo")
        await put(storage, "a1")
        for each, queue in ((stranger, "q"), (storage, "elsewhere")):
            assert not await each.claim_jobs(queue, limit=9)
            assert await each.put_job(queue, job("a1"))
            assert list(await each.claim_jobs(queue, limit=9)) == [job("a1")]
            await each.finish_job(queue, job("a1"))
        assert await claim(storage) == ["a1"]

    async def test_any_text_fits_a_queue_and_any_field_of_a_job(self, storage: Storage) -> None:
        jobs = [Job(id=text, group=text, payload=text) for text in AWKWARD]
        for each in jobs:
            assert await storage.put_job("q", each)
            assert await storage.put_job(each.id, each)
        assert list(await storage.claim_jobs("q", limit=99)) == jobs
        for each in jobs:
            assert list(await storage.claim_jobs(each.id, limit=99)) == [each]
            await storage.finish_job(each.id, each)
            assert not await storage.put_job(each.id, each)
