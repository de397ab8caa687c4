"""Running actions within one turn."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping
from enum import Enum, auto
from functools import partial
from typing import Any

import anyio
from attrs import define, evolve, field

from ..._contracts.components import (
    Action,
    ActionContext,
    ActionResult,
    EvaluatorContext,
    EventType,
    State,
)
from ..._contracts.core_settings import ACTION_TIMEOUT, PROVIDER_TIMEOUT
from ..._contracts.errors import (
    PLUGIN_FAULTS,
    ActionError,
    ElizaError,
    MessageError,
    ProcessEndedError,
)
from ..._contracts.files import check_files
from ..._contracts.messages import Approval, Attachment, Message
from ..._contracts.models import Tool, ToolCall
from ..._contracts.reports import state_phrase
from ..._secrets.masking import masked
from ..._secrets.names import is_secret_name
from ..._validation.arguments import ArgumentError, convert_arguments, fit_arguments
from ..calls.boundary import Boundary, Call, CallError, CallSite, as_verdict, wrong_type
from ..calls.slot import Slot
from ..calls.tasks import Tasks
from ..host.events import emit
from ..host.registry import Components
from .approval import ApprovalError, Approvals, Pending
from .commands import command_arguments, usage
from .journal import Journal
from .results import as_result, failed

_MAX_LOGGED = 1_000


class Caller(Enum):
    """Who wants an action to run, which decides whether that needs approval."""

    MODEL = auto()
    PERSON = auto()
    """Typed the command."""
    PROGRAM = auto()
    """Gave the command from inside another turn, so a model may have chosen it."""
    APPROVER = auto()
    DIRECT = auto()
    """Called `run_action`, whose own rule on approval has been applied."""


@define(kw_only=True)
class TurnActions:
    """Whoever calls, the checks are the same: access, `validate`, arguments, approval, policy.

    Actions run with the rights of `message`. Without `on`, none may run. `files` and `asked`
    gather what the reply has to carry.
    """

    _components: Components
    _boundary: Boundary
    _background: Tasks
    _mask: Callable[[str], str]
    _message: Message
    _state: State
    _journal: Journal
    _approvals: Approvals
    _on_start: Callable[[ToolCall], None]
    _on: bool = True
    _unknown: set[str] = field(factory=set, init=False)
    files: list[Attachment] = field(factory=list, init=False)
    asked: dict[str, Approval] = field(factory=dict, init=False)

    async def tools(
        self, offered: Callable[[Slot, Action], bool] = lambda _, action: action.for_model
    ) -> list[Tool]:
        """Return the actions, of those `offered`, that may be used for this message."""
        hold = self._components.hold(
            lambda all_: [e for e in all_.actions if offered(*e) and self._is_allowed(e[1])]
        )
        with await hold as allowed:
            checks = {a.name: self._validate(slot, a) for slot, a in allowed if a.validate}
            verdicts = await self._boundary.finish_all(list(checks.values()))
        refused = {
            name for name, verdict in zip(checks, verdicts, strict=True) if verdict is not True
        }
        return [
            Tool(name=action.name, description=action.description, parameters=action.parameters)
            for _, action in allowed
            if action.name not in refused
        ]

    async def run_call(self, call: ToolCall) -> ActionResult:
        arguments = call.arguments
        assert not isinstance(arguments, str)
        with await self._components.hold(lambda all_: all_.action_named(call.name)) as found:
            if not (found and self._on and found[0][1].for_model):
                return failed(f"There is no action named {call.name}.")
            return await self._attempt(*found[0], lambda: arguments, Caller.MODEL)

    async def run_command(self, name: str, caller: Caller) -> ActionResult:
        with await self._components.hold(lambda all_: all_.action_named(name)) as found:
            if not found:
                return failed(f"/{name} cannot run, because its plugin has just stopped.")
            slot, action = found[0]
            read = partial(command_arguments, action, self._message.text)
            return await self._attempt(slot, action, read, caller, f" Usage: {usage(action)}")

    async def run_approved(self, pending: Pending) -> ActionResult:
        name, arguments = pending.approval.action, pending.approval.arguments
        with await self._components.hold(lambda all_: all_.action_named(name)) as found:
            if not found or (found[0][0].id, found[0][1].name) != (pending.plugin, name):
                return failed(f"{name} was not run: plugin {pending.plugin} no longer offers it.")
            return await self._attempt(*found[0], lambda: arguments, Caller.APPROVER)

    async def run_direct(
        self, slot: Slot, action: Action, arguments: Mapping[str, Any]
    ) -> ActionResult:
        return await self._attempt(slot, action, lambda: arguments, Caller.DIRECT)

    async def _attempt(
        self,
        slot: Slot,
        action: Action,
        read: Callable[[], Mapping[str, Any]],
        caller: Caller,
        hint: str = "",
    ) -> ActionResult:
        try:
            await self._check_access(slot, action)
            call = ToolCall(name=action.name, arguments=(given := fit_arguments(action, read())))
            keywords = self._convert(slot, action, given)
            heading = await self._question(slot, action, keywords, caller)
            if heading is not None:
                return await self._ask(slot, call, given, heading, caller)
            await self._check_policy(call)
        except ArgumentError as error:
            return failed(self._mask(f"{error.problem.rstrip('.')}.{hint}"))
        except (ActionError, ApprovalError) as refusal:
            return failed(self._boundary.clean(str(refusal)))
        except CallError as failure:
            return failed(f"{action.name} was not run, because its check failed: {failure.cause}.")
        return await self._run(slot, action, call, keywords, caller)

    # The checks. Each raises to refuse.

    def _is_allowed(self, action: Action) -> bool:
        return self._on and (self._message.is_owner or action.access == "anyone")

    async def _check_access(self, slot: Slot, action: Action) -> None:
        if not self._is_allowed(action):
            raise ActionError(f"Only an owner of this agent may use {action.name}.")
        if action.name in self._unknown:
            raise ActionError(
                f"{action.name} is not run again, because its earlier outcome is unknown."
            )
        if action.validate and not await self._boundary.finish(self._validate(slot, action)):
            raise ActionError(f"{action.name} is not available for this message.")

    def _validate(self, slot: Slot, action: Action) -> Call[bool]:
        assert action.validate is not None
        site = CallSite(slot, "validate", action.name, PROVIDER_TIMEOUT)
        return self._boundary.start(site, action.validate, self._context(slot), convert=bool)

    def _convert(self, slot: Slot, action: Action, given: dict[str, Any]) -> dict[str, Any]:
        """The parameters' own classes have validators, which are plugin code."""
        try:
            return convert_arguments(action, given)
        except ArgumentError:
            raise
        except PLUGIN_FAULTS as error:
            site = CallSite(slot, "action", action.name, ACTION_TIMEOUT)
            raise self._boundary.failure(site, error) from None

    async def _question(
        self, slot: Slot, action: Action, keywords: Mapping[str, Any], caller: Caller
    ) -> str | None:
        """Return None if the call may run now, or else the action's own question, if any."""
        is_owner_in_person = caller is Caller.PERSON and self._message.is_owner
        if is_owner_in_person or caller in (Caller.APPROVER, Caller.DIRECT):
            return None
        question = None
        if caller is not Caller.PERSON and callable(action.confirm):
            site = CallSite(slot, "confirm", action.name, PROVIDER_TIMEOUT)
            confirm = partial(action.confirm, **keywords)
            question = await self._boundary.call(
                site, confirm, self._context(slot), convert=_as_question
            )
        elif caller is not Caller.PERSON and action.confirm:
            question = ""
        if question is None and self._approvals.operator_wants(slot, action.name):
            return ""
        return question and self._boundary.clean(question)

    async def _ask(
        self, slot: Slot, call: ToolCall, given: Mapping[str, Any], heading: str, caller: Caller
    ) -> ActionResult:
        approval = await self._approvals.ask(
            self._message, slot, call.name, given, heading=heading, by_model=caller is Caller.MODEL
        )
        self.asked[approval.id] = approval
        result = failed(f"{call.name} has not run. The person is asked to approve it.")
        entry = await self._journal.begin(call, is_owner=self._message.is_owner, asked=True)
        await self._journal.end(entry, result, typed=caller is not Caller.MODEL)
        return result

    async def _check_policy(self, call: ToolCall) -> None:
        with await self._components.hold(lambda all_: all_.action_evaluators) as evaluators:
            for slot, evaluator in evaluators:
                site = CallSite(slot, "evaluator", evaluator.name, PROVIDER_TIMEOUT)
                context = EvaluatorContext(runtime=slot.runtime, message=self._message, call=call)
                verdict = await self._boundary.call(
                    site, evaluator.handler, context, convert=as_verdict
                )
                if verdict.block:
                    why = f": {verdict.text}" if verdict.text else "."
                    raise ActionError(f"{call.name} was blocked by {evaluator.name}{why}")
        if lost := self._components.lost_policy():
            raise ActionError(
                f"{call.name} was not run, because plugin {lost.id}, which checks every action, "
                f"{state_phrase(lost.state)}."
            )

    # The run

    async def _run(
        self, slot: Slot, action: Action, call: ToolCall, keywords: dict[str, Any], caller: Caller
    ) -> ActionResult:
        name = action.name
        call = evolve(call, arguments=masked(call.arguments, self._mask))
        # Stored first, so that a turn resumed after a crash knows not to run it again.
        entry = await self._journal.begin(call, is_owner=self._message.is_owner)
        slot.logger.info("running %s with %.*s", name, _MAX_LOGGED, _ForLog(call.arguments))
        self._on_start(call)
        tell = partial(emit, self._components, self._boundary, message=self._message, action=name)
        completed = partial(tell, EventType.ACTION_COMPLETED)
        try:
            await tell(EventType.ACTION_STARTED, arguments=keywords)
            result = await self._call_handler(slot, action, keywords, caller, tell)
        except anyio.get_cancelled_exc_class():
            cancelled = failed(f"The action {name} was cancelled. Its outcome is unknown.")
            self._background.start_unwatched(partial(completed, result=cancelled))
            raise
        result = self._take_files(result)
        await self._journal.end(entry, result, typed=caller in (Caller.PERSON, Caller.PROGRAM))
        await completed(result=result)
        return result

    async def _call_handler(
        self,
        slot: Slot,
        action: Action,
        keywords: dict[str, Any],
        caller: Caller,
        tell: Callable[..., Awaitable[None]],
    ) -> ActionResult:
        boundary, handler = self._boundary, partial(action.handler, **keywords)

        async def job(call: Call[ActionResult]) -> ActionResult:
            async def progress(text: str) -> None:
                call.renew()
                await tell(EventType.ACTION_PROGRESS, text=boundary.clean(str(text)))

            context = evolve(self._context(slot), progress=progress)
            try:
                value = await boundary.invoke(slot, handler, context, call=call)
            except ActionError as refusal:
                return failed(boundary.clean(str(refusal)))
            return as_result(value, self._mask, keep_data=caller is Caller.DIRECT)

        site = CallSite(slot, "action", action.name, ACTION_TIMEOUT, timeout=action.timeout)
        try:
            return await boundary.finish(boundary.start_job(site, job))
        except CallError as failure:
            text = f"The action {action.name} failed: {failure.cause.rstrip('.')}."
            if failure.error is None:
                self._unknown.add(action.name)
                text += " Its outcome is unknown."
            elif isinstance(failure.error, ElizaError) and failure.error.remedy:
                if isinstance(failure.error, ProcessEndedError):
                    self._unknown.add(action.name)
                text += f" {failure.remedy}"
            return failed(text)

    def _take_files(self, result: ActionResult) -> ActionResult:
        try:
            check_files([*self.files, *result.attachments])
        except MessageError as error:
            text = f"{result.text}\nIts files are not sent, since {error.problem}.".strip()
            return evolve(result, text=text, attachments=())
        self.files += result.attachments
        return result

    def _context(self, slot: Slot) -> ActionContext:
        return ActionContext(runtime=slot.runtime, message=self._message, state=self._state)


class _ForLog:
    """Arguments on one line, without those that are named like secrets. Written only if logged."""

    def __init__(self, arguments: Any) -> None:
        self._arguments = arguments

    def __str__(self) -> str:
        return json.dumps(self._hide(self._arguments))

    def _hide(self, value: object) -> object:
        if isinstance(value, dict):
            return {k: "***" if is_secret_name(k) else self._hide(v) for k, v in value.items()}
        return list(map(self._hide, value)) if isinstance(value, list) else value


def _as_question(value: object) -> str | None:
    if isinstance(value, bool):
        return "" if value else None
    if not isinstance(value, str | None):
        raise wrong_type(value, "a question or None")
    return value
