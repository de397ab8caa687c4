"""Limits, masking and evaluators: the checks on a message before and after its turn."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import suppress

import anyio.lowlevel
from attrs import evolve

from ..._contracts.components import Evaluator, EvaluatorContext
from ..._contracts.core_settings import ACTION_TIMEOUT, PROVIDER_TIMEOUT
from ..._contracts.errors import MessageError
from ..._contracts.files import masked_files
from ..._contracts.limits import MAX_ATTACHMENT_BYTES, MAX_MESSAGE_BYTES, shorten
from ..._contracts.messages import Attachment, Message, Reply
from ..calls.boundary import Boundary, CallError, CallSite, as_verdict, ignore
from ..calls.tasks import Tasks
from ..host.registry import Components, Entries

_MAX_IN_BACKGROUND = 1_000
_WITHHELD = "[withheld]"
_UNSCREENED = Attachment(media_type="application/x-eliza-unscreened")
"""Marks a message that is stored as `blocked` only because it has no verdict yet."""


def accept(message: Message, mask: Callable[[str], str], *, may_be_empty: bool = False) -> Message:
    """Return the message with its secrets masked. Raises `MessageError` if it is past a limit."""
    if not isinstance(message, Message):
        raise MessageError(
            f"a {type(message).__name__} is not a Message", remedy="For plain text, use chat()."
        )
    if _is_too_long(message.text):
        raise MessageError("the message is longer than 1 MB", remedy="Send it in parts.")
    if _is_too_long(message.quote):
        raise MessageError("the quote is longer than 1 MB", remedy="Quote less of it.")
    if not (may_be_empty or message.text.strip() or message.quote.strip() or message.attachments):
        raise MessageError("the message is empty", remedy="Send some text or an attachment.")
    labels = [message.id, message.source, message.room, message.user, message.user_name]
    for attachment in message.attachments:
        labels += (attachment.name, attachment.media_type, attachment.description)
        if len(attachment.data) > MAX_ATTACHMENT_BYTES:
            raise MessageError(
                f"the attachment {mask(attachment.name)[:200]!r} is larger than 20 MB",
                remedy="Send a smaller file.",
            )
    if sum(map(len, labels)) > MAX_MESSAGE_BYTES:
        raise MessageError(
            "the message's ids, names and descriptions are longer than 1 MB together",
            remedy="Shorten them.",
        )
    return evolve(
        message,
        text=mask(message.text),
        quote=mask(message.quote),
        user_name=mask(message.user_name),
        attachments=masked_files(message.attachments, mask),
        role="user",
        reply_to=None,
        created_at=_as_time(message.created_at),
        details={},
    )


def _as_time(value: float) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if not math.isnan(seconds := float(value)):
            return seconds
    raise MessageError(
        "the message's created_at is no number", remedy="Give seconds since 1970, or leave it out."
    )


def was_blocked(stored: Message) -> bool:
    return stored.role == "blocked" and _UNSCREENED not in stored.attachments


class Screening:
    """The evaluators of one snapshot."""

    def __init__(
        self, components: Components, boundary: Boundary, mask: Callable[[str], str]
    ) -> None:
        self._components = components
        self._boundary = boundary
        self._mask = mask

    def unscreened(self, message: Message) -> Message:
        """Return `message` as it is stored until it has passed: out of every model's sight."""
        if not self._components.pre_evaluators:
            return message
        return evolve(message, role="blocked", attachments=[*message.attachments, _UNSCREENED])

    async def screen(self, message: Message) -> Message:
        """Return the message as the `pre` evaluators leave it. They get its quote too."""
        with await self._components.hold(lambda each: each.pre_evaluators) as evaluators:
            message = await self._evaluate(evaluators, message)
            if message.role == "blocked" or not message.quote:
                return message
            quote = await self._evaluate_part(evaluators, message, message.quote)
        return message if quote == message.quote else evolve(message, quote=quote)

    async def screen_file(self, message: Message, text: str) -> str:
        """Return the text of one of the message's files as the `pre` evaluators leave it."""
        with await self._components.hold(lambda each: each.pre_evaluators) as evaluators:
            return await self._evaluate_part(evaluators, message, text)

    async def screen_history(self, messages: Iterable[Message]) -> list[Message]:
        """Put what was said elsewhere through the rules for a message that starts a turn."""
        accepted = []
        for message in messages:
            accepted.append(evolve(accept(message, self._mask), role=message.role))
            if message.role not in ("user", "assistant"):
                raise MessageError(
                    f"a message with the role {message.role!r} cannot be part of a history",
                    remedy='Give it the role "user" or "assistant".',
                )
            await anyio.lowlevel.checkpoint()
        return [await self.screen(each) if each.role == "user" else each for each in accepted]

    async def evaluate_after(self, message: Message, reply: Reply, background: Tasks) -> None:
        """Start the `post` evaluators. The reply waits for them only if too many are behind."""

        def due(offered: Components) -> Entries[Evaluator]:
            return [entry for entry in offered.post_evaluators if reply.text or entry[1].always_run]

        async def run() -> None:
            with hold as evaluators:
                calls = [
                    self._boundary.start(
                        CallSite(slot, "evaluator", evaluator.name, ACTION_TIMEOUT),
                        evaluator.handler,
                        EvaluatorContext(runtime=slot.runtime, message=message, reply=reply),
                        convert=ignore,
                    )
                    for slot, evaluator in evaluators
                ]
                await self._boundary.finish_all(calls)

        if not due(self._components):
            return
        hold = await self._components.hold(due, optional=True)
        if len(background) < _MAX_IN_BACKGROUND:
            background.start_unwatched(run)
        else:
            await run()

    async def _evaluate_part(
        self, evaluators: Entries[Evaluator], message: Message, text: str
    ) -> str:
        part = await self._evaluate(
            evaluators, evolve(message, text=text, quote="", attachments=())
        )
        return _WITHHELD if part.role == "blocked" else part.text

    async def _evaluate(self, evaluators: Entries[Evaluator], message: Message) -> Message:
        for slot, evaluator in evaluators:
            site = CallSite(slot, "evaluator", evaluator.name, PROVIDER_TIMEOUT)
            context = EvaluatorContext(runtime=slot.runtime, message=message)
            try:
                verdict = await self._boundary.call(
                    site, evaluator.handler, context, convert=as_verdict
                )
            except CallError:
                continue  # The boundary has logged it.
            if verdict.text is not None:
                message = evolve(message, text=shorten(self._mask(verdict.text), MAX_MESSAGE_BYTES))
            if verdict.block:
                return evolve(message, role="blocked")
        return message


def _is_too_long(text: str) -> bool:
    return len(text) > MAX_MESSAGE_BYTES or len(text.encode()) > MAX_MESSAGE_BYTES
