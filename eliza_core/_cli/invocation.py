"""One run of the command, and the options that its subcommands share."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from functools import partial
from typing import TYPE_CHECKING

import click

from .._contracts.catalog import plugin_id
from .._contracts.errors import ElizaError, describe
from .terminal import logging_to_stderr, notice

if TYPE_CHECKING:
    from pathlib import Path

    from click.shell_completion import CompletionItem

    from .._boot.inputs import BootInputs


def complete_plugin_id(ctx: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    """Return the installed ids that begin with `start`, importing no plugin and no hook."""
    from .._loading.discover.entry_points import discover

    found = discover()
    ids = {candidate.id for candidate in (*found.plugins, *found.hooks)}
    ids.update(id for problem in found.problems for id in problem.ids)
    # Ids come from other packages' metadata, and must mean nothing to a shell.
    return sorted(id for id in ids if id.startswith(start) and id.replace("-", "").isalnum())


def complete_plugin_id_or_path(
    ctx: click.Context, parameter: click.Parameter, start: str
) -> list[CompletionItem]:
    """Offer the shell's own files, and the ids. Bash shows the files only where no id fits."""
    from click.shell_completion import CompletionItem

    ids = map(CompletionItem, complete_plugin_id(ctx, parameter, start))
    # Click's bash script drops whatever comes before a file.
    return [CompletionItem(start, type="file"), *ids]


def _normalised(ctx: click.Context, parameter: click.Parameter, name: str | None) -> str:
    id = plugin_id(name or "")
    if not id or any(sign in id for sign in "/\\") or (name or "").endswith(".py"):
        raise click.BadParameter(
            "give a plugin's id, as in `eliza plugins list`. For a file, add --plugin FILE."
        )
    return id


id_argument = click.argument("id", callback=_normalised, shell_complete=complete_plugin_id)


class Invocation:
    """Holds what the shared options said. `results` is the real standard output.

    `owns_process` is false where a program runs the command in passing. `record_exit` and
    `release_terminal` are called as `os._exit` ends the process, and `crash_output` is a descriptor
    that outlasts it. `detailed` says that the chat shows all that happens in a turn.
    """

    def __init__(self, *, owns_process: bool = False) -> None:
        self.owns_process = owns_process
        self.debug = False
        self.config: str | None = None
        self.character: str | None = None
        self.plugins: tuple[str, ...] = ()
        self.safe = False
        self.model: str | None = None
        self.detailed = False
        self.former_state_dir: str | None = None
        self.results = sys.stdout
        self.resources = ExitStack()
        self.mask: Callable[[str], str] = str
        self.record_exit: Callable[[], None] = lambda: None
        self.release_terminal: Callable[[], None] = lambda: None
        self.crash_output: int | None = None

    @property
    def options(self) -> dict[str, object]:
        """What a child process needs in order to see the same agent."""
        names = ("debug", "config", "character", "plugins", "safe", "former_state_dir")
        return {name: getattr(self, name) for name in (*names, "model", "detailed")}

    def failure(self, error: Exception) -> ElizaError:
        """Return what to tell the user of `error`. With `--debug`, print its traceback."""
        if self.debug:
            notice(self.mask("".join(traceback.format_exception(error))))
        if isinstance(error, ElizaError):
            return error
        return ElizaError(describe(error), remedy="Run it again with --debug for details.")

    def configure(self, *, on_include: Callable[[Path], None] | None = None) -> BootInputs:
        """Read the config. From here on logs, and whatever plugins print, go to stderr."""
        from .._boot.inputs import configure

        self.resources.enter_context(logging_to_stderr(debug=self.debug))
        self.resources.enter_context(redirect_stdout(sys.stderr))
        inputs = configure(
            config=self.config,
            character=self.character,
            env={**os.environ, "MODEL_PROVIDER": self.model} if self.model else os.environ,
            user_folders=True,
            safe=self.safe,
            former_state_dir=self.former_state_dir,
            on_include=on_include,
        )
        self.mask = inputs.cascade.secrets.mask
        return inputs


def _store(ctx: click.Context, parameter: click.Parameter, value: object) -> None:
    if value and parameter.name:
        setattr(ctx.ensure_object(Invocation), parameter.name, value)


pass_invocation = click.make_pass_decorator(Invocation, ensure=True)

_option = partial(click.option, expose_value=False, callback=_store)
"""An option whose value goes to the `Invocation`, and not to the command's function."""

debug_option = _option("--debug", is_flag=True, help="Log everything, and show tracebacks.")
config_option = _option("--config", type=click.Path(), metavar="FILE", help="Use this eliza.json.")
character_option = _option(
    "--character",
    type=click.Path(),
    metavar="FILE",
    help="Use this character file instead of the agent in eliza.json.",
)
plugin_option = _option(
    "--plugin",
    "plugins",
    multiple=True,
    metavar="ID_OR_PATH",
    shell_complete=complete_plugin_id_or_path,
    help="Also load this installed plugin, .py file or package. Can be repeated.",
)
model_option = _option(
    "--model", metavar="PROVIDER[/MODEL]", help="Use this model instead of the configured one."
)
safe_option = _option("--safe", is_flag=True, help="Load the core plugins only.")
reload_option = click.option(
    "--reload", is_flag=True, help="Restart the agent when its config or a plugin is edited."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
