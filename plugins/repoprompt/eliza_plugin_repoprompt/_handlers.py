"""The action, the provider and the routes."""

import json
from typing import Annotated, Any

from attrs import asdict

from eliza_core import (
    ActionContext,
    ActionResult,
    Message,
    ProviderResult,
    Response,
    RouteContext,
    Runtime,
    State,
)

from ._arguments import RefusedError
from ._service import RepoPrompt

_FIELDS = {"command": str, "arguments": dict, "window": int, "tab": str}


async def run_action(
    ctx: ActionContext,
    command: Annotated[str, "The name of an allowed command, and nothing else."],
    arguments: Annotated[
        dict[str, Any] | None,
        "Its input: `path` for read_file, `pattern` for file_search, "
        "`instructions` for context_builder.",
    ] = None,
    window: Annotated[int | None, "The id of a RepoPrompt window."] = None,
    tab: Annotated[str | None, "The name or id of a tab in that window."] = None,
) -> ActionResult:
    """Run a RepoPrompt command to explore the code in the workspace."""
    run = await _service(ctx.runtime).call(command, arguments or {}, window, tab)
    lines = [run.output.rstrip()]
    if run.timed_out:
        lines.insert(0, f"{command} was killed, because it outlasted REPOPROMPT_TIMEOUT_MS.")
    elif not run.ok:
        lines.insert(0, f"{command} failed with exit code {run.exit_code}.")
    if run.truncated:
        lines.append("[The output is cut off here. Ask for less.]")
    text = "\n".join(filter(None, lines)) or f"{command} printed nothing."
    return ActionResult(text=text, success=run.ok)


async def provide_status(runtime: Runtime, message: Message, state: State) -> ProviderResult | None:
    if not message.is_owner:
        return None
    status = _service(runtime).status()
    text = (
        f"RepoPrompt works in {status['workspace_root']}. "
        f"REPOPROMPT_RUN takes these commands: {', '.join(status['allowed_commands'])}."
    )
    if last := status["last_run"]:
        text += f" The last run, {last['command']}, {'succeeded' if last['ok'] else 'failed'}."
    return ProviderResult(text=text, data=status)


async def status_route(ctx: RouteContext) -> dict[str, Any]:
    return _service(ctx.runtime).status()


async def run_route(ctx: RouteContext) -> Response:
    try:
        body = _read_body(ctx.request.body)
        run = await _service(ctx.runtime).call(
            body["command"], body.get("arguments", {}), body.get("window"), body.get("tab")
        )
    except RefusedError as error:
        return _json({"error": str(error)}, 400)
    return _json(asdict(run), 200 if run.ok else 504 if run.timed_out else 502)


def _read_body(data: bytes) -> dict[str, Any]:
    try:
        body = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise RefusedError(f"The body is not JSON: {error}.") from error
    if not isinstance(body, dict) or body.get("command") is None:
        raise RefusedError("The body must be an object with a `command`.")
    given = {key: value for key, value in body.items() if value is not None}
    for key, value in given.items():
        if type(value) is not _FIELDS.get(key):
            raise RefusedError(
                f"`{key}` is unknown or has the wrong type.",
                remedy="Send `command` (text), `arguments` (object), `window` (id), `tab` (text).",
            )
    return given


def _json(value: object, status: int) -> Response:
    return Response(body=json.dumps(value), status=status, media_type="application/json")


def _service(runtime: Runtime) -> RepoPrompt:
    service = runtime.get_service(RepoPrompt)
    assert service is not None, "only an active plugin's components are called"
    return service
