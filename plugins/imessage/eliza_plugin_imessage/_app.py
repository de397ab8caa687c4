"""Having the Messages app send. The scripts are constants, and all else is an argument."""

import re
import shutil
import time
from pathlib import Path
from typing import Literal

import anyio

from eliza_core import ElizaError, PermanentError
from eliza_core.connectors import RetryLaterError, UndeliverableError

_ACCOUNT = "(1st account whose service type = iMessage)"
_CHECK = f'tell application "Messages" to get id of {_ACCOUNT}'
_SEND = f"""
on run {{targetKind, targetId, payloadKind, payload}}
    if payloadKind is "file" then set payload to (POSIX file payload) as alias
    tell application "Messages"
        if targetKind is "group" then
            send payload to chat id targetId
        else
            send payload to participant targetId of {_ACCOUNT}
        end if
    end tell
end run
"""
_NOT_ALLOWED = "-1743"
_NOT_RUNNING = ("-600", "-609")
_SEND_SECONDS = 15
_STAGED_SECONDS = 24 * 3600
_MAX_NAME_BYTES = 200

Target = tuple[Literal["group", "person"], str]


class App:
    def __init__(self, osascript: Path) -> None:
        self._osascript = osascript

    async def check(self) -> None:
        """Have macOS ask for permission to control Messages, before a reply depends on it."""
        try:
            await self._run(_CHECK)
        except UndeliverableError as error:
            remedy = "Open Messages as this user, and sign in to iMessage."
            raise RetryLaterError(error.problem, remedy=remedy) from error

    async def send(self, target: Target, kind: Literal["text", "file"], payload: str) -> None:
        with anyio.move_on_after(_SEND_SECONDS):
            await self._run(_SEND, *target, kind, payload)
            return
        # Messages may still act on the request, so another try could send it twice.
        raise UndeliverableError(
            "Messages did not answer in time", remedy="Look for an open dialog on the Mac."
        )

    async def _run(self, script: str, *arguments: str) -> None:
        # Options end at "-", so an argument that looks like one is safe.
        command = [str(self._osascript), "-", *map(_as_argument, arguments)]
        done = await anyio.run_process(
            command, input=script.encode(), env={"LANG": "en_US.UTF-8"}, check=False
        )
        if done.returncode:
            raise _refusal(done.stderr.decode(errors="replace").strip())


def _as_argument(text: str) -> str:
    """Return `text` without what no program's argument can hold."""
    return re.sub(r"[\0\ud800-\udfff]", "\ufffd", text)


def _refusal(said: str) -> ElizaError:
    problem = f"osascript failed: {said}"
    code = said.rpartition("(")[2].removesuffix(")")
    if code == _NOT_ALLOWED:
        return PermanentError(
            problem,
            remedy="Let the program that starts the agent control Messages, under System "
            "Settings, Privacy & Security, Automation.",
        )
    return RetryLaterError(problem) if code in _NOT_RUNNING else UndeliverableError(problem)


def stage(folder: Path, name: str, data: bytes) -> Path:
    """Write a file into its own `folder`, and remove those beside it that are a day old.

    Messages reads a file some time after it has said that it is sent.
    """
    folder.mkdir(parents=True, exist_ok=True)
    tail = _as_argument(name).encode()[-_MAX_NAME_BYTES:].decode(errors="ignore")
    path = folder / (re.sub(r"[/:]", "_", tail).lstrip(".") or "file")
    path.write_bytes(data)
    for other in folder.parent.iterdir():
        if other.stat().st_mtime < time.time() - _STAGED_SECONDS:
            shutil.rmtree(other, ignore_errors=True)
    return path
