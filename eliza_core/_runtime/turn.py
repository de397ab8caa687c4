"""One turn, from a message to its stored reply."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import anyio
from attrs import evolve

from .._contracts.errors import ElizaError, MessageError, NotRunningError
from .._contracts.events import EventType
from .._contracts.limits import MAX_ATTACHMENT_BYTES, MAX_MESSAGE_BYTES
from .._contracts.messages import Message, Reply
from .._contracts.models import ToolCall
from .actions import TurnActions
from .attachments import read_attachments
from .attention import should_respond
from .commands import command_name
from .evaluators import evaluate_after, evaluate_before
from .history import answer_to
from .planning import Planner, outcome_text
from .streaming import Output
from .tracing import tracing

if TYPE_CHECKING:
    from .engine import Engine


def _check(message: Message) -> None:
    if not isinstance(message, Message):
        raise MessageError(
            f"a {type(message).__name__} is not a Message", remedy="For plain text, use chat()."
        )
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


class Turn:
    """Creating one accepts the message, or raises. It then has its place, and must be taken."""

    def __init__(self, engine: Engine, message: Message, output: Output | None = None) -> None:
        engine.check_running()
        _check(message)
        mask = engine.mask
        self._message = evolve(
            message,
            text=mask(message.text),
            attachments=[evolve(a, description=mask(a.description)) for a in message.attachments],
            role="user",
            reply_to=None,
        )
        self._engine = engine
        self._output = output
        self._failed = False
        self._ticket = engine.rooms.admit(message)

    async def take(self) -> Reply:
        engine, ticket = self._engine, self._ticket
        with engine.rooms.holding(ticket):
            await ticket.called.wait()
            await engine.wait_until_ready()
            with ticket.scope:
                async with engine.history.room_lock(self._message):
                    is_new = await engine.history.add(self._message)
                    earlier = None if is_new else await self._earlier_reply()
                    reply = earlier or await self._run()
            if ticket.scope.cancelled_caught:
                await engine.history.add(self._message)  # In case its turn had not begun.
                raise NotRunningError(
                    "the runtime stopped before this turn was finished. The message is stored, "
                    "and the outcome of any action is unknown",
                    remedy="Offer it again under the same id after a restart.",
                )
        if self._output:
            self._output.conclude(reply.text)
        if not earlier:
            await evaluate_after(engine, self._message, reply)
        return reply

    async def _run(self) -> Reply:
        with tracing() as spans:
            try:
                await self._emit(EventType.MESSAGE_RECEIVED)
                text = await self._send(await self._answer())
            except ElizaError as error:
                await self._end(Reply(spans=tuple(spans)), str(error))
                raise
            except anyio.get_cancelled_exc_class():
                end = partial(self._end, Reply(spans=tuple(spans)), "the turn was cancelled")
                self._engine.afterwork.start_unwatched(end)
                raise
        reply = Reply(text=text, failed=self._failed, spans=tuple(spans))
        await self._end(reply)
        return reply

    async def _end(self, reply: Reply, error: str = "") -> None:
        await self._emit(EventType.RUN_ENDED, reply=reply, error=error)

    async def _earlier_reply(self) -> Reply | None:
        """For a message seen before: its outcome, or None if the turn can safely be taken now."""
        stored = await self._engine.history.of_turn(self._message)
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
        message = await self._replace(await evaluate_before(engine, self._message))
        if message.role == "blocked":
            return ""
        history = await engine.history.ending_with(message, engine.options.conversation_length)
        name = command_name(message.text)
        command = engine.registry.components.find_action(name) if name else None
        withheld = engine.registry.withholding(name) if name and not command else None
        if withheld and message.is_owner:
            self._failed = True
            return f"/{name} cannot run, because {withheld}"
        if not command and not await should_respond(engine, history):
            return ""
        if message.attachments:
            message = history[-1] = await self._replace(await read_attachments(engine, message))
        state = await engine.compose_state(message, history)
        actions = TurnActions(engine, message, state, self._show_action)
        if command:
            result = await actions.run_command(*command)
            self._failed = not result.success
            return outcome_text(result)
        return await Planner(engine, state, actions, self._output).answer()

    async def _replace(self, message: Message) -> Message:
        if message is not self._message:
            self._message = message
            await self._engine.history.update(message)
        return message

    async def _send(self, text: str) -> str:
        if not text:
            return ""
        engine = self._engine
        reply = answer_to(
            self._message, engine.mask(text), role="assistant", author=engine.character
        )
        await engine.history.add(reply)
        await engine.events.emit(EventType.MESSAGE_SENT, message=reply)
        return reply.text

    def _show_action(self, call: ToolCall) -> None:
        if self._output:
            self._output.put(call)

    async def _emit(self, event: EventType, **data: object) -> None:
        await self._engine.events.emit(event, message=self._message, **data)
