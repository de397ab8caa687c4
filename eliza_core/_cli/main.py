"""The command's entry point: dispatch, error reporting and exit."""

import os
import sys
import threading
import traceback
from contextlib import suppress
from typing import NoReturn

import click

from .._contracts.errors import ElizaError, describe
from .._contracts.version import VERSION
from .invocation import Invocation, debug_option
from .lazy import LazyGroup
from .signals import exit_status
from .terminal import masked, notice, private_stdout, write_json

_COMMANDS = {
    "chat": "chat:chat",
    "start": "start:start",
    "doctor": "doctor:doctor",
    "plugins": "plugins:plugins",
    "config": "config:config",
    "db": "db:db",
    "skills": "skills:skills",
}
_EXIT_SECONDS = 2.0


@click.group(
    cls=LazyGroup, lazy=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(VERSION, prog_name="eliza-core")
@debug_option
def eliza() -> None:
    """Run an Eliza agent, and look after its plugins."""


def run(arguments: list[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    invocation = Invocation()
    try:
        with invocation.resources:
            status = eliza.main(arguments, "eliza", standalone_mode=False, obj=invocation)
    except click.ClickException as error:
        error.show()
        _fail_in_json(invocation, arguments, ElizaError(error.format_message()))
        return error.exit_code
    except click.Abort as abort:
        return exit_status(abort.__cause__)
    except KeyboardInterrupt as interrupt:
        return exit_status(interrupt)
    except SystemExit as exit_:  # This is how click leaves when its output is closed.
        return exit_.code if isinstance(exit_.code, int) else 1
    except Exception as error:  # noqa: BLE001 - a traceback is shown only on request
        if invocation.debug:
            notice(invocation.mask("".join(traceback.format_exception(error))))
        if not isinstance(error, ElizaError):
            error = ElizaError(describe(error), remedy="Run it again with --debug for details.")
        notice(invocation.mask(f"error: {error}"))
        _fail_in_json(invocation, arguments, error)
        return 1
    return status if isinstance(status, int) else 0


def _fail_in_json(invocation: Invocation, arguments: list[str] | None, error: ElizaError) -> None:
    """Give a program that asked for JSON something to parse, even if the usage was wrong."""
    if "--json" in (sys.argv[1:] if arguments is None else arguments):
        failure = {"error": error.problem, "remedy": error.remedy}
        with suppress(OSError):  # The failure may be that the output is closed.
            write_json(invocation.results, masked(failure, invocation.mask))


def main() -> NoReturn:
    with private_stdout():
        status = run()
    # Python waits at exit for threads that plugins have left running. We wait only a moment.
    watchdog = threading.Timer(_EXIT_SECONDS, os._exit, [status])
    watchdog.daemon = True
    watchdog.start()
    sys.exit(status)
