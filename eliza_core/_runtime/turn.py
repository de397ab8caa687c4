"""One turn, from a message to its stored reply."""

from __future__ import annotations

from typing import TYPE_CHECKING

import anyio.lowlevel
from attrs import evolve

from .._contracts.errors import ElizaError, MessageError
from .._contracts.events import EventType
from .._contracts.limits import MAX_ATTACHMENT_BYTES, MAX_MESSAGE_BYTES
from .._contracts.messages import Message, Reply
from .._contracts.models import ToolCall
from .actions import TurnActions
from .attention import should_respond
from .commands import command_name
from .evaluators import evaluate_after, evaluate_before
from .history import answer_to
from .planning import Planner, outcome_text
from .streaming import Output
from .tracing import tracing

if TYPE_CHECKING:
    from .engine import Engine


async def take_turn(engine: Engine, message: Message, output: Output | None = None) -> Reply:
    engine.check_running()
    _check(message)
    message = evolve(
        message,
        text=engine.mask(message.text),
        attachments=[
            evolve(a, description=engine.mask(a.description)) for a in message.attachments
        ],
        role="user",
        reply_to=None,
    )
    async with engine.rooms.turn(message):
        await engine.wait_until_ready()
        await anyio.lowlevel.checkpoint()
        turn = _Turn(engine, message, output)
        reply = await turn.take()
    if output:
        output.conclude(reply.text)
    if turn.is_new:
        await evaluate_after(engine, turn.message, reply)
    return reply


def _check(message: Message) -> None:
    if len(message.text) > MAX_MESSAGE_BYTES or len(message.text.encode()) > MAX_MESSAGE_BYTES:
        raise MessageError("the message is longer than 1 MB", remedy="Send it in parts.")
    if not message.text.strip() and not message.attachments:
        raise MessageError("the message is empty", remedy="Send some text or an attachment.")
    for attachment in message.attachments:
        if len(attachment.data) > MAX_ATTACHMENT_BYTES:
            raise MessageError(
                f"the attachment {attachment.name!r} is larger than 20 MB",
                remedy="Send a smaller file.",
            )


class _Turn:
    def __init__(self, engine: Engine, message: Message, output: Output | None) -> None:
        self.message = message
        self.is_new = True
        self._engine = engine
        self._output = output
        self._failed = False

    async def take(self) -> Reply:
        history = self._engine.history
        if not await history.add(self.message) and (reply := await self._earlier_reply()):
            self.is_new = False
            return reply
        with tracing() as spans:
            try:
                await self._emit(EventType.MESSAGE_RECEIVED)
                text = await self._send(await self._answer())
            except ElizaError as error:
                reply = Reply(spans=tuple(spans))
                await self._emit(EventType.RUN_ENDED, reply=reply, error=str(error))
                raise
        reply = Reply(text=text, failed=self._failed, spans=tuple(spans))
        await self._emit(EventType.RUN_ENDED, reply=reply, error="")
        return reply

    async def _earlier_reply(self) -> Reply | None:
        """For a message seen before: its outcome, or None if the turn can safely be taken now."""
        stored = await self._engine.history.of_turn(self.message)
        for message in stored:
            if message.role == "blocked":
                return Reply()
            if message.role == "assistant":
                return Reply(text=message.text)
        if names := dict.fromkeys(message.text for message in stored if message.role == "action"):
            text = (
                f"I was interrupted after starting {', '.join(names)}, so the outcome is unknown. "
                "I have not run it again."
            )
            return Reply(text=await self._send(text))
        return None

    async def _answer(self) -> str:
        engine = self._engine
        message = await evaluate_before(engine, self.message)
        if message is not self.message:
            self.message = message
            await engine.history.update(message)
        if message.role == "blocked":
            return ""
        history = await engine.history.ending_with(message, engine.options.conversation_length)
        name = command_name(message.text)
        command = engine.registry.components.find_action(name) if name else None
        if not command and not await should_respond(engine, history):
            return ""
        state = await engine.compose_state(message, history)
        actions = TurnActions(engine, message, state, self._show_action)
        if command:
            result = await actions.run_command(*command)
            self._failed = not result.success
            return outcome_text(result)
        return await Planner(engine, state, actions, self._output).answer()

    async def _send(self, text: str) -> str:
        if not text:
            return ""
        engine = self._engine
        reply = answer_to(
            self.message, engine.mask(text), role="assistant", author=engine.character
        )
        await engine.history.add(reply)
        await engine.events.emit(EventType.MESSAGE_SENT, message=reply)
        return reply.text

    def _show_action(self, call: ToolCall) -> None:
        if self._output:
            self._output.put(call)

    async def _emit(self, event: EventType, **data: object) -> None:
        await self._engine.events.emit(event, message=self.message, **data)
