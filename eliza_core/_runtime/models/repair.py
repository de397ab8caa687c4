"""Judging a model's answer, and asking again when it is cut short or malformed."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from attrs import evolve

from ..._config.settings.cascade import Cascade
from ..._config.settings.core import core_value
from ..._contracts.core_settings import REPAIRS_BY_LEVEL, VALIDATION_LEVEL
from ..._contracts.json_types.faults import MisfitError, list_faults
from ..._contracts.models import ChatMessage, TextRequest, TextResponse, ToolCall
from ..._validation.schemas import Document
from .markup import has_written_call

_PARSE_TOOL_CALLS = (
    "The server does not parse this model's tool calls. Switch that on (--jinja for llama.cpp; "
    "--enable-auto-tool-choice and --tool-call-parser for vLLM), or use another model."
)


def repair_budget(cascade: Cascade) -> int:
    return REPAIRS_BY_LEVEL[(core_value(cascade, VALIDATION_LEVEL) or "fast").lower()]


class Judgement(NamedTuple):
    """The sound part of an answer, what is wrong with the whole, and whether that part will do."""

    response: TextResponse
    fault: str = ""
    usable: bool = True
    remedy: str = "Try again, use a stronger model, or allow more repairs with VALIDATION_LEVEL."


def judge(request: TextRequest, response: TextResponse) -> Judgement:
    if request.tools and has_written_call(response.text):
        # It is never run: the model may be quoting what a stranger wrote.
        response = evolve(response, text="")
        if not response.tool_calls:
            return Judgement(response, "has a tool call as text", False, _PARSE_TOOL_CALLS)
    has_text = bool(response.text.strip())
    if response.tool_calls:
        calls = [_with_parsed_arguments(call) for call in response.tool_calls]
        # A call that was cut short may parse and still lack arguments, so none of them runs.
        if response.truncated or None in calls:
            fault = "was cut short" if response.truncated else "has malformed tool arguments"
            return Judgement(evolve(response, tool_calls=()), fault, has_text)
        return Judgement(evolve(response, tool_calls=tuple(filter(None, calls))))
    if request.schema is not None:
        return _judge_json(response, request.schema)
    if response.truncated:
        return Judgement(response, "was cut short", has_text)
    # After an action, a model may have nothing to add to its result.
    if not has_text and not (request.messages and request.messages[-1].role == "tool"):
        return Judgement(response, "is empty", usable=False)
    return Judgement(response)


def repair_request(request: TextRequest, judgement: Judgement) -> TextRequest:
    text = judgement.response.text
    answer = [ChatMessage(role="assistant", text=text)] if text.strip() else []
    ask = f"Your last answer {judgement.fault}. Answer again, briefly and in the form required."
    return evolve(
        request, messages=[*request.messages, *answer, ChatMessage(role="user", text=ask)]
    )


def _with_parsed_arguments(call: ToolCall) -> ToolCall | None:
    if not isinstance(call.arguments, str):
        return call
    try:
        arguments = json.loads(call.arguments.strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return evolve(call, arguments=arguments or {}) if isinstance(arguments, dict | None) else None


def _judge_json(response: TextResponse, schema: Mapping[str, Any]) -> Judgement:
    from ..._validation.fitting import fit_to_schema

    try:
        data = _first_json(response.text)
    except (ValueError, RecursionError):
        return Judgement(response, "is not valid JSON", usable=False)
    try:
        data, faults = fit_to_schema(data, Document(schema))
    except MisfitError as error:
        faults = list(error.faults)
    if faults:
        return Judgement(response, f"does not fit the schema ({list_faults(faults)})", usable=False)
    return Judgement(evolve(response, data=data))


def _first_json(text: str) -> Any:
    """Read JSON that may stand in a code fence, or between sentences."""
    try:
        return json.loads(text)
    except ValueError:
        start = min((at for at in map(text.find, "{[") if at >= 0), default=0)
        return json.JSONDecoder().raw_decode(text, start)[0]
