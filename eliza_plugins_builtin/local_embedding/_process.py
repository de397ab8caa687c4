"""The model, in a process of its own.

There its telemetry can be switched off without touching the agent's environment, loading it
holds no lock of the agent's interpreter, and neither a crash nor a long call can affect the exit.
"""

import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from eliza_core import ModelError

from ._source import TOKENIZER, Source

_WORKER = Path(__file__).with_name("_worker.py")
_MAX_CHARACTERS = 8000
_MAX_LINE_BYTES = 1_000_000


class ModelProcess:
    """Answers one call at a time. After an error or a cancellation it is of no more use."""

    name: str
    """It changes with the weights, so that vectors of two models are never compared."""

    def __init__(self, process: Process, source: Source) -> None:
        assert process.stdin is not None
        assert process.stdout is not None
        self._input = process.stdin
        self._output = BufferedByteReceiveStream(process.stdout)
        self._source = source

    async def load(self) -> None:
        self.name = f"{self._source.name}@{(await self._receive())['digest'][:12]}"

    async def embed(self, text: str) -> list[float]:
        with suppress(anyio.BrokenResourceError, OSError):  # Reading tells what happened.
            await self._input.send(f"{json.dumps(text[:_MAX_CHARACTERS])}\n".encode())
        return list((await self._receive())["vector"])

    async def _receive(self) -> Any:
        source = self._source
        try:
            answer = json.loads(await self._output.receive_until(b"\n", _MAX_LINE_BYTES))
        except (anyio.IncompleteRead, anyio.DelimiterNotFound, ValueError):
            raise ModelError(
                f"the process of the embedding model {source.name} ended unexpectedly",
                remedy="It will be started again. Check that the machine has memory to spare.",
            ) from None
        if "error" in answer:
            raise ModelError(
                f"the embedding model in {source.folder} does not run: {answer['error']}",
                remedy="If its files are damaged, delete that folder to download them again."
                if source.repo
                else "Check that it is a sentence model in ONNX form.",
            )
        return answer


@asynccontextmanager
async def running_model(source: Source) -> AsyncIterator[ModelProcess]:
    process = await anyio.open_process(
        [sys.executable, "-P", _WORKER, source.folder / source.weights, source.folder / TOKENIZER],
        stderr=subprocess.DEVNULL,
        env={**os.environ, "ORT_DISABLE_TELEMETRY": "1", "PYTHONPATH": _import_path()},
        start_new_session=True,
    )
    try:
        model = ModelProcess(process, source)
        await model.load()
        yield model
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        with anyio.CancelScope(shield=True):
            await process.aclose()


def _import_path() -> str:
    """Let the worker find the libraries wherever this process would."""
    return os.pathsep.join(filter(None, map(str, sys.path)))
