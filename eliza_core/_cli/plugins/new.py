"""`eliza plugins new`."""

import os
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import click

from ..invocation import Invocation, debug_option, pass_invocation
from ..terminal import write


@click.command("new", short_help="Start a plugin of your own.")
@click.argument("name")
@click.option("--connector", is_flag=True, help="Write a connector to a chat service.")
@click.option("--model", is_flag=True, help="Write a model provider.")
@debug_option
@pass_invocation
def command(invocation: Invocation, name: str, connector: bool, model: bool) -> None:
    """Write ./eliza-plugin-NAME: a working plugin with its packaging, tests and README."""
    from .scaffold import free_id, write_project

    if connector and model:
        raise click.UsageError("Choose one of --connector and --model.")
    id = free_id(name)
    kind = "connector" if connector else "model" if model else "action"
    folder = write_project(id, kind=kind, parent=Path())
    steps = [
        ["cd", str(folder)],
        # Without --no-deps, an installer might look for the core on an index, under its bare name.
        _install("--no-deps", "-e", "."),
        _install("pytest"),
        [sys.executable, "-m", "pytest"],
        ["eliza", "plugins", "check", "."],
        ["eliza", "plugins", "enable", id],
    ]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    lines = "".join(f"  {join(step)}\n" for step in steps)
    write(
        invocation.results,
        f"Wrote {folder}. Next:\n\n{lines}\nIts README.md shows how to talk to it.\n",
    )


def _install(*arguments: str) -> list[str]:
    if find_spec("pip") is None:
        return ["uv", "pip", "install", "--python", sys.executable, *arguments]
    return [sys.executable, "-m", "pip", "install", *arguments]
