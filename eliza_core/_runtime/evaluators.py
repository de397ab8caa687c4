"""Running evaluators before and after a turn."""

from __future__ import annotations

from typing import TYPE_CHECKING

from attrs import evolve

from .._contracts.components import EvaluatorContext, Verdict
from .._contracts.deadlines import ACTION_TIMEOUT, PROVIDER_TIMEOUT
from .._contracts.messages import Message, Reply
from .boundary import CallError, Site, ignore, wrong_type

if TYPE_CHECKING:
    from .engine import Engine

_MAX_IN_BACKGROUND = 1_000


async def evaluate_before(engine: Engine, message: Message) -> Message:
    """Return the message as the `pre` evaluators leave it, one after the other."""
    for slot, evaluator in engine.registry.components.evaluators:
        if evaluator.phase != "pre":
            continue
        site = Site(slot, "evaluator", evaluator.name, PROVIDER_TIMEOUT)
        context = EvaluatorContext(runtime=slot.runtime, message=message)
        try:
            verdict = await engine.boundary.call(site, evaluator.handler, context, convert=_verdict)
        except CallError:
            continue  # The boundary has logged it.
        if verdict.text is not None:
            message = evolve(message, text=engine.mask(verdict.text))
        if verdict.block:
            return evolve(message, role="blocked")
    return message


async def evaluate_after(engine: Engine, message: Message, reply: Reply) -> None:
    """Start the `post` evaluators. The reply waits for them only if too many are behind."""
    calls = [
        engine.boundary.start(
            Site(slot, "evaluator", evaluator.name, ACTION_TIMEOUT),
            evaluator.handler,
            EvaluatorContext(runtime=slot.runtime, message=message, reply=reply),
            convert=ignore,
        )
        for slot, evaluator in engine.registry.components.evaluators
        if evaluator.phase == "post" and (reply.text or evaluator.always_run)
    ]
    if not calls:
        return
    if len(engine.afterwork) < _MAX_IN_BACKGROUND:
        engine.afterwork.start_unwatched(lambda: engine.boundary.finish_all(calls))
    else:
        await engine.boundary.finish_all(calls)


def _verdict(value: object) -> Verdict:
    if value is None:
        return Verdict()
    if not isinstance(value, Verdict) or not isinstance(value.text, str | None):
        raise wrong_type(value, "a Verdict or None")
    return value
