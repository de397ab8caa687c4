"""A server's process. The SDK's own transport hides it, and lets its children outlive it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

import anyio
import anyio.lowlevel
from anyio.abc import ByteReceiveStream, ByteSendStream, Process
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from eliza_core import ElizaError

MAX_MESSAGE_BYTES = 64_000_000
TOO_LARGE = "the server sent a message of over 64 MB"
_STDERR_BYTES = 64_000
_GRACE_SECONDS = 2.0
_WATCHDOG = 'read line; kill -s TERM -- "-$0" && sleep 2 && kill -s KILL -- "-$0"'
_CLOSED = (anyio.ClosedResourceError, anyio.BrokenResourceError, OSError)

_Streams = tuple[MemoryObjectReceiveStream[SessionMessage], MemoryObjectSendStream[SessionMessage]]


class Program:
    """`stderr` is the end of what it wrote there, and `status` its exit status if it gave up."""

    def __init__(self, command: Sequence[str], *, env: Mapping[str, str], cwd: str) -> None:
        self.stderr = b""
        self.status: int | None = None
        self._command = command
        self._env = env
        self._cwd = cwd

    @asynccontextmanager
    async def run(self) -> AsyncIterator[_Streams]:
        """Start it as a transport. On leaving, it is gone with all of its process group."""
        process = await anyio.open_process(
            self._located(), env=self._env, cwd=self._cwd, start_new_session=True
        )
        assert process.stdin
        assert process.stdout
        assert process.stderr
        to_client, incoming = anyio.create_memory_object_stream[SessionMessage]()
        outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()
        with to_client, incoming, outgoing, from_client:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_read, process.stdout, to_client)
                tasks.start_soon(_write, from_client, process.stdin)
                tasks.start_soon(_close_at_exit, process, to_client)
                tasks.start_soon(self._keep_stderr, process.stderr)
                watchdog = None
                try:
                    watchdog = await _start_watchdog(process)
                    yield incoming, outgoing
                finally:
                    with anyio.CancelScope(shield=True):
                        await self._end(process)
                        if watchdog:
                            _signal(watchdog, kill=True)
                            await watchdog.aclose()
                    tasks.cancel_scope.cancel()

    def _located(self) -> list[str]:
        name, *args = self._command
        path = os.path.expanduser(name)
        if os.path.dirname(path):
            path = os.path.join(self._cwd, path)
        if not (found := shutil.which(path, path=self._env.get("PATH"))):
            raise ElizaError(
                f"the command {name} was not found", remedy="Install it, or give its full path."
            )
        return [found, *args]

    async def _keep_stderr(self, stderr: ByteReceiveStream) -> None:
        # Shielded, since its last output explains a crash. `_end` closes the pipe.
        with anyio.CancelScope(shield=True), suppress(*_CLOSED):
            async for chunk in stderr:
                self.stderr = (self.stderr + chunk)[-_STDERR_BYTES:]

    async def _end(self, process: Process) -> None:
        assert process.stdin
        with anyio.move_on_after(_GRACE_SECONDS), suppress(*_CLOSED):
            await process.stdin.aclose()
            await _exit_of(process)
        self.status = process.returncode
        _signal(process, kill=False)
        with anyio.move_on_after(_GRACE_SECONDS):
            await _exit_of(process)
        _signal(process, kill=True)
        with anyio.move_on_after(_GRACE_SECONDS):
            await process.aclose()


async def _start_watchdog(process: Process) -> Process | None:
    """Start a shell that ends the group when its stdin closes, as it does if we are killed."""
    if sys.platform == "win32":
        return None
    return await anyio.open_process(
        ["/bin/sh", "-c", _WATCHDOG, str(process.pid)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath},
        start_new_session=True,
    )


def _signal(process: Process, *, kill: bool) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL if kill else signal.SIGTERM)


async def _exit_of(process: Process, *, interval: float = 0.01) -> None:
    """On asyncio, `wait` would also wait for any child that has inherited a pipe."""
    while process.returncode is None:  # noqa: ASYNC110
        await anyio.sleep(interval)


async def _close_at_exit(process: Process, stream: MemoryObjectSendStream[SessionMessage]) -> None:
    await _exit_of(process, interval=1)
    await anyio.sleep(0.1)  # Its last answer may still be in the pipe.
    stream.close()


async def _read(stdout: ByteReceiveStream, client: MemoryObjectSendStream[SessionMessage]) -> None:
    lines = BufferedByteReceiveStream(stdout)
    with client, suppress(anyio.IncompleteRead, *_CLOSED):
        while True:
            try:
                line = await lines.receive_until(b"\n", MAX_MESSAGE_BYTES)
            except anyio.DelimiterNotFound:
                raise ElizaError(TOO_LARGE) from None
            await anyio.lowlevel.checkpoint()  # Reading a buffered line never yields.
            with suppress(ValueError, RecursionError):  # Many servers print a banner.
                await client.send(_message_in(line))


def _message_in(line: bytes) -> SessionMessage:
    """The SDK refuses a lone surrogate, which JavaScript writes when it cuts through an emoji."""
    text = json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False)
    encoded = text.encode(errors="replace")
    return SessionMessage(jsonrpc_message_adapter.validate_json(encoded, by_name=False))


async def _write(client: MemoryObjectReceiveStream[SessionMessage], stdin: ByteSendStream) -> None:
    with client, suppress(*_CLOSED):
        async for each in client:
            line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
            await stdin.send(f"{line}\n".encode())
