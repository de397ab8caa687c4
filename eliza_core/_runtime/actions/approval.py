"""Calls that wait for a person: storing the request, asking, and taking the answer once."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from attrs import asdict, evolve, frozen

from ..._contracts.errors import ElizaError
from ..._contracts.files import dump_file, load_file
from ..._contracts.messages import Approval, Message
from ..calls.slot import Slot
from ..host.history import History
from ..host.registry import action_key, qualified_name
from ..host.store import RoomStore

_LIFETIME = 30 * 60
_MAX_WAITING = 20
"""For one person in one room."""
_SUSPECT = re.compile(r"`{3,}|[^ -~]")
_BLANK = (
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
"""Fillers and selectors, which count as printable and show nothing."""


class ApprovalError(ElizaError):
    """A request cannot be made, or not be answered by this message. Its text is for the person."""


class AskAgainError(ApprovalError):
    """An answer without an id may have been meant for something else than this request."""

    def __init__(self, approval: Approval) -> None:
        super().__init__(approval.question)
        self.approval = approval


@frozen(kw_only=True)
class Pending:
    """A stored request. `message` led to the call, and `by_model` is False for a command."""

    approval: Approval
    plugin: str
    message: Message
    owners_only: bool
    by_model: bool
    asked_at: float

    @property
    def has_lapsed(self) -> bool:
        return time.time() > self.asked_at + _LIFETIME

    def dump(self) -> dict[str, Any]:
        files = list(map(dump_file, self.message.attachments))
        fields = asdict(self, filter=lambda field, _: field.name != "attachments")
        return fields | {"files": files}

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Pending:
        message = Message(**stored["message"], attachments=map(load_file, stored.pop("files")))
        stored |= {"approval": Approval(**stored["approval"]), "message": message}
        return cls(**stored)


class Approvals:
    """The requests of one room. `patterns` name the actions that the operator wants approved."""

    def __init__(self, store: RoomStore, history: History, patterns: Sequence[str]) -> None:
        self._store = store
        self._history = history
        self._patterns = patterns

    def operator_wants(self, slot: Slot, action: str) -> bool:
        """A pattern covers an action under its own name and under `<plugin>_<name>`."""
        own = action.removeprefix(qualified_name(slot, ""))
        names = [action_key(name) for name in (action, own, qualified_name(slot, own))]
        return any(fnmatchcase(name, action_key(p)) for p in self._patterns for name in names)

    async def waiting(self) -> list[Pending]:
        return [each for each in await self._stored() if not each.has_lapsed]

    async def ask(
        self,
        message: Message,
        slot: Slot,
        action: str,
        arguments: Mapping[str, Any],
        *,
        heading: str,
        by_model: bool,
    ) -> Approval:
        """Store a request, or renew the same one. Raises `ApprovalError` if too many wait."""
        id_, owners_only = os.urandom(4).hex(), self.operator_wants(slot, action)
        shown, others = _show(arguments), 0
        for each in await self._stored():
            if each.has_lapsed:
                await self._remove(each)
            elif each.message.user != message.user:
                continue
            elif (each.plugin, each.approval.action) == (slot.id, action) and (
                _show(each.approval.arguments) == shown
            ):
                id_ = each.approval.id
            else:
                others += 1
        if others >= _MAX_WAITING:
            raise ApprovalError(f"{action} was not run: {others} calls wait for approval already.")
        who = "An owner can answer" if owners_only and not message.is_owner else "Answer"
        # The heading may quote the arguments, so it goes inside the code block too.
        block = "\n".join(filter(None, [_literal(" ".join(heading.split())), shown]))
        lines = [f"Run {action}?", block and f"```\n{block}\n```"]
        question = "\n".join(filter(None, [*lines, f"{who} /approve {id_} or /deny {id_}"]))
        pending = Pending(
            approval=Approval(id=id_, action=action, arguments=arguments, question=question),
            plugin=slot.id,
            message=message,
            owners_only=owners_only,
            by_model=by_model,
            asked_at=time.time(),
        )
        await self._store.set(f"approval/{id_}", pending.dump(), user=message.user)
        return pending.approval

    async def settle(self, answer: Message, id_: str, *, seen: Collection[str] | None) -> Pending:
        """Take the request that `answer` is for, which nobody can then take again.

        Its message has the rights to run it with. Without an id, it has to be among those `seen`,
        where that is known. Raises `ApprovalError`.
        """
        pending = await self._find(answer, id_.lower())
        is_unseen = not id_ and seen is not None and pending.approval.id not in seen
        asker, id_ = pending.message, pending.approval.id
        if not answer.is_owner and answer.user != asker.user:
            raise ApprovalError(f"Request {id_} is someone else's.")
        if not answer.is_owner and pending.owners_only:
            raise ApprovalError(f"Only an owner of this agent may answer request {id_}.")
        if pending.has_lapsed:
            raise ApprovalError(f"Request {id_} has lapsed, after 30 minutes. Ask again.")
        if is_unseen:
            raise AskAgainError(pending.approval)
        # A room stores each message id once, so only one process can settle the request.
        is_first = await self._history.add(_receipt(asker, id_))
        await self._remove(pending)
        if not is_first:
            raise _answered(id_)
        is_demoted = answer.user == asker.user and not answer.is_owner
        return evolve(pending, message=evolve(asker, is_owner=False)) if is_demoted else pending

    async def _find(self, answer: Message, id_: str) -> Pending:
        found = [each for each in await self._stored() if id_ in ("", each.approval.id)]
        waiting = [each for each in found if not each.has_lapsed]
        if len(waiting) > 1:
            ids = ", ".join(f"{each.approval.id} ({each.approval.action})" for each in waiting)
            raise ApprovalError(f"Several requests are waiting. Add the id of one: {ids}.")
        if found:
            return (waiting or found)[-1]
        if not id_:
            raise ApprovalError("No request is waiting for approval here.")
        if await self._history.of_turn(_receipt(answer, id_)):
            raise _answered(id_)
        raise ApprovalError("No request has that id here. It is mistyped, or has lapsed.")

    async def _stored(self) -> list[Pending]:
        stored = map(Pending.load, await self._store.values("approval/"))
        return sorted(stored, key=lambda each: each.asked_at)

    async def _remove(self, pending: Pending) -> None:
        await self._store.set(f"approval/{pending.approval.id}", None)


def _receipt(message: Message, id_: str) -> Message:
    source, room, user = message.source, message.room, message.user
    return Message(
        text="", id=f"approval-{id_}", role="action", source=source, room=room, user=user
    )


def _answered(id_: str) -> ApprovalError:
    return ApprovalError(f"Request {id_} has been answered already.")


def _show(arguments: Mapping[str, Any]) -> str:
    members = (json.dumps({name: value}, ensure_ascii=False) for name, value in arguments.items())
    return "\n".join(sorted(_literal(member[1:-1]) for member in members))


def _literal(line: str) -> str:
    """Use JSON's escapes for what is invisible, or could end a code block."""

    def escaped(match: re.Match[str]) -> str:
        if match[0][0] == "`":
            return r"\u0060" * len(match[0])
        is_visible = match[0].isprintable() and not re.match(_BLANK, match[0])
        return match[0] if is_visible else json.dumps(match[0])[1:-1]

    return _SUSPECT.sub(escaped, line)
