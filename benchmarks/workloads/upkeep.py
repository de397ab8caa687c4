"""How long the upkeep of a large SQLite database takes: `upkeep.py MESSAGES`."""

import json
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from conversation import TURNS as MESSAGES, check, sentences

from eliza_core import Message, Storage, create_runtime

ROOMS = 100
SENTENCES = 3
"""About 200 characters."""

seconds: dict[str, float] = {}


@asynccontextmanager
async def timed(work: str) -> AsyncIterator[None]:
    began = time.perf_counter()
    yield
    seconds[work] = round(time.perf_counter() - began, 2)


@asynccontextmanager
async def opened(folder: Path) -> AsyncIterator[Storage]:
    config = {"plugins": {"deny": ["eliza"]}}
    async with create_runtime(env={}, state_dir=folder, config=config) as runtime:
        assert runtime.storage is not None
        yield runtime.storage


async def main(folder: Path) -> None:
    texts, database = sentences(MESSAGES * SENTENCES), folder / "eliza.db"
    async with opened(folder) as storage:
        for number in range(MESSAGES):
            text = " ".join(texts[number::MESSAGES])
            await storage.add_message(Message(text=text, room=str(number % ROOMS)))
        await storage.search_text("kettle", source="local", room="0", limit=1)
    size = database.stat().st_size
    async with timed("start"), opened(folder):
        pass
    database.with_suffix(".db.suspect").touch()
    async with timed("full check"), opened(folder):
        pass
    async with opened(folder) as storage:
        async with timed("backup"):
            await storage.backup(folder / "backup.db")
        async with timed("export"):
            records = [record async for record in storage.export_records()]
        async with timed("forgetting a room"):
            check(await storage.forget(source="local", room="0") > 0, "nothing was forgotten")
    async with opened(folder / "other") as storage, timed("import"):
        await storage.import_records(records)
    with database.open("r+b") as file:
        file.seek(size // 2 // 4096 * 4096)
        file.write(b"\xff" * 4096)
    database.with_suffix(".db.suspect").touch()
    async with timed("recovery"), opened(folder):
        pass
    print(json.dumps({"MiB": size // 2**20, **seconds}))


with tempfile.TemporaryDirectory() as scratch:
    anyio.run(main, Path(scratch))
    check(any(Path(scratch).glob("*.corrupt-*")), "the damage went unnoticed")
