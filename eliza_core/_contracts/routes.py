"""HTTP handlers that depend on no web framework."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from attrs import field, frozen

if TYPE_CHECKING:
    from .runtime import Runtime


@frozen(kw_only=True)
class Request:
    """An HTTP request. Header names are lower case; `authorized` is the server's verdict."""

    path: str
    method: str = "GET"
    query: Mapping[str, str] = field(factory=dict, repr=False)
    headers: Mapping[str, str] = field(factory=dict, repr=False)
    body: bytes = field(default=b"", repr=False)
    authorized: bool = False


@frozen(kw_only=True)
class Response:
    """An HTTP response."""

    body: bytes | str = b""
    status: int = 200
    media_type: str = "text/plain; charset=utf-8"
    headers: Mapping[str, str] = field(factory=dict)


@frozen(kw_only=True)
class RouteContext:
    """A route handler's argument. `params` holds the `{name}` parts of the route's path."""

    runtime: Runtime
    request: Request
    params: Mapping[str, str]


@frozen(kw_only=True)
class Route:
    """A handler for `path`, served under `/<plugin id>`.

    `handler(ctx)` returns a `Response`, text, None (204), or a dict or list to send as JSON.
    Only a `public` route is reached without the server's token.
    """

    path: str
    handler: Callable[[RouteContext], object]
    method: str = "GET"
    public: bool = False
