"""The endpoints under /v1, in OpenAI's shapes."""

import time
from functools import partial
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from eliza_core import ElizaError, Message, Reply, Runtime, Usage

from ._bodies import MAX_LARGE_BODY, json_response, read_object
from ._errors import Failure, explain
from ._files import plain_name, reply_files
from ._openai_request import Completion, find_model, model_ids, parse_completion
from ._openai_rooms import in_room, leave_bookmark
from ._state import ApiState
from ._turns import Emit, EventStream, streamed_turn, take_turn

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def error_response(failure: Failure) -> Response:
    # OpenAI's clients repeat a request after a 5xx, which could run its actions again.
    advice = {"X-Should-Retry": "false"} if failure.status >= 500 else {}
    return json_response(_error(failure), failure.status, {**failure.headers, **advice})


def _error(failure: Failure) -> dict[str, Any]:
    general = "server_error" if failure.status >= 500 else "invalid_request_error"
    kind = _ERROR_TYPES.get(failure.status, general)
    return {"error": {"message": failure.text, "type": kind, "param": None, "code": None}}


async def models(state: ApiState, request: Request) -> Response:
    ids = model_ids(state.runtime.character.name)
    return json_response({"object": "list", "data": [_model(each) for each in ids]})


async def model(state: ApiState, request: Request) -> Response:
    agent = state.runtime.character.name
    if found := find_model(agent, request.path_params["id"]):
        return json_response(_model(found))
    raise HTTPException(404, f"there is no such model: use one of {', '.join(model_ids(agent))}")


def _model(model_id: str) -> dict[str, Any]:
    return {"id": model_id, "object": "model", "created": 0, "owned_by": "eliza"}


async def completions(state: ApiState, request: Request) -> Response:
    runtime = state.runtime
    body = await read_object(request, MAX_LARGE_BODY)
    completion = parse_completion(body, runtime.character.name)
    if completion.stream:
        return EventStream(partial(_stream, state, request, completion))
    async with in_room(state, completion) as message:
        with state.instructing(message, completion.instructions):
            reply = await take_turn(
                runtime, message, actions=completion.actions, history=completion.unstored_history
            )
    ending = await _conclude(runtime, request, completion, message, reply, reply.text)
    answer = {"role": "assistant", **ending, "content": reply.text + ending.get("content", "")}
    choice = {"index": 0, "message": answer, "finish_reason": "stop"}
    head = _head(completion, "chat.completion")
    return json_response(head | {"choices": [choice], "usage": _usage(reply.usage)})


async def _stream(state: ApiState, request: Request, completion: Completion, emit: Emit) -> None:
    async with in_room(state, completion) as message:
        await _write_chunks(state, request, completion, message, emit)


async def _write_chunks(
    state: ApiState, request: Request, completion: Completion, message: Message, emit: Emit
) -> None:
    runtime = state.runtime
    head = _head(completion, "chat.completion.chunk")
    if completion.include_usage:
        head["usage"] = None

    async def chunk(finish_reason: str | None = None, **delta: Any) -> None:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        await emit(head | {"choices": [choice]})

    pieces = []
    with state.instructing(message, completion.instructions):
        async with streamed_turn(
            runtime, message, actions=completion.actions, history=completion.unstored_history
        ) as stream:
            await chunk(role="assistant", content="")
            try:
                async for piece in stream:
                    pieces.append(piece)
                    await chunk(content=piece)
            except ElizaError as error:
                await emit(_error(explain(error, runtime)))
                return
    if ending := await _conclude(
        runtime, request, completion, message, stream.reply, "".join(pieces)
    ):
        await chunk(**ending)
    await chunk("stop")
    if completion.include_usage:
        await emit(head | {"choices": [], "usage": _usage(stream.reply.usage)})
    await emit("[DONE]")


async def _conclude(
    runtime: Runtime,
    request: Request,
    completion: Completion,
    message: Message,
    reply: Reply,
    text: str,
) -> dict[str, Any]:
    """Leave the bookmark, and return what follows `text`: the files, as links and as data."""
    files = await reply_files(runtime, request, message, reply)
    links = "".join(f"\n\n{_link(request, file['name'], file['url'])}" for file in files)
    if not reply.stopped:  # The conversation goes on from the answer to its /stop.
        await leave_bookmark(runtime, completion, message.room, text + links)
    return {"content": links, "attachments": files} if files else {}


def _link(request: Request, name: str, path: str | None) -> str:
    if path is None:
        return f"{plain_name(name)} is attached, but has no link: the agent has not stored it."
    return f"[{plain_name(name)}]({request.url.scheme}://{request.url.netloc}{path})"


def _head(completion: Completion, kind: str) -> dict[str, Any]:
    return {
        "id": f"chatcmpl-{completion.message.id}",
        "object": kind,
        "created": int(time.time()),
        "model": completion.model,
    }


def _usage(usage: Usage) -> dict[str, Any]:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }
