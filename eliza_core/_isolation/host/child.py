"""An isolated plugin's process, as the agent keeps it: watched, logged, and ended."""

from __future__ import annotations

import codecs
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from io import BufferedReader
from logging import Logger
from queue import Empty, SimpleQueue
from typing import cast

import anyio

from ..._config.settings.cascade import Cascade
from ..._contracts.errors import NotRunningError, ProcessEndedError
from ..._contracts.limits import MAX_ERROR_CHARACTERS, MEGABYTE
from ..._runtime.calls.tasks import thread_safe_scheduler
from ..channel import Channel, call_unless_ended
from ..frames import summary
from ..process import Process, describe_status
from ..wire import GarbageError
from .liveness import Liveness
from .throttle import Throttle

_ENTRY = "eliza_core._isolation.child.main:main"
_VARIABLES = (
    *("PATH", "HOME", "USER", "TMPDIR", "TZ", "LANG", "LC_ALL", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("SYSTEMROOT", "USERPROFILE", "USERNAME", "TEMP", "TMP"),
)
"""All that a child gets of the environment."""
_TICK_SECONDS = 0.05
_IDLE_TICK_SECONDS = 0.5
_EXIT_SECONDS = 2.0
_MAX_UNSENT_BYTES = 1024 * MEGABYTE
_MAX_EARLY_LINES = 200
_REMEDY = "What it was doing has an unknown outcome. It is started again with backoff."


class Child:
    """Four threads serve it: for its frames in and out, for what it prints, and to watch it."""

    def __init__(self, cascade: Cascade, *, python: str | None, memory_mb: int | None) -> None:
        self._process = Process(
            _ENTRY,
            python=python,
            path=() if python else [str(each) for each in sys.path],
            env={name: text for name in _VARIABLES if (text := cascade.variable(name))},
            output=subprocess.PIPE,
        )
        self.pid = self._process.pid
        self.channel = Channel(self._process.wire, write=self._queue)
        self.liveness = Liveness(self.channel)
        self.records = Throttle("of its log records", self._log)
        self._printed = Throttle("lines that it printed", self._log)
        self.ended: Future[ProcessEndedError | None] = Future()
        """Why it died, or None if it was released."""
        self._masker = cascade.secrets.stream()
        self._memory_mb = memory_mb
        self._unsent: SimpleQueue[bytes | None] = SimpleQueue()
        self._queued_bytes = self._sent_bytes = 0
        self._early_lines: deque[str] = deque(maxlen=_MAX_EARLY_LINES)
        self._logger: Logger | None = None
        self._due: SimpleQueue[None] = SimpleQueue()  # Unlike an Event, safe in a finalizer.
        self._is_over = self._is_released = False
        self._killed_for = ""

    def begin(self) -> None:
        """Call this once the channel has its first handlers."""
        self._printing = self._thread(self._read_output)
        for work in (self._read, self._write, self._watch):
            self._thread(work)

    def log_to(self, logger: Logger) -> None:
        """Until this is called, lines are kept, since the plugin's secrets are not yet known."""
        self._logger = logger
        while self._early_lines:
            self._log(self._early_lines.popleft())

    @property
    def early_output(self) -> str:
        return "\n".join(self._early_lines)

    def release(self) -> None:
        """Let it exit as a program would, and kill it if it does not. This does not wait."""
        if not self._is_over:
            self._is_released = True
        self._end()

    def kill(self, why: str) -> None:
        self._killed_for = self._killed_for or why
        self._end()

    async def wait(self) -> ProcessEndedError | None:
        done, call_soon = anyio.Event(), thread_safe_scheduler()
        self.ended.add_done_callback(lambda _: call_unless_ended(call_soon, done.set))
        await done.wait()
        return self.ended.result()

    def _thread(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=work, name=f"eliza-child-{self.pid}", daemon=True)
        thread.start()
        return thread

    def _log(self, line: str) -> None:
        if self._logger:
            self._logger.warning("%s", line)
        else:
            self._early_lines.append(line)

    def _end(self) -> None:
        self._is_over = True
        self._due.put(None)

    # Its pipes

    def _read(self) -> None:
        wire = self._process.wire
        try:
            wire.await_greeting()
            self.channel.read()
        except GarbageError:
            self.kill("wrote garbage on its channel")
        finally:
            wire.end_receiving()
            self._end()

    def _queue(self, frame: bytes) -> None:
        """Writing to a child that does not read must not block the agent."""
        if self._is_over:
            return
        self._queued_bytes += len(frame)
        self._unsent.put(frame)
        if self._queued_bytes - self._sent_bytes > _MAX_UNSENT_BYTES:
            self.kill("stopped reading its channel")

    def _write(self) -> None:
        while frame := self._unsent.get():
            self._process.wire.write(frame)
            self._sent_bytes += len(frame)
        self._process.wire.end_sending()

    def _read_output(self) -> None:
        """It is masked before it is cut into lines, since a secret may have several."""
        decoder, rest = codecs.getincrementaldecoder("utf-8")("replace"), ""
        with cast(BufferedReader, self._process.output) as output:
            while chunk := output.read1():
                *lines, rest = (rest + self._masker.feed(decoder.decode(chunk))).split("\n")
                rest = rest[:MAX_ERROR_CHARACTERS]
                for line in filter(str.strip, lines):
                    if self._logger is None or self._printed.admits():
                        self._log(line[:MAX_ERROR_CHARACTERS].rstrip())
        if rest := (rest + self._masker.flush()).strip():
            self._log(rest)

    # Watching it

    def _watch(self) -> None:
        throttles = (self.records, self._printed)
        while not self._is_over and self._process.wait(0) is None:
            if why := self._memory_fault() or self.liveness.fault():
                self.kill(why)
            for throttle in throttles:
                throttle.tick()
            with suppress(Empty):
                self._due.get(timeout=_TICK_SECONDS if self._memory_mb else _IDLE_TICK_SECONDS)
        self._end()
        failure = self._reap()
        for throttle in throttles:
            throttle.end_period()
        self.ended.set_result(failure)
        self.channel.close(failure or NotRunningError("the plugin's process has been stopped"))

    def _reap(self) -> ProcessEndedError | None:
        if self._is_released:
            self._unsent.put(None)
        status = None if self._killed_for else self._process.wait(_EXIT_SECONDS)
        frames = self._process.end(where=status is None and not self._is_released)
        self._unsent.put(None)
        self._printing.join(_TICK_SECONDS)
        if self._is_released:
            return None
        how = "closed its channel" if status is None else describe_status(status)
        how = f"{self._killed_for}, and was killed" if self._killed_for else how
        return ProcessEndedError(f"its process {how}{summary(frames)}", remedy=_REMEDY)

    def _memory_fault(self) -> str | None:
        if self._memory_mb and self._process.resident_bytes() > self._memory_mb * MEGABYTE:
            return f"used more than its {self._memory_mb} MB of memory"
        return None
