"""Asking a model: retries, repairs and fallbacks."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import anyio
from attrs import evolve

from ..._config.settings.cascade import Cascade
from ..._config.settings.core import core_value
from ..._contracts.components import EventType
from ..._contracts.core_settings import (
    MODEL_MAX_TOKENS,
    MODEL_REASONING_EFFORT,
    MODEL_RETRIES,
    MODEL_TEMPERATURE,
)
from ..._contracts.errors import ModelError, PromptTooLongError
from ..._contracts.models import (
    ChatMessage,
    EmbeddingRequest,
    FileRequest,
    ImageRequest,
    ModelType,
    TextRequest,
    TextResponse,
)
from ..._secrets.masking import masked
from ..calls.boundary import Boundary
from ..calls.tasks import backoff
from ..calls.tracing import count_tokens, current_message
from ..host.events import emit
from ..host.registry import Registry
from .answers import FILE_TYPES, DeclinedError, ModelCaller, TextSink
from .prompt import well_formed
from .repair import judge, repair_budget, repair_request
from .routing import Routing, Target

_LONGEST_WAIT = 30.0

_REQUEST_TYPES: dict[str, type] = {
    ModelType.TEXT_SMALL: TextRequest,
    ModelType.TEXT_LARGE: TextRequest,
    ModelType.TEXT_EMBEDDING: EmbeddingRequest,
    ModelType.IMAGE_DESCRIPTION: ImageRequest,
}


class Models:
    def __init__(
        self,
        registry: Registry,
        boundary: Boundary,
        cascade: Cascade,
        mask: Callable[[str], str],
    ) -> None:
        self._routing = Routing(registry, cascade)
        self._caller = ModelCaller(boundary, cascade.secrets)
        self._secrets = cascade.secrets
        self._mask = mask
        self._registry = registry
        self._boundary = boundary
        self.hold = self._routing.hold
        self.targets = self._routing.targets
        self._retries = cascade.get(MODEL_RETRIES)
        self._repairs = repair_budget(cascade)
        effort = core_value(cascade, MODEL_REASONING_EFFORT)
        defaults: dict[str, Any] = {
            "temperature": core_value(cascade, MODEL_TEMPERATURE),
            "max_tokens": core_value(cascade, MODEL_MAX_TOKENS),
            "reasoning_effort": effort and effort.lower(),
        }
        self._defaults = {name: value for name, value in defaults.items() if value is not None}

    def first_target(self, model_type: str) -> Target | None:
        targets = self.targets(model_type)
        if model_type in FILE_TYPES:
            targets += self.targets(model_type, is_custom=True)
        return next((target for target in targets if isinstance(target, Target)), None)

    async def use(
        self,
        model_type: str,
        request: Any,
        sink: TextSink | None = None,
        *,
        provider: str | None = None,
    ) -> Any:
        """Try each target until one answers, or has sent text to `sink`. Raises `ModelError`."""
        request = self._masked(_as_request(model_type, request))
        if model_type in FILE_TYPES and not isinstance(request, FileRequest):
            return await self._custom_answer(model_type, request, provider)
        if model_type == ModelType.TEXT_LARGE:
            unset = {k: v for k, v in self._defaults.items() if getattr(request, k) is None}
            request = evolve(request, **unset) if unset else request
        with await self.hold(model_type, provider) as targets:
            return await self._first_answer(targets, request, sink)

    async def _custom_answer(self, model_type: str, request: Any, provider: str | None) -> Any:
        """Pass over the handlers that take only a `FileRequest`. After a failure, ask no other."""
        with await self.hold(model_type, provider, is_custom=True) as targets:
            for target in targets:
                with suppress(DeclinedError):
                    return await self._first_answer([target], request, None)
        raise _wrong_request(model_type, request, FileRequest)

    async def _first_answer(
        self, targets: list[Target | ModelError], request: Any, sink: TextSink | None
    ) -> Any:
        errors: list[ModelError] = []
        for target in targets:
            if isinstance(target, ModelError):
                errors.append(target)
                continue
            if errors:
                target.slot.logger.warning("falling back to %s: %s", target.slot.id, errors[-1])
            try:
                return await self._ask(target, _addressed(request, target), sink)
            except ModelError as error:
                errors.append(error)
                if sink and sink.used:
                    break
        raise _combined(errors)

    async def _ask(self, target: Target, request: Any, sink: TextSink | None) -> Any:
        if not isinstance(request, TextRequest):
            return await self._call(target, request, sink)
        attempt = request
        for _ in range(self._repairs + 1):
            response: TextResponse = await self._call(target, well_formed(attempt), sink)
            judgement = judge(request, response)
            if not judgement.fault or (sink and sink.used):
                break
            attempt = repair_request(request, judgement)
        if not judgement.usable:
            problem = f"the answer from plugin {target.slot.id} {judgement.fault}"
            raise ModelError(problem, remedy=judgement.remedy)
        return judgement.response

    async def _call(self, target: Target, request: Any, sink: TextSink | None) -> Any:
        for failures in count(1):
            try:
                response = await self._caller.call(target.slot, target.model_type, request, sink)
                break
            except ModelError as error:
                wait = error.retry_after
                if wait is None:
                    wait = backoff(failures, first=0.5, longest=_LONGEST_WAIT)
                hopeless = failures > self._retries or wait > _LONGEST_WAIT
                if not error.retryable or hopeless or (sink and sink.used):
                    raise
                target.slot.logger.info("trying again in %.1f s: %s", wait, error.problem)
            await anyio.sleep(max(wait, 0))
        if isinstance(request, TextRequest | ImageRequest | FileRequest):
            count_tokens(response.usage)
        await emit(
            self._registry.components,
            self._boundary,
            EventType.MODEL_USED,
            model_type=target.model_type,
            provider=target.slot.id,
            response=response,
            message=current_message(),
        )
        return response

    def _masked(self, request: Any) -> Any:
        mask = self._mask
        if not self._secrets.replacements:
            return request
        if isinstance(request, TextRequest):
            messages = [_with_text(message, mask) for message in request.messages]
            tools = [
                evolve(
                    tool,
                    description=mask(tool.description),
                    parameters=masked(tool.parameters, mask),
                )
                for tool in request.tools
            ]
            return evolve(request, system=mask(request.system), messages=messages, tools=tools)
        if isinstance(request, EmbeddingRequest):
            return evolve(request, texts=[mask(text) for text in request.texts])
        if isinstance(request, ImageRequest):
            return evolve(request, prompt=mask(request.prompt))
        return request


def _with_text(message: ChatMessage, change: Callable[[str], str]) -> ChatMessage:
    text = change(message.text)
    return message if text == message.text else evolve(message, text=text)


def _as_request(model_type: str, request: Any) -> Any:
    expected = _REQUEST_TYPES.get(model_type, object)
    if isinstance(request, expected):
        return request
    if isinstance(request, str) and expected is TextRequest:
        return TextRequest(messages=[ChatMessage(role="user", text=request)])
    if isinstance(request, str) and expected is EmbeddingRequest:
        return EmbeddingRequest(texts=[request])
    raise _wrong_request(model_type, request, expected)


def _wrong_request(model_type: str, request: object, expected: type) -> ModelError:
    return ModelError(
        f"a {model_type} model cannot be asked with a {type(request).__name__}",
        remedy=f"Pass a {expected.__name__}.",
    )


def _addressed(request: Any, target: Target) -> Any:
    """Name the target's model, and hold back the data that other providers left for themselves."""
    if isinstance(request, FileRequest):
        return evolve(request, model=request.model or target.model)
    if isinstance(request, TextRequest | ImageRequest):
        request = evolve(request, main_model=request.main_model or target.main_model)
    if not isinstance(request, TextRequest):
        return request
    messages = [
        message
        if message.provider_data is None or message.provider in ("", target.slot.id)
        else evolve(message, provider_data=None)
        for message in request.messages
    ]
    return evolve(request, messages=messages, model=request.model or target.model)


def _combined(errors: list[ModelError]) -> ModelError:
    if len(errors) == 1:
        return errors[0]
    too_long = any(isinstance(error, PromptTooLongError) for error in errors)
    return (PromptTooLongError if too_long else ModelError)(
        "no model answered: " + "; ".join(error.problem.rstrip(".") for error in errors),
        remedy=" ".join(dict.fromkeys(error.remedy for error in errors if error.remedy)),
    )
