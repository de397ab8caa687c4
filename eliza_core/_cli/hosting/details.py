"""A room that tells all that happens in a turn, for the chat of the `terminal` extra."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from attrs import asdict, define, field

from ..._contracts.components import EventContext, EventType
from ..._contracts.messages import Attachment, Message, Reply
from ..._contracts.models import ToolCall
from ..._contracts.plugin import Plugin
from ..._runtime.actions.commands import command_name
from ..._runtime.actions.results import for_person
from ..._runtime.agent import AgentRuntime
from ..._runtime.host.registry import action_key
from ..._secrets.names import is_secret_name
from ..history import add_to_history
from .room import Piece, Room, Show

RoomMaker = Callable[..., Room]

_EVENTS = (EventType.ACTION_PROGRESS, EventType.ACTION_COMPLETED, EventType.RUN_ENDED)
_MAX_DETAIL = 2_000


def choose_room(*, detailed: bool) -> tuple[RoomMaker, list[Plugin]]:
    """Return what makes the chat's room, and the plugins that its runtime needs for that."""
    if not detailed:
        return Room, []
    turns: list[_Turn] = []

    async def on_event(event: EventContext) -> None:
        for turn in turns:
            turn.on_event(event)

    plugin = Plugin(
        name="chat-screen",
        description="Shows the progress and the outcome of actions in the terminal.",
        events=dict.fromkeys(_EVENTS, on_event),
    )
    return partial(DetailedRoom, turns=turns), [plugin]


@define(eq=False)
class _Turn:
    """Makes pieces of one turn's stream and events. A command's outcome is its reply."""

    _message: Message
    _show: Show
    _is_command: bool
    _running: str = field(default="", init=False)
    _reply: Reply = field(factory=Reply, init=False)

    def read(self, item: str | ToolCall) -> None:
        if isinstance(item, ToolCall):
            self._running = item.name
            if not self._is_command:
                self._show(Piece("action", item.name, _without_secrets(item.arguments)))
        elif item != self._reply.text:
            self._show(Piece("text", item))
        elif not self._reply.approvals:  # Questions come as pieces of their own.
            self._show(
                Piece("literal" if self._is_command or self._reply.is_notice else "text", item)
            )

    def on_event(self, event: EventContext) -> None:
        data, ours = event.data, self._message
        message: Message = data["message"]
        # An approved call runs under the message that led to it, so the id does not tell.
        is_our_room = (message.source, message.room) == (ours.source, ours.room)
        if event.name == EventType.RUN_ENDED:
            if message.id == ours.id:
                self._reply = data["reply"]
        elif not is_our_room or data["action"] != self._running:
            return
        elif event.name == EventType.ACTION_PROGRESS:
            self._show(Piece("progress", data["text"][:_MAX_DETAIL]))
        elif not self._is_command:
            result = data["result"]
            self._show(
                Piece("done" if result.success else "failed", for_person(result)[:_MAX_DETAIL])
            )


class DetailedRoom(Room):
    """It keeps the history of what is typed too, since only this process knows the secrets.

    Its pieces are:

        literal    text that is no Markdown
        action     a name, with the arguments as data
        progress   what the running action reports; `done` and `failed` have its result
        question   a request for approval, with its `id` and `action` as data
        commands   as data, the `described` commands and the `similes`, whenever they change
    """

    def __init__(self, runtime: AgentRuntime, name: str, turns: list[_Turn], **room: Any) -> None:
        super().__init__(runtime, name, **room)
        self._turns = turns
        self._commands: dict[str, Any] = {"described": {}, "similes": []}

    async def take_turn(self, text: str, show: Show, files: Sequence[Attachment] = ()) -> bool:
        try:
            return await super().take_turn(text, show, files)
        finally:  # By now the turn may have added a secret.
            add_to_history(text, self._runtime)

    async def _stream(self, message: Message, show: Show) -> Reply:
        known = map(action_key, [*self._commands["described"], *self._commands["similes"]])
        name = action_key(command_name(message.text) or "")
        self._turns.append(turn := _Turn(message, show, name != "approve" and name in known))
        try:
            async with self._runtime.stream(message) as stream:
                async for item in stream.with_actions():
                    turn.read(item)
        finally:
            self._turns.remove(turn)
        for approval in stream.reply.approvals:
            show(self._question(asdict(approval)))
        return stream.reply

    async def _catch_up(self) -> None:
        runtime = self._runtime
        actions = (each for plugin in runtime.plugins.values() for each in plugin.actions)
        commands = {
            "described": {each.name: each.description for each in runtime.commands},
            "similes": [simile for action in actions for simile in action.similes],
        }
        if commands != self._commands:
            self._commands = commands
            self._announce(self._since, [Piece("commands", data=commands)])
        await super()._catch_up()

    def _words(self, message: Message) -> list[Piece]:
        questions = map(self._question, message.details.get("approvals", ()))
        return list(questions) or super()._words(message)

    def _question(self, approval: Mapping[str, Any]) -> Piece:
        request = {"id": approval["id"], "action": approval["action"]}
        return Piece("question", self._runtime.mask(approval["question"]), request)


def _without_secrets(value: object) -> object:
    if isinstance(value, Mapping):
        return {k: "***" if is_secret_name(k) else _without_secrets(v) for k, v in value.items()}
    return list(map(_without_secrets, value)) if isinstance(value, list) else value
