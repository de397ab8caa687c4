"""`eliza db`."""

from __future__ import annotations

import io
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO

import click

from ..._contracts.errors import StorageError
from ..agent_commands import agent_options
from ..invocation import Invocation, pass_invocation
from ..terminal import notice, write

if TYPE_CHECKING:
    from ..._boot.loop_thread import LoopThread
    from ..._contracts.storage import Storage

_NEW_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


@click.group()
def db() -> None:
    """Back up, export, import or forget what the agent has stored.

    These commands work while the agent is running, and never overwrite a file.
    """


@db.command()
@click.argument("file", required=False, type=_NEW_FILE)
@agent_options
@pass_invocation
def backup(invocation: Invocation, file: Path | None) -> None:
    """Copy the database to FILE, or to a dated file in this folder."""
    target = file or Path(time.strftime("eliza-backup-%Y%m%d-%H%M%S.db", time.gmtime()))
    with _opened(invocation) as (storage, loop):
        loop.run(storage.backup(target))
    if not target.exists():
        raise StorageError(
            f"The storage reported a backup, but did not write {target}",
            remedy="Use `eliza db export`, and tell the author of the storage's plugin.",
        )
    write(invocation.results, f"{target}\n")


@db.command()
@click.argument("file", required=False, type=_NEW_FILE)
@agent_options
@pass_invocation
def export(invocation: Invocation, file: Path | None) -> None:
    """Write the agent's data as JSON Lines, to FILE or standard output."""
    with _opened(invocation) as (storage, loop):
        if hint := loop.run(_check_agent(storage, needs_messages=False)):
            notice(hint)
        if file is None or str(file) == "-":
            loop.run(_write_records(storage, invocation.results))
        else:
            with _created(file) as stream:
                loop.run(_write_records(storage, stream))


@db.command("import")
@click.argument("file", type=click.File("rb"))
@agent_options
@pass_invocation
def import_(invocation: Invocation, file: BinaryIO) -> None:
    """Add what `eliza db export` wrote to FILE: all of it, or none."""
    with _seekable(file) as whole, _opened(invocation) as (storage, loop):
        count = loop.run(storage.import_records(_read_records(whole)))
    write(invocation.results, f"Imported {_counted(count, 'new record')}.\n")


@db.command()
@click.option("--room", metavar="ID", help="Forget this room.")
@click.option("--user", metavar="ID", help="Forget this user's messages and the answers to them.")
@click.option(
    "--source",
    default="local",
    show_default=True,
    metavar="NAME",
    help="Where the room or user is, such as telegram.",
)
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@agent_options
@pass_invocation
def forget(
    invocation: Invocation, room: str | None, user: str | None, source: str, yes: bool
) -> None:
    """Erase a room, a user's messages, or that user's in that room."""
    if room is None and user is None:
        raise click.UsageError("Say what to forget: --room, --user or both.")
    whose = "" if user is None else f" of user {user!r}"
    where = "" if room is None else f" in room {room!r}"
    which = f"{whose}{where} from source {source!r}"
    question = f"Erase all messages{which} for good?"
    if not yes and sys.stdin.isatty() and not click.confirm(question, err=True):
        notice("Nothing was erased.")
        raise click.exceptions.Exit(1)
    with _opened(invocation) as (storage, loop):
        count = loop.run(storage.forget(source=source, room=room, user=user))
        hint = None if count else loop.run(_check_agent(storage, needs_messages=True))
    if count:
        write(invocation.results, f"Erased {_counted(count, 'message')}{which}.\n")
    else:
        notice(
            f"There are no messages{which}. If they came through a connector, name it with "
            "--source. `eliza db export` shows each message's source, room and user."
        )
    if hint:
        notice(hint)


@contextmanager
def _opened(invocation: Invocation) -> Iterator[tuple[Storage, LoopThread]]:
    """Open the storage that the agent would use, and import no plugin that it does not need."""
    from ..._boot.creation import build_runtime, load_plugins
    from ..._boot.inputs import loader_for
    from ..._secrets.logs import masking_logs
    from ..hosting.agent import running
    from ..signals import interruptible
    from .storage_plugins import storage_plugins

    with interruptible():
        inputs = invocation.configure()
        loader = loader_for(inputs, extra=invocation.plugins)
        with masking_logs(inputs.cascade.secrets):
            ids, warnings = storage_plugins(invocation, loader)
        for warning in warnings:
            notice(invocation.mask(f"warning: {warning}"))
        level = "debug" if invocation.debug else None
        runtime = build_runtime(inputs, loader, load_plugins(inputs, loader, ids), log_level=level)
        with running(runtime) as loop:
            if runtime.storage is None:
                raise StorageError(
                    "this agent has no storage", remedy="`eliza plugins list` says why it is off."
                )
            try:
                yield runtime.storage, loop
            except SystemExit as error:  # Its status may well be 0.
                raise StorageError(
                    "The storage called sys.exit() before it had finished",
                    remedy="Tell the author of its plugin.",
                ) from error


async def _check_agent(storage: Storage, *, needs_messages: bool) -> str | None:
    """Return a hint if other agents have messages. Raise if this one has nothing to work on."""
    others = await storage.other_agents()
    if not others:
        return None
    async with aclosing(storage.export_records()) as records:
        # Messages come first, so one record tells what there is.
        header, first = await anext(records), await anext(records)
    hint = f"These other agents have messages here: {', '.join(map(repr, others))}"
    remedy = "Give the --character or --config that the chats used."
    if first["type"] == "end" or (needs_messages and first["type"] != "message"):
        raise StorageError(f"The agent {header['agent']!r} has no messages. {hint}", remedy=remedy)
    return f"{hint}. To act on one of them, give the --character or --config that its chats used."


@contextmanager
def _created(path: Path) -> Iterator[TextIO]:
    """Yield a new file for this user alone, which stays only if it is written to the end."""
    try:
        path.touch(mode=0o600, exist_ok=False)
        try:
            with path.open("w", encoding="ascii", newline="\n") as stream:
                yield stream
                os.fsync(stream.fileno())
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise StorageError(
            f"{path} cannot be written ({error.strerror})",
            remedy="Name a file that does not exist yet, in a folder that has room for it.",
        ) from error


@contextmanager
def _seekable(file: BinaryIO) -> Iterator[BinaryIO]:
    """Read a pipe to its end first, since a slow one would keep the database locked."""
    if file.seekable():
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield copy


async def _write_records(storage: Storage, stream: TextIO) -> None:
    async with aclosing(storage.export_records()) as records:
        async for record in records:
            # All ASCII, so that it suits any encoding, and cannot drive a terminal.
            stream.write(json.dumps(record) + "\n")
    stream.flush()


def _read_records(file: BinaryIO) -> Iterator[Any]:
    """Yield one record for each line, so that the storage's count is the line's number."""
    encoding = json.detect_encoding(file.read(4))  # PowerShell's `>` writes UTF-16.
    file.seek(0)
    with io.TextIOWrapper(file, encoding, errors="surrogateescape") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                yield json.loads(line) if line.strip() else {}
            except (ValueError, RecursionError) as error:
                raise StorageError(
                    f"Line {number} is not JSON ({getattr(error, 'msg', error)}), "
                    "so nothing was imported",
                    remedy="Correct the line, or give a file that `eliza db export` wrote.",
                ) from error


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'' if count == 1 else 's'}"
