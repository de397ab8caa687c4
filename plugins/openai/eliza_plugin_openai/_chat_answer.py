"""Reading a Chat Completions answer."""

import json

from attrs import define, evolve, field

from eliza_core import TextResponse, ToolCall, Usage

from ._endpoint import Endpoint, Json
from ._wire import without_none

_TRUNCATED = {"length", "model_length", "model_context_window_exceeded"}
_BLOCKED = {"content_filter", "sensitive"}
_FAILED = {"error", "network_error", "insufficient_system_resource"}


@define
class _Call:
    id: str | None
    name: str = ""
    arguments: str = ""

    def finished(self) -> ToolCall:
        call = ToolCall(name=self.name, arguments=self.arguments)
        return evolve(call, id=self.id) if self.id else call


@define
class ChatReader:
    """Gathers one answer, from the chunks of a stream or from a whole body."""

    _endpoint: Endpoint
    _text: list[str] = field(factory=list)
    _refusal: str = ""
    _calls: list[_Call] = field(factory=list)
    _call_at: dict[int | None, _Call] = field(factory=dict)
    _provider_data: Json = field(factory=dict)
    _usage: Usage = field(factory=Usage)
    _model: str = ""
    _finish: str | None = None

    def read_whole(self, body: Json) -> None:
        choice = body["choices"][0]
        message = choice["message"]
        calls = [{**call, "index": at} for at, call in enumerate(message.get("tool_calls") or [])]
        delta = {**message, "tool_calls": calls}
        self._finish = "stop"
        self.read_event({**body, "choices": [{**choice, "delta": delta}]})

    def read_event(self, chunk: Json) -> str:
        """Take in a chunk and return its text, which is empty while the model thinks."""
        self._model = chunk.get("model") or self._model
        if usage := chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage"):
            self._usage = _usage(usage)
        if not chunk.get("choices"):
            return ""
        choice = chunk["choices"][0]
        if choice.get("error"):
            raise self._endpoint.late_error(choice["error"])
        self._finish = choice.get("finish_reason") or self._finish
        delta = choice.get("delta") or {}
        self._refusal += delta.get("refusal") or ""
        self._read_reasoning(delta)
        for fragment in delta.get("tool_calls") or []:
            self._read_call(fragment)
        self._text.append(_text(delta.get("content") or ""))
        return self._text[-1]

    def response(self) -> TextResponse:
        if self._finish is None:
            raise self._endpoint.interrupted("the stream ended early")
        if self._finish in _FAILED:
            raise self._endpoint.interrupted(f"the server stopped with {self._finish}")
        if self._refusal or self._finish in _BLOCKED:
            raise self._endpoint.refused(self._refusal or self._finish)
        return TextResponse(
            text="".join(self._text),
            tool_calls=[call.finished() for call in self._calls],
            usage=self._usage,
            truncated=self._finish in _TRUNCATED,
            provider_data=self._provider_data or None,
            model=self._model or self._endpoint.model,
        )

    def _read_call(self, fragment: Json) -> None:
        index, id_ = fragment.get("index"), fragment.get("id")
        call = self._call_at.get(index)
        # Some servers give every call the same index, or none.
        if call is None or (id_ and id_ != call.id):
            call = self._call_at[index] = _Call(id_)
            self._calls.append(call)
        function = fragment.get("function") or {}
        arguments = function.get("arguments") or ""
        call.name = function.get("name") or call.name
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)

    def _read_reasoning(self, delta: Json) -> None:
        data = self._provider_data
        if thought := delta.get("reasoning_content"):
            data["reasoning_content"] = data.get("reasoning_content", "") + thought
        for fragment in delta.get("reasoning_details") or []:
            _add_detail(data.setdefault("reasoning_details", []), fragment)


def _add_detail(details: list[Json], fragment: Json) -> None:
    """Rejoin a block of reasoning that came in fragments: its signature covers the whole."""
    key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(fragment.get("type", ""))
    last = details[-1] if details else {}
    continues = all(last.get(name) == fragment.get(name) for name in ("type", "index"))
    if key and continues and not last.get("signature"):
        last |= without_none(fragment) | {key: (last.get(key) or "") + (fragment.get(key) or "")}
    else:
        details.append(dict(fragment))


def _text(content: str | list[Json]) -> str:
    """Mistral's reasoning models answer with a list of parts, their thoughts among them."""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


def _usage(usage: Json) -> Usage:
    prompt, completion, total = (
        int(usage.get(f"{name}_tokens") or 0) for name in ("prompt", "completion", "total")
    )
    # xAI counts reasoning in the total alone.
    return Usage(input_tokens=prompt, output_tokens=max(completion, total - prompt))
