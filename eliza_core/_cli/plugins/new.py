"""`eliza plugins new`."""

import sys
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
    from ..._loading.installing import pip_install, shell_line
    from .scaffold import free_id, write_project

    if connector and model:
        raise click.UsageError("Choose one of --connector and --model.")
    id = free_id(name)
    kind = "connector" if connector else "model" if model else "action"
    folder = write_project(id, kind=kind, parent=Path())
    steps = [
        ["cd", str(folder)],
        # Without --no-deps, an installer might look for the core on an index, under its bare name.
        pip_install("--no-deps", "-e", "."),
        pip_install("pytest"),
        [sys.executable, "-m", "pytest"],
        ["eliza", "plugins", "check", "."],
        ["eliza", "plugins", "enable", id],
    ]
    lines = "".join(f"  {shell_line(step)}\n" for step in steps)
    write(
        invocation.results,
        f"Wrote {folder}. Next:\n\n{lines}\nIts README.md shows how to talk to it.\n",
    )
