"""Doing a command's work in a child process, so that no plugin can cut its report short."""

import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

from ..._contracts.errors import ElizaError
from ..._inspect.child.calling import qualified_name
from ..._inspect.child.crashes import Crash, survive
from ..._isolation.exits import exit_now
from ..._secrets.masking import masked
from ..invocation import Invocation
from ..signals import exit_status, interruptible


def run_in_child(
    invocation: Invocation, work: Callable[..., object], **arguments: object
) -> tuple[Any, Sequence[Crash]]:
    """Return `work(invocation, **arguments)` as masked JSON, and the crashes that it met."""
    request = {"work": qualified_name(work), "options": invocation.options, "arguments": arguments}
    with interruptible():
        answer, crashes = survive(_do, request)
    if "error" in answer:
        raise ElizaError(answer["error"], remedy=answer["remedy"])
    return answer["value"], crashes


def _do(work: str, options: dict[str, Any], arguments: dict[str, Any]) -> object:
    """Only the child can mask, as only it learns which settings the plugins call secret."""
    invocation = Invocation()
    vars(invocation).update(options)
    try:
        with invocation.resources, interruptible():
            answer = {"value": pkgutil.resolve_name(work)(invocation, **arguments)}
    except KeyboardInterrupt as interrupt:
        exit_now(exit_status(interrupt))
    except Exception as error:  # noqa: BLE001 - the parent raises it again
        failure = invocation.failure(error)
        answer = {"error": failure.problem, "remedy": failure.remedy}
    return masked(answer, invocation.mask)
