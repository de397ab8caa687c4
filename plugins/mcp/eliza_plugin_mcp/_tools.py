"""A server's tools and resources, as actions."""

import hashlib
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from mcp import Client
from mcp.client import MCPMessage, SendNext
from mcp.shared.exceptions import MCPError
from mcp.types import PaginatedResult, Tool
from mcp_types.methods import validate_server_result

from eliza_core import Action, ActionContext, ActionResult, ElizaError

from ._plugin import Connection
from ._results import Mask, resource_list, resource_result, tool_result

Page = TypeVar("Page", bound=PaginatedResult)

_MAX_PAGES = 200
_MAX_TOOLS = 2000
_MAX_NAME = 64
_MAX_DESCRIPTION = 4000
_READ_RESOURCE = "read_resource"


class Tools:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._runtime = connection.runtime
        self._server = connection.server
        self._malformed: list[str] = []
        self._listed = 0

    async def refresh(self, client: Client) -> None:
        """Make the plugin's actions what the server offers at this moment."""
        offers, admits = client.server_capabilities, self._server.admits
        self._malformed, self._listed, tools = [], 0, []
        # Some servers have tools and declare nothing.
        if offers.tools is not None or (offers.resources is None and offers.prompts is None):
            tools = [tool for page in await self._pages(client.list_tools) for tool in page.tools]
        actions = [self._action(t) for t in {t.name: t for t in tools}.values() if admits(t.name)]
        if offers.resources is not None and admits(_READ_RESOURCE):
            actions.append(self._resource_action())
        self._runtime.set_actions(actions)
        names = ", ".join(filter(admits, self._malformed))
        self._runtime.set_warning(
            "tools", f"malformed tools are left out: {names}" if names else None
        )

    async def drop_malformed(self, message: MCPMessage[Any], send: SendNext) -> dict[str, Any]:
        """A middleware, without which the SDK refuses a whole page for one bad tool."""
        result = await send(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        self._listed += len(result["tools"])
        if self._listed > _MAX_TOOLS:
            raise ElizaError(f"the server lists over {_MAX_TOOLS:,} tools")
        valid = []
        for tool in result["tools"]:
            try:
                version = message.context.protocol_version
                validate_server_result(message.method, version, {**result, "tools": [tool]})
                Tool.model_validate(tool, by_name=False)
            except ValueError:
                self._malformed.append(
                    str(tool.get("name") if isinstance(tool, dict) else tool)[:128]
                )
            else:
                valid.append(tool)
        return {**result, "tools": valid}

    async def _pages(self, fetch: Callable[..., Awaitable[Page]]) -> list[Page]:
        pages: dict[str | None, Page] = {}
        cursor = None
        while cursor not in pages and len(pages) < _MAX_PAGES:
            pages[cursor] = page = await fetch(cursor=cursor)
            cursor = page.next_cursor or None
        endless = f"its list did not end, and was cut after {len(pages)} pages"
        self._runtime.set_warning(fetch.__name__, endless if cursor else None)
        return list(pages.values())

    def _action(self, tool: Tool) -> Action:
        async def call(ctx: ActionContext, /, **arguments: Any) -> ActionResult:
            async def report(progress: float, total: float | None, message: str | None) -> None:
                await ctx.progress(message or f"{progress:g}" + (f" of {total:g}" if total else ""))

            result = await self._connection.call(
                lambda client: client.call_tool(tool.name, arguments, progress_callback=report)
            )
            return tool_result(result, self._runtime.mask)

        is_read_only = bool(tool.annotations and tool.annotations.read_only_hint)
        description = self._runtime.mask(tool.description or tool.title or tool.name)
        return Action(
            call,
            name=action_name(self._connection.entry.name, tool.name),
            description=description[:_MAX_DESCRIPTION],
            parameters=_masked(tool.input_schema, self._runtime.mask),
            confirm=self._server.needs_approval(tool.name, is_read_only=is_read_only),
            timeout=self._server.call_seconds,
        )

    def _resource_action(self) -> Action:
        name, mask = self._connection.entry.name, self._runtime.mask

        async def list_all(client: Client) -> ActionResult:
            pages, templates = await self._pages(client.list_resources), []
            with suppress(MCPError):  # Templates are optional.
                templates = await self._pages(client.list_resource_templates)
            return resource_list(pages, templates, mask)

        async def read(ctx: ActionContext, uri: str = "") -> ActionResult:
            if not uri:
                return await self._connection.call(list_all)
            result = await self._connection.call(lambda client: client.read_resource(uri))
            return resource_result(result, mask)

        return Action(
            read,
            name=action_name(name, _READ_RESOURCE),
            description=f"Read a resource of {name} by its URI. Without a URI, list the resources.",
            confirm=self._server.needs_approval(_READ_RESOURCE, is_read_only=True),
            timeout=self._server.call_seconds,
        )


def _masked(schema: Any, mask: Mask) -> Any:
    """A server may quote its key, as a parameter's default."""
    if isinstance(schema, dict):
        return {key: _masked(value, mask) for key, value in schema.items()}
    if isinstance(schema, list):
        return [_masked(item, mask) for item in schema]
    return mask(schema) if isinstance(schema, str) else schema


def action_name(server: str, tool: str) -> str:
    """Return a name that every model API takes. A hash keeps altered ones apart, and stable."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server}_{tool}")
    name = name if name[0].isalpha() else f"mcp_{name}"
    if len(name) <= _MAX_NAME and name.endswith(tool):
        return name
    digest = hashlib.sha256(f"{server}/{tool}".encode(errors="replace")).hexdigest()[:8]
    return f"{name[: _MAX_NAME - len(digest) - 1]}_{digest}"
