"""Following edits: check each one in a new worker, and let that replace the old one."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NoReturn

import click

from ..._boot.loop_thread import POLL_SECONDS
from ..._config.file.locations import absolute_path, find_config
from ..._contracts.errors import ElizaError
from ..._contracts.messages import Attachment
from ..invocation import Invocation
from ..signals import interruptible
from ..terminal import notice
from .agent import Agent, Aside, Profile
from .findings import Findings
from .process import EndedError, Subscription, WorkerProcess
from .room import END_OF_TURN, Show, ShowUnprompted
from .watching import Watcher, discard_bytecode


@contextmanager
def supervised(
    invocation: Invocation, *, listen: bool, aside: Aside = nullcontext
) -> Iterator[Agent]:
    """Like `in_process`, but the agent follows edits. News of them is printed within `aside`."""
    supervisor = _Supervisor(invocation, listen=listen, aside=aside)
    with interruptible():
        try:
            supervisor.open()
            yield supervisor
        except EndedError as ended:
            notice(f"error: the agent is gone: {ended}. `eliza doctor` may say why.")
            raise click.exceptions.Exit(ended.status or 1) from None
        finally:
            supervisor.close()


class _Supervisor:
    """The main thread takes the turns, and a second one reloads between them."""

    profile: Profile

    def __init__(self, invocation: Invocation, *, listen: bool, aside: Aside) -> None:
        self._invocation = invocation
        self._listen = listen
        self._aside = aside
        self._watcher = Watcher(self._named_files)
        self._findings = Findings()
        self._current: WorkerProcess | None = None
        self._candidate: WorkerProcess | None = None
        self._subscription: Subscription | None = None
        self._closed = threading.Event()
        self._spawning = threading.Lock()
        self._turn_lock = threading.Condition()
        self._in_turn = False
        self._restarting = False

    def open(self) -> None:
        worker, findings = self._load()
        if findings.error:
            raise ElizaError(findings.error)
        # A config that is created in ~/.eliza would otherwise take the agent from its history.
        self._invocation.former_state_dir = findings.state_dir
        self._start(worker, findings)
        threading.Thread(target=self._follow_edits, name="eliza-reload", daemon=True).start()

    def close(self) -> None:
        """Stop the agent in good order. A signal cuts that short."""
        with self._spawning:
            self._closed.set()
            workers = [worker for worker in (self._candidate, self._current) if worker]
        try:
            for worker in workers:
                worker.stop()
        finally:
            for worker in workers:
                worker.kill()

    def enter(self, room: str, *, since: float, show: ShowUnprompted) -> None:
        with self._turn():
            self._subscription = Subscription(room, since, show)
            if self._current:
                self._current.enter(self._subscription)

    def answer(
        self, text: str, files: Sequence[Attachment], *, show: Show, wants_stop: Callable[[], bool]
    ) -> bool:
        with self._turn():
            if self._current is None:
                raise ElizaError("the agent is not running", remedy="Undo or correct the edit.")
            try:
                return self._current.answer(text, files, show=show, wants_stop=wants_stop)
            finally:
                show(END_OF_TURN)  # Now, before a reload can print its notice into the last line.

    def wait(self) -> NoReturn:
        while True:
            time.sleep(POLL_SECONDS)
            with self._turn():
                if self._current:
                    self._current.check_alive()

    def _named_files(self) -> Iterator[Path]:
        config, character = self._invocation.config, self._invocation.character
        paths = (config or find_config(os.environ, user_folders=True), character)
        return (absolute_path(path) for path in paths if path)

    def _follow_edits(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            if edited := self._watcher.edits():
                self._reload(edited)

    def _reload(self, edited: set[Path]) -> None:
        discard_bytecode(edited)
        first, *others = sorted(edited)
        what = f"{first} and {len(others)} more" if others else str(first)
        try:
            worker, findings = self._load()
            objections = findings.objections(self._findings, edited)
        except (EndedError, OSError) as error:
            objections = [f"{what}: the agent cannot be loaded: {error}"]
        if objections:
            if self._candidate:
                self._candidate.stop()
            with self._aside():
                self._say(*(f"error: {each}" for each in objections))
                self._say("Not reloaded. The next edit is tried again.")
            return
        with self._between_turns(), self._aside():
            self._say(f"Reloading after an edit to {what}.")
            self._replace(worker, findings)

    def _replace(self, worker: WorkerProcess, findings: Findings) -> None:
        if self._current:
            self._current.stop()
        if self._closed.is_set():
            return
        try:
            self._start(worker, findings)
        except EndedError as error:
            worker.stop()
            self._current = None
            self._say(f"error: the agent did not start: {error}. The next edit is tried again.")
        else:
            self._say(*self.profile.notices, "Reloaded.")

    def _load(self) -> tuple[WorkerProcess, Findings]:
        began = time.time_ns()
        with self._spawning:
            if self._closed.is_set():
                raise EndedError(0)
            worker = self._candidate = WorkerProcess()
        findings = worker.load(self._invocation, listen=self._listen)
        # Even if it is refused: the cure may be an edit to a file that only it names.
        self._watcher.add(findings.watched(), read_at=began)
        return worker, findings

    def _start(self, worker: WorkerProcess, findings: Findings) -> None:
        self.profile = worker.start()
        if self._subscription:
            worker.enter(self._subscription)
        self._findings = findings
        self._watcher.keep_only(findings.watched())
        with self._spawning:
            self._current, self._candidate = worker, None

    def _say(self, *lines: str) -> None:
        if not self._closed.is_set():
            for line in lines:
                notice(line)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """A restart that is due goes first, or a busy pipe would put it off for ever."""
        try:
            with self._turn_lock:
                while self._restarting:
                    self._turn_lock.wait(POLL_SECONDS)
                self._in_turn = True
            yield
        finally:
            with self._turn_lock:
                self._in_turn = False
                self._turn_lock.notify()

    @contextmanager
    def _between_turns(self) -> Iterator[None]:
        with self._turn_lock:
            self._restarting = True
            self._turn_lock.wait_for(lambda: not self._in_turn)
        try:
            yield
        finally:
            with self._turn_lock:
                self._restarting = False
                self._turn_lock.notify()
