"""Turns a second, through the HTTP API on loopback, with a model that answers at once.

    python benchmarks/throughput.py

It prints the table in docs/benchmarks.md, and takes about a minute. It needs the development
environment, and PostgreSQL's programs: those that `.ci/real postgres` has installed, or the ones
that --programs names. It starts a cluster of its own, with fsync on, and removes it afterwards.
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from tests.support.postgres import fresh_database, private_cluster  # noqa: E402
from tests.support.site import Site  # noqa: E402

MODEL = """
from eliza_core import ModelType, Plugin

async def answer(runtime, request):
    return "Noted."

plugin = Plugin(name="instant", description="A model.", models={ModelType.TEXT_LARGE: answer})
"""
WARM_UP_SECONDS = 3


@contextmanager
def agents(count: int, env: dict[str, str]) -> Iterator[list[int]]:
    """Run `eliza start` that many times, in a cleared environment, and yield the ports."""
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        site = Site(Path(home, "site"))
        site.install("eliza-plugin-instant", source=MODEL)
        env = env | {"HOME": home, "PYTHONPATH": str(site.folder)}
        env |= {"ELIZA_PORT": "0", "HF_HUB_OFFLINE": "1"}
        command = [sys.executable, "-m", "eliza_core", "start", "--plugin", "instant"]
        ports = []
        for number in range(count):
            log = Path(home, f"{number}.log")
            output = stack.enter_context(log.open("w"))
            process = subprocess.Popen(command, env=env, cwd=home, stdout=output, stderr=output)
            stack.enter_context(process)
            stack.callback(process.kill)
            deadline = time.monotonic() + 60
            while not (found := re.search(r"http://127.0.0.1:(\d+)\n", log.read_text())):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"The agent did not start:\n{log.read_text()}")
                time.sleep(0.05)
            ports.append(int(found[1]))
        yield ports


async def converse(port: int, room: int, begin: float, end: float) -> list[float]:
    """Chat until `end`, and return the length of each turn that ended after `begin`."""
    # Bare HTTP, since a client library would take a good part of the processor.
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    lengths, number = [], 0
    while (sent := time.monotonic()) < end:
        number += 1
        text = f"This is message {number}, about the weather and the garden."
        body = json.dumps({"room": f"room{room}", "text": text})
        head = f"POST /api/chat HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        writer.write(f"{head}\r\n\r\n{body}".encode())
        headers = (await reader.readuntil(b"\r\n\r\n")).lower()
        length = headers.partition(b"content-length:")[2].split()[0]
        answer = json.loads(await reader.readexactly(int(length)))
        if answer.get("text") != "Noted.":
            raise RuntimeError(f"a turn failed: {answer}")
        if begin <= (now := time.monotonic()) < end:
            lengths.append(now - sent)
    writer.close()
    return lengths


async def measure(ports: list[int], *, rooms: int, seconds: float) -> str:
    begin = time.monotonic() + WARM_UP_SECONDS
    talks = (converse(ports[n % len(ports)], n, begin, begin + seconds) for n in range(rooms))
    async with asyncio.timeout(seconds + 60):
        lengths = [length for talk in await asyncio.gather(*talks) for length in talk]
    cuts = statistics.quantiles(lengths, n=100)
    return f"{len(lengths) / seconds:.0f} | {cuts[49] * 1000:.0f} ms | {cuts[98] * 1000:.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure turns a second.")
    parser.add_argument("--seconds", type=float, default=10, help="for each row")
    parser.add_argument("--rooms", type=int, default=50, help="each has one client")
    parser.add_argument(
        "--programs", type=Path, default=ROOT / ".cache/services/postgres/conda/bin"
    )
    options = parser.parse_args()
    if not (options.programs / "initdb").exists():
        parser.error(f"{options.programs} has no initdb. Run `.ci/real postgres` first.")

    def row(name: str, processes: int, env: dict[str, str]) -> None:
        with agents(processes, env) as ports:
            figures = asyncio.run(measure(ports, rooms=options.rooms, seconds=options.seconds))
        print(f"| {name} | {processes} | {figures} |", flush=True)

    print(f"{os.cpu_count()} cores, with a load of {os.getloadavg()[0]:.2f} before the run\n")
    print("| Storage | Processes | Turns a second | Median | 99th percentile |")
    print("|---|---|---|---|---|")
    row("SQLite", 1, {})
    with private_cluster(options.programs, fsync="on") as cluster:
        for processes in (1, 2):
            with fresh_database(cluster.url) as url:
                row("PostgreSQL", processes, {"POSTGRES_URL": url})


if __name__ == "__main__":
    main()
