"""A worker, as the supervisor sees it."""

import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count

from attrs import define

from ..._boot.loop_thread import POLL_SECONDS
from ..._contracts.errors import ElizaError
from ..._contracts.messages import Attachment
from ..._isolation.process import Process
from ..invocation import Invocation
from ..stdin import STOP
from .agent import Profile
from .findings import Findings
from .mailbox import Mailbox, Message
from .room import Piece, Show, ShowUnprompted

_ENTRY = "eliza_core._cli.hosting.worker:serve"


class EndedError(Exception):
    """The worker's process has ended by itself. `status` is what a shell would report."""

    def __init__(self, code: int) -> None:
        self.status = code if code >= 0 else 128 - code
        super().__init__(f"its process ended with status {self.status}")


@define
class Subscription:
    """The chat's room. `since` moves on with each message shown, so no later worker repeats it."""

    room: str
    since: float
    show: ShowUnprompted


class WorkerProcess:
    """The methods that wait for an answer raise `EndedError` if none can come."""

    def __init__(self) -> None:
        self._process = Process(_ENTRY, path=sys.path)
        self._mailbox = Mailbox(self._process.wire)
        self._turns = count()
        self._subscription: Subscription | None = None
        self._told_to_stop = threading.Lock()
        self._ended = threading.Lock()
        threading.Thread(target=self._listen, name="eliza-worker", daemon=True).start()

    def load(self, invocation: Invocation, *, listen: bool) -> Findings:
        self._mailbox.send("load", options=invocation.options, listen=listen)
        return Findings(**self._receive()["findings"])

    def start(self) -> Profile:
        self._mailbox.send("start")
        return Profile(**self._receive()["profile"])

    def enter(self, subscription: Subscription) -> None:
        self._subscription = subscription
        self._mailbox.send("enter", room=subscription.room, since=subscription.since)

    def answer(
        self, text: str, files: Sequence[Attachment], *, show: Show, wants_stop: Callable[[], bool]
    ) -> bool:
        """What is left of a turn that was cancelled earlier is passed over."""
        outcomes: list[Message] = []
        try:
            turns = [self._say(text, files)]
            while len(outcomes) < len(turns):
                if (message := self._poll()) and message.get("turn") in turns:
                    if message["kind"] == "piece":
                        show(Piece(*message["piece"]))
                    else:
                        outcomes.append(message)
                if len(outcomes) < len(turns) and wants_stop():
                    turns.append(self._say(STOP))
        except BaseException:
            self._mailbox.send("cancel")
            raise
        for outcome in outcomes:
            if outcome["kind"] == "failed":
                raise ElizaError(outcome["error"])
        return all(outcome["ok"] for outcome in outcomes)

    def check_alive(self) -> None:
        if (code := self._process.wait(0)) is not None:
            raise EndedError(code)

    def stop(self) -> None:
        """Wait until the agent has stopped in good order. Several threads may ask."""
        if self._told_to_stop.acquire(blocking=False):
            self._mailbox.send("stop")
        while self._process.wait(POLL_SECONDS) is None:
            pass
        self.kill()

    def kill(self) -> None:
        if self._ended.acquire(blocking=False):
            self._process.end()
            self._process.wire.end_sending()

    def _say(self, text: str, files: Sequence[Attachment] = ()) -> int:
        turn = next(self._turns)
        self._mailbox.send("say", turn=turn, text=text, files=files)
        return turn

    def _receive(self) -> Message:
        while (message := self._poll()) is None:
            pass
        return message

    def _poll(self) -> Message | None:
        if (message := self._mailbox.poll()) is None:
            self.check_alive()
        return message

    def _listen(self) -> None:
        self._process.wire.await_greeting()
        for message in self._mailbox.read():
            if self._subscription and message["kind"] == "unprompted":
                self._subscription.since = max(self._subscription.since, message["time"])
                with suppress(OSError):  # If the output is closed, the next turn finds out.
                    self._subscription.show([Piece(*piece) for piece in message["pieces"]])
            else:
                self._mailbox.inbox.put(message)
