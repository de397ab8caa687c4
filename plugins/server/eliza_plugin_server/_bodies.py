"""Reading requests and writing JSON."""

import json
from collections.abc import Mapping
from contextlib import aclosing, suppress
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from eliza_core import Usage

MEGABYTE = 1024 * 1024
MAX_LARGE_BODY = 30 * MEGABYTE
"""Enough for the largest attachment, in base64."""

_MAX_KEY_CHARACTERS = 256
_MAX_PUNCTUATION = MEGABYTE
_BUDGET_BYTES = 64 * MEGABYTE


def bad_request(problem: str) -> HTTPException:
    return HTTPException(400, problem)


class BodyBudget:
    """The memory that some callers' unfinished bodies may take between them."""

    def __init__(self) -> None:
        self.left = _BUDGET_BYTES


async def read_body(
    request: Request, limit: int = MEGABYTE, *, budget: BodyBudget | None = None
) -> bytes:
    too_large = HTTPException(413, f"the body is larger than {limit // MEGABYTE} MB")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and float(declared) > limit:
        raise too_large
    body, budget = bytearray(), budget or BodyBudget()
    try:
        async with aclosing(request.stream()) as chunks:
            async for chunk in chunks:
                body += chunk
                budget.left -= len(chunk)
                if len(body) > limit:
                    raise too_large
                if budget.left < 0:
                    raise HTTPException(429, "too many bodies are arriving", {"Retry-After": "1"})
    except ClientDisconnect:
        raise bad_request("the body was cut short") from None
    finally:
        budget.left += len(body)
    return bytes(body)


async def read_object(request: Request, limit: int = MEGABYTE) -> dict[str, Any]:
    body = await read_body(request, limit)
    # Parsing cannot be interrupted, and its time and memory go by the number of values.
    if sum(map(body.count, (b",", b"[", b"{"))) > _MAX_PUNCTUATION:
        raise HTTPException(413, "the body has over a million commas and brackets")
    try:
        value = json.loads(body)
    except ValueError as error:
        raise bad_request(f"the body is not valid JSON: {error}") from None
    except RecursionError:
        raise bad_request("the body is nested too deeply") from None
    if not isinstance(value, dict):
        raise bad_request("the body must be a JSON object")
    return value


def keys(body: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """Return those of the named ids that are given. Each is a short text or a whole number."""
    given = {name: body[name] for name in names if body.get(name) not in (None, "")}
    for name, value in given.items():
        if type(value) not in (str, int) or len(str(value)) > _MAX_KEY_CHARACTERS:
            raise bad_request(f"'{name}' must be text of at most {_MAX_KEY_CHARACTERS} characters")
    return {name: str(value) for name, value in given.items()}


def number(query: Mapping[str, str], name: str, allowed: range, *, default: int) -> int:
    with suppress(ValueError):
        if (value := int(query.get(name, default))) in allowed:
            return value
    raise bad_request(f"'{name}' must be a whole number from {allowed[0]} to {allowed[-1]}")


def usage_json(usage: Usage) -> dict[str, int]:
    return {
        "inputTokens": usage.input_tokens,
        "outputTokens": usage.output_tokens,
        "cachedTokens": usage.cached_tokens,
    }


def json_response(
    data: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Escaped to ASCII, so that a lone surrogate in someone's text cannot break it."""
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **(headers or {})}
    return Response(json.dumps(data), status, headers, "application/json")
