"""Chatting under /api."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import anyio.to_thread
from attrs import asdict
from starlette.requests import Request
from starlette.responses import Response

from eliza_core import ElizaError, Message, Reply, Runtime

from ._bodies import (
    MAX_LARGE_BODY,
    MEGABYTE,
    bad_request,
    json_response,
    keys,
    read_object,
    usage_json,
)
from ._errors import explain
from ._files import read_files, reply_files
from ._state import SOURCE, ApiState
from ._turns import Emit, EventStream, streamed_turn, take_turn

_MAX_TEXTS = 50


async def chat(state: ApiState, request: Request) -> Response:
    message = await _read_message(request)
    with state.running(message):
        reply = await take_turn(state.runtime, message)
    outcome = await _outcome(state.runtime, request, message, reply)
    return json_response({"text": reply.text, **outcome})


async def chat_stream(state: ApiState, request: Request) -> Response:
    return EventStream(partial(_write_events, state, request, await _read_message(request)))


async def _read_message(request: Request) -> Message:
    has_files = request.query_params.get("files") == "true"
    body = await read_object(request, MAX_LARGE_BODY if has_files else MEGABYTE)
    if not isinstance(body.get("text"), str):
        raise bad_request("'text' must be given, as text")
    ids = keys(body, "room", "user", "id")
    files = read_files(body.get("attachments", [])) if has_files else ()
    return Message(text=body["text"], source=SOURCE, is_owner=True, attachments=files, **ids)


async def _write_events(state: ApiState, request: Request, message: Message, emit: Emit) -> None:
    runtime = state.runtime
    with state.running(message) as draft:
        async with streamed_turn(runtime, message) as stream:
            await emit(None)
            try:
                async for item in stream.with_actions():
                    if isinstance(item, str):
                        draft.append(item)
                        await emit({"type": "token", "text": item})
                    else:
                        await emit({"type": "action", "name": item.name})
            except ElizaError as error:
                await emit({"type": "error", "message": explain(error, runtime).text})
            else:
                outcome = await _outcome(runtime, request, message, stream.reply)
                await emit({"type": "done", "fullText": stream.reply.text, **outcome})


async def _outcome(
    runtime: Runtime, request: Request, message: Message, reply: Reply
) -> dict[str, Any]:
    return {
        "agentName": runtime.character.name,
        "attachments": await reply_files(runtime, request, message, reply),
        "approvals": [asdict(approval) for approval in reply.approvals],
        "usage": usage_json(reply.usage),
        "stopped": reply.stopped,
    }


async def commands(state: ApiState, request: Request) -> Response:
    return json_response({"commands": list(map(asdict, state.runtime.commands))})


async def markdown(state: ApiState, request: Request) -> Response:
    texts = (await read_object(request, MAX_LARGE_BODY)).get("texts")
    if not isinstance(texts, list) or len(texts) > _MAX_TEXTS or set(map(type, texts)) - {str}:
        raise bad_request(f"'texts' must be a list of at most {_MAX_TEXTS} texts")
    return json_response({"html": await anyio.to_thread.run_sync(_render, texts)})


def _render(texts: Sequence[str]) -> list[str | None]:
    from ._markdown import to_html

    return list(map(to_html, texts))


async def turns(state: ApiState, request: Request) -> Response:
    return json_response(await state.turns.summaries())
