"""The storage contract: locks."""

from contextlib import AsyncExitStack, suppress

import anyio
import pytest

from .._contracts.errors import LockedError, StorageError
from .._contracts.storage import Storage
from ._storage_fixtures import AGENT, AWKWARD, Fixtures, Opener

_DEADLINE = 30


async def is_free(storage: Storage, name: str) -> bool:
    try:
        async with storage.lock(name, wait=False):
            return True
    except LockedError:
        return False


class LockContract(Fixtures):
    async def test_a_lock_holds_against_its_agent_alone(
        self, storage: Storage, open_storage: Opener
    ) -> None:
        other, stranger = await open_storage(AGENT), await open_storage("bo")
        async with storage.lock("a"):
            assert not await is_free(storage, "a")
            assert not await is_free(other, "a")
            assert await is_free(other, "b")
            assert await is_free(stranger, "a")
            assert not await is_free(other, "a")
        assert await is_free(other, "a")

    async def test_those_who_wait_take_turns(self, storage: Storage, open_storage: Opener) -> None:
        async def count(through: Storage) -> None:
            async with through.lock("counter"):
                before = await through.get_value("test", "count")
                await anyio.sleep(0.002)
                await through.set_value("test", "count", str(int(before or 0) + 1))

        other = await open_storage(AGENT)
        with anyio.fail_after(_DEADLINE):
            async with anyio.create_task_group() as tasks:
                for each in (storage, other) * 5:
                    tasks.start_soon(count, each)
        assert await storage.get_value("test", "count") == "10"

    async def test_an_error_or_a_cancellation_leaves_the_lock_free(
        self, storage: Storage, open_storage: Opener
    ) -> None:
        other = await open_storage(AGENT)
        with pytest.raises(KeyError):
            async with storage.lock("a"):
                raise KeyError
        with anyio.fail_after(_DEADLINE), anyio.CancelScope() as holding:
            async with other.lock("a"):
                for each in (storage, other):
                    with anyio.move_on_after(0.02):
                        async with each.lock("a"):
                            pytest.fail("The lock was given out twice.")
                holding.cancel()
                await anyio.sleep_forever()
        assert await is_free(storage, "a")
        assert await is_free(other, "a")

    async def test_closing_frees_a_lock(self, storage: Storage, open_storage: Opener) -> None:
        other = await open_storage(AGENT)
        held, closed = anyio.Event(), anyio.Event()

        async def hold() -> None:
            # Whether a holder is told of a close that its own side asked for is left open.
            with suppress(StorageError):
                async with storage.lock("a"):
                    held.set()
                    await closed.wait()

        with anyio.fail_after(_DEADLINE):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(hold)
                await held.wait()
                await storage.close()
                async with other.lock("a"):
                    closed.set()

    async def test_many_who_wait_hold_up_no_other_work(
        self, storage: Storage, open_storage: Opener
    ) -> None:
        async def turn(name: str) -> None:
            async with storage.lock(name):
                await storage.set_value("test", name, "done")

        other, names = await open_storage(AGENT), [f"room {number}" for number in range(50)]
        with anyio.fail_after(_DEADLINE):
            async with anyio.create_task_group() as tasks, AsyncExitStack() as held:
                for name in names:
                    await held.enter_async_context(other.lock(name))
                for name in names:
                    tasks.start_soon(turn, name)
                await anyio.sleep(0.02)
                await turn("free")
                assert not any([await storage.get_value("test", name) for name in names])
        assert all([await other.get_value("test", name) for name in names])

    async def test_many_locks_of_any_name_can_be_held_while_working(self, storage: Storage) -> None:
        with anyio.fail_after(_DEADLINE):
            async with AsyncExitStack() as held:
                for name in (*AWKWARD, *(f"room {number}" for number in range(100))):
                    await held.enter_async_context(storage.lock(name, wait=False))
                await storage.check()
                assert not any([await is_free(storage, name) for name in AWKWARD])
