"""The commands that every agent has. None of them is a tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from ..._contracts.components import Command
from ..._contracts.errors import ActionError, ModelError
from ..._contracts.messages import Message
from ..._contracts.models import ModelType
from ..._contracts.reports import state_phrase
from ..actions.commands import usage
from ..host.registry import TROUBLED, Components
from .parts import TurnParts


def _command(usage: str, about: str, access: Literal["owner", "anyone"] = "anyone") -> Command:
    return Command(name=usage.split()[0][1:], usage=usage, description=about, access=access)


BUILT_IN = {
    command.name: command
    for command in (
        _command("/help", "List the commands."),
        _command("/new", "Begin a fresh conversation. Nothing is deleted."),
        _command("/stop", "End the answer that is under way."),
        _command("/status", "Show the model, the tokens and any plugin in trouble.", "owner"),
        _command("/model [provider/model|default]", "Show or choose this room's model.", "owner"),
        _command("/approve [ID]", "Let a waiting action run."),
        _command("/deny [ID]", "Turn a waiting action down."),
    )
}
MODEL_KEY = "model"
"""Where a room keeps the model that was chosen for it."""

_MAX_MODEL_NAME = 200
_MAX_DESCRIPTION = 200


def list_commands(components: Components) -> list[Command]:
    actions = [
        Command(name=each.name, usage=usage(each), description=each.description, access=each.access)
        for _, each in components.actions
    ]
    return [
        *(each for name, each in BUILT_IN.items() if not components.action_named(name)),
        *actions,
    ]


class BuiltIn:
    """Answers the last message of `window`. A refusal is raised as `ActionError`."""

    def __init__(self, parts: TurnParts, components: Components, window: Sequence[Message]) -> None:
        self._parts = parts
        self._components = components
        self._window = window

    async def run(self, name: str, argument: str) -> str:
        """`/approve`, `/deny`, and a `/stop` that has stopped something, are not answered here."""
        message = self._window[-1]
        for_owners = BUILT_IN[name].access == "owner" or (name == "new" and message.is_group)
        if for_owners and not message.is_owner:
            where = " in a group" if name == "new" else ""
            raise ActionError(f"Only an owner of this agent may use /{name}{where}.")
        match name:
            case "help":
                return self._help(message)
            case "new":
                return "This is a fresh conversation."
            case "status":
                return await self._status(message)
            case "model":
                return await self._model(message, argument)
        if message.is_group and not message.is_owner:
            return "No answer of yours is under way, and only an owner may stop other people's."
        return "No answer is under way."

    def _help(self, message: Message) -> str:
        return "\n".join(
            f"{each.usage}  {each.description[:_MAX_DESCRIPTION]}".strip()
            for each in list_commands(self._components)
            if message.is_owner or each.access == "anyone"
        )

    async def _status(self, message: Message) -> str:
        lines = [await self._model(message, "")]
        counted = [each.details["usage"] for each in self._window if "usage" in each.details]
        if counted:
            lines.append(f"Tokens in the last turn: {_tokens(counted[-1:])}.")
            lines.append(f"In the last {len(self._window) - 1} messages: {_tokens(counted)}.")
        else:
            lines.append("Tokens: none counted in this conversation.")
        troubles = [
            # A reason may name hosts and paths, which are not for a group.
            f"plugin {report.id} {state_phrase(report.state)}" if message.is_group else str(report)
            for report in self._parts.registry.reports.values()
            if report.state in TROUBLED
        ]
        return "\n".join([*lines, *(troubles or ["No plugin is in trouble."])])

    async def _model(self, message: Message, wanted: str) -> str:
        room = self._parts.room_store(message)
        if wanted.lower() == "default":
            await room.set(MODEL_KEY, None)
        elif wanted:
            if len(wanted) > _MAX_MODEL_NAME or len(wanted.split()) > 1:
                raise ActionError(f"That is no model's name. Usage: {BUILT_IN['model'].usage}")
            [target] = self._parts.models.targets(ModelType.TEXT_LARGE, wanted)
            if isinstance(target, ModelError):
                raise ActionError(f"The model is unchanged: {target}")
            await room.set(MODEL_KEY, wanted)
        if chosen := await room.get(MODEL_KEY):
            return f"Model: {chosen}, in this room. /model default goes back."
        first = self._parts.models.first_target(ModelType.TEXT_LARGE)
        name = "/".join(filter(None, [first.slot.id, first.model])) if first else "none"
        return f"Model: {name}."


def _tokens(usages: Sequence[dict[str, int]]) -> str:
    read, cached, written = (
        sum(each.get(f"{kind}_tokens", 0) for each in usages)
        for kind in ("input", "cached", "output")
    )
    return f"{read:,} in ({cached:,} cached), {written:,} out"
