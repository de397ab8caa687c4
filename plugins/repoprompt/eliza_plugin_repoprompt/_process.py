"""Running a program within limits of time and output."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream, Process
from attrs import frozen

# Enough for the program to start and find its app. Any other variable may hold a secret.
_INHERITED = ("HOME", "LANG", "LC_ALL", "PATH", "SYSTEMROOT", "TEMP", "TMPDIR", "USER")


@frozen(kw_only=True)
class Exit:
    """How a program ended. `code` is None if it ran out of time."""

    code: int | None
    stdout: bytes
    stderr: bytes


async def run_program(
    argv: Sequence[str], *, stdin: bytes, folder: Path, seconds: float, max_bytes: int
) -> Exit:
    """Run `argv` without a shell, and keep the first `max_bytes` of each of its outputs.

    At the deadline or on cancellation, the program is killed before this returns.
    Raises `OSError` if it cannot be started.
    """
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    stdout, stderr, code = bytearray(), bytearray(), None
    async with await anyio.open_process(
        argv, cwd=folder, env=env, start_new_session=True
    ) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        assert process.stderr is not None
        try:
            with anyio.move_on_after(seconds):
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(_feed, process.stdin, stdin)
                    tasks.start_soon(_collect, process.stdout, stdout, max_bytes)
                    tasks.start_soon(_collect, process.stderr, stderr, max_bytes)
                code = await process.wait()
        finally:
            if code is None:
                _kill(process)
    return Exit(code=code, stdout=bytes(stdout), stderr=bytes(stderr))


async def _feed(stream: ByteSendStream, data: bytes) -> None:
    # A program that fails early reads nothing, and its own message says more than ours would.
    with suppress(anyio.BrokenResourceError, ConnectionError):
        await stream.send(data)
        await stream.aclose()


async def _collect(stream: ByteReceiveStream, kept: bytearray, limit: int) -> None:
    # The excess is read too, or the program would block on a full pipe.
    async for chunk in stream:
        kept += chunk[: limit - len(kept)]


def _kill(process: Process) -> None:
    # macOS answers with a permission error for a group that has just ended.
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
