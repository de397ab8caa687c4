"""What every turn works with."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from logging import Logger
from typing import NamedTuple

from ..._contracts.character import Character
from ..._contracts.components import State
from ..._contracts.messages import Message
from ..._contracts.models import ToolCall
from ..actions.approval import Approvals
from ..actions.journal import Journal
from ..actions.running import TurnActions
from ..calls.boundary import Boundary
from ..calls.tasks import Tasks
from ..host.history import History
from ..host.providers import compose_state
from ..host.registry import Components, Registry
from ..host.rooms import Rooms
from ..host.sending import Sending
from ..host.state import RunState
from ..host.store import Items, RoomStore
from ..models.asking import Models
from ..options import TurnOptions


class TurnParts(NamedTuple):
    character: Character
    character_text: str
    options: TurnOptions
    state: RunState
    registry: Registry
    rooms: Rooms
    history: History
    items: Items
    sending: Sending
    models: Models
    boundary: Boundary
    background: Tasks
    mask: Callable[[str], str]
    logger: Logger

    def room_store(self, message: Message) -> RoomStore:
        return RoomStore(self.items, message)

    def approvals(self, message: Message) -> Approvals:
        return Approvals(self.room_store(message), self.history, self.options.confirm_actions)

    def actions(
        self,
        components: Components,
        message: Message,
        state: State,
        journal: Journal,
        *,
        on_start: Callable[[ToolCall], None] = lambda _: None,
        on: bool = True,
    ) -> TurnActions:
        return TurnActions(
            components=components,
            boundary=self.boundary,
            background=self.background,
            mask=self.mask,
            message=message,
            state=state,
            journal=journal,
            approvals=self.approvals(message),
            on_start=on_start,
            on=on,
        )

    async def compose_state(
        self,
        components: Components,
        message: Message,
        history: Sequence[Message],
        include: Collection[str] = (),
    ) -> State:
        return await compose_state(
            message,
            history,
            components=components,
            boundary=self.boundary,
            mask=self.mask,
            include=include,
        )
