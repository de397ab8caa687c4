"""What a command needs in order to run the agent. Distributions that add one use it too."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from .invocation import Invocation, character_option, config_option, debug_option, plugin_option

if TYPE_CHECKING:
    from .._runtime.agent import AgentRuntime

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def agent_options(command: F) -> F:
    """Give a click command `--plugin`, `--character`, `--config` and `--debug`, for `run_agent`."""
    return plugin_option(character_option(config_option(debug_option(command))))


def run_agent(
    main: Callable[[AgentRuntime], Coroutine[Any, Any, T]],
    *,
    plugins: Iterable[object] = (),
    hooks: Iterable[object] = (),
) -> T:
    """From a click command: start the agent as `eliza chat -m` does, await `main`, and stop it.

    SIGINT and SIGTERM cancel `main`. From here on `sys.stdout` leads to standard error, so take
    it beforehand for results. `plugins` and `hooks` are as for `create_runtime`.
    """
    from .hosting.agent import hosted

    invocation = click.get_current_context().ensure_object(Invocation)
    agent = hosted(invocation, listen=False, wait_ready=True, plugins=plugins, hooks=hooks)
    with agent as (runtime, loop):
        return loop.run(main(runtime))
