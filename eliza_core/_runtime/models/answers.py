"""One call to one model handler, whichever form its answer takes."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing
from functools import partial
from typing import Any

import anyio
from attrs import astuple, evolve

from ..._contracts.core_settings import MODEL_TIMEOUT
from ..._contracts.errors import ModelError, PluginError, PromptTooLongError
from ..._contracts.limits import MAX_MESSAGE_BYTES
from ..._contracts.models import (
    EmbeddingRequest,
    EmbeddingResponse,
    FileRequest,
    ImageRequest,
    ModelType,
    TextRequest,
    TextResponse,
    ToolCall,
    Usage,
)
from ..._secrets.masking import Secrets
from ..calls.boundary import Boundary, Call, CallError, CallSite, wrong_type
from ..calls.slot import Slot
from .markup import ReasoningFilter, ToolCallFilter, without_reasoning, without_unopened_reasoning

FILE_TYPES = (ModelType.TRANSCRIPTION, ModelType.DOCUMENT_TEXT)
"""These take a `FileRequest`, or a custom request: one of a plugin's own kind."""

_END = object()
_DECLINED = object()


class DeclinedError(ModelError):
    """A handler for one of `FILE_TYPES` has returned `NotImplemented`."""


class TextSink:
    """Passes streamed text on to a reader, and remembers whether any has gone out."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self.used = False
        self._write = write

    def __call__(self, text: str) -> None:
        if text:
            self.used = True
            self._write(text)


class _Relay:
    """Gives a sink the part of a streamed answer that a reader may see."""

    def __init__(self, sink: TextSink, secrets: Secrets, *, has_tools: bool) -> None:
        self._sink = sink
        self._reasoning = ReasoningFilter()
        self._calls = ToolCallFilter() if has_tools else None
        self._masker = secrets.stream()

    def feed(self, piece: str) -> None:
        self._pass_on(self._reasoning.feed(piece))

    def finish(self, answer: str) -> None:
        self._pass_on(self._reasoning.flush())
        rest = self._calls.flush(without_reasoning(answer)) if self._calls else ""
        self._sink(self._masker.feed(rest) + self._masker.flush())

    def _pass_on(self, text: str) -> None:
        self._sink(self._masker.feed(self._calls.feed(text) if self._calls else text))


class ModelCaller:
    def __init__(self, boundary: Boundary, secrets: Secrets) -> None:
        self._boundary = boundary
        self._secrets = secrets

    async def call(self, slot: Slot, model_type: str, request: Any, sink: TextSink | None) -> Any:
        """Return the handler's checked answer. Any failure is a `ModelError` naming the plugin."""

        async def job(call: Call[Any]) -> Any:
            handler = slot.plugin.models[model_type]
            answer = await self._boundary.invoke(slot, handler, slot.runtime, request, call=call)
            if answer is NotImplemented and model_type in FILE_TYPES:
                return _DECLINED
            if isinstance(request, EmbeddingRequest):
                return _as_embeddings(answer, request, slot)
            if not isinstance(request, TextRequest | ImageRequest | FileRequest):
                return answer
            if isinstance(answer, AsyncIterator | Iterator):
                has_tools = isinstance(request, TextRequest) and bool(request.tools)
                relay = _Relay(sink, self._secrets, has_tools=has_tools) if sink else None
                answer = await self._read_stream(answer, call, relay)
            response = _as_text(answer)
            text = response.text
            if not isinstance(request, FileRequest):  # A file's own words are no reasoning.
                text = without_unopened_reasoning(without_reasoning(text))
            return evolve(response, text=self._secrets.mask(text), provider=slot.id)

        site = CallSite(slot, "model", model_type, MODEL_TIMEOUT, quiet=True)
        try:
            answer = await self._boundary.finish(self._boundary.start_job(site, job))
        except CallError as failure:
            raise _as_model_error(failure, slot) from failure.__cause__
        if answer is _DECLINED:
            raise DeclinedError(f"the model of plugin {slot.id} takes no {type(request).__name__}")
        return answer

    async def _read_stream(self, stream: Any, call: Call[Any], relay: _Relay | None) -> object:
        """Read pieces of text, then optionally a `TextResponse` with whatever is not text."""
        texts: list[str] = []
        size, last = 0, TextResponse()
        async with aclosing(self._pieces(call, stream)) as pieces:
            async for piece in pieces:
                call.renew()
                if isinstance(piece, TextResponse):
                    last = piece
                    continue
                if not isinstance(piece, str):
                    raise wrong_type(piece, "text or a TextResponse, as a piece of its stream")
                size += len(piece)
                _check_size(size)
                texts.append(piece)
                if relay:
                    relay.feed(piece)
        if relay:
            relay.finish("".join(texts))
        return evolve(last, text="".join(texts) or last.text)

    async def _pieces(self, call: Call[Any], stream: Any) -> Any:
        slot = call.site.slot
        if isinstance(stream, Iterator):
            take = partial(self._boundary.invoke, slot, next, stream, _END, call=call)
            while (piece := await take()) is not _END:
                yield piece
            return
        try:
            async for piece in stream:
                yield piece
                # A stream that never waits must not hog the loop.
                await anyio.lowlevel.checkpoint()
        finally:
            if hasattr(stream, "aclose"):
                await stream.aclose()


def _check_size(characters: int) -> None:
    if characters > MAX_MESSAGE_BYTES:
        raise PluginError("its answer is longer than 1 MB")


def _as_text(answer: object) -> TextResponse:
    response = TextResponse(text=answer) if isinstance(answer, str) else answer
    if not isinstance(response, TextResponse):
        raise wrong_type(answer, "text, a TextResponse or a stream")
    if not isinstance(response.text, str):
        raise wrong_type(response.text, "a string, as its text")
    if not isinstance(response.usage, Usage) or not all(
        isinstance(count, int) for count in astuple(response.usage)
    ):
        response = evolve(response, usage=Usage())  # No reason to lose the answer.
    size = len(response.text)
    _check_size(size)
    calls = tuple(response.tool_calls)
    for call in calls:
        if not isinstance(call, ToolCall) or not isinstance(call.name, str):
            raise wrong_type(call, "a named ToolCall, among its tool calls")
        if not isinstance(call.arguments, Mapping | str):
            raise wrong_type(call.arguments, "a mapping or JSON text, as a call's arguments")
        size += len(call.name) + len(str(call.id)) + len(str(call.arguments))
        _check_size(size)
    return evolve(response, tool_calls=calls) if calls else response


def _as_embeddings(answer: object, request: EmbeddingRequest, slot: Slot) -> EmbeddingResponse:
    response = EmbeddingResponse(vectors=answer) if isinstance(answer, list) else answer
    if not isinstance(response, EmbeddingResponse):
        raise wrong_type(answer, "an EmbeddingResponse or a list of vectors")
    if len(response.vectors) != len(request.texts):
        raise PluginError(f"it gave {len(response.vectors)} vectors for {len(request.texts)} texts")
    if len({len(vector) for vector in response.vectors}) > 1:
        raise PluginError("it gave vectors of different widths")
    return evolve(response, model=response.model or slot.id, provider=slot.id)


def _as_model_error(failure: CallError, slot: Slot) -> ModelError:
    raised = failure.error
    problem = f"the model of plugin {slot.id} failed: {failure.cause}"
    if not isinstance(raised, ModelError):
        return ModelError(problem, remedy=failure.remedy)
    kind = PromptTooLongError if isinstance(raised, PromptTooLongError) else ModelError
    return kind(
        problem,
        remedy=failure.remedy if raised.remedy else "",
        retryable=raised.retryable,
        retry_after=raised.retry_after,
    )
