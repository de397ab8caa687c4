"""The plugins: what is known of each, and switching and reloading them."""

import inspect
import re
import sysconfig
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from attrs import asdict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

import eliza_core
from eliza_core import ConfigError, PluginError, PluginReport, describe_plugin

from ._bodies import json_response
from ._settings import TOKEN
from ._state import ApiState

_RUNS_PROGRAMS = ("shell", "cua", "mcp", "mcp-*")
_FRAME = re.compile(r'^[ |]*File "([^<].*)", line (\d+)', re.MULTILINE)


async def listing(state: ApiState, request: Request) -> Response:
    return json_response([_row(state, report) for report in state.runtime.reports.values()])


async def details(state: ApiState, request: Request) -> Response:
    report = _report(state, request)
    described = describe_plugin(state.runtime, report.id)
    return json_response(described | _row(state, report) | {"traceback": report.traceback})


async def change(verb: str, state: ApiState, request: Request) -> Response:
    # This also holds behind a proxy that adds the token to whatever a browser sends.
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise HTTPException(403, "a page of another site may not change plugins")
    runtime, id = state.runtime, _report(state, request).id
    if refusal := _refusal(state, id):
        raise refusal
    try:
        if verb == "reload":
            report = await runtime.reload_plugin(id)
        else:
            report = await runtime.switch_plugin(
                id, enabled=verb == "enable", without=_protected(state)
            )
    except (ConfigError, PluginError) as error:
        raise HTTPException(409, str(error)) from None
    return json_response(_row(state, report))


def _report(state: ApiState, request: Request) -> PluginReport:
    """Only the exact id will do, or another spelling of it could get past `_refusal`."""
    if report := state.runtime.reports.get(request.path_params["id"]):
        return report
    raise HTTPException(404, "there is no such plugin: /api/plugins lists them")


def _refusal(state: ApiState, id: str) -> HTTPException | None:
    """Return why the plugin cannot be changed through this server, or None if it can."""
    if id == state.runtime.plugin_id:
        return HTTPException(409, "The server cannot stop itself. Use the command line.")
    if any(fnmatchcase(id, pattern) for pattern in _protected(state)):
        return HTTPException(403, f"{id} can run programs. To change it here, set {TOKEN.key}.")
    return None


def _protected(state: ApiState) -> tuple[str, ...]:
    return () if state.token else _RUNS_PROGRAMS


def _row(state: ApiState, report: PluginReport) -> dict[str, Any]:
    row = asdict(report, filter=lambda field, _: field.name != "traceback")
    locked = refusal.detail if (refusal := _refusal(state, report.id)) else ""
    return row | {"location": _location(report.traceback), "locked": locked}


def _location(traceback: str) -> str:
    """Return the deepest file and line in the folder of the first frame that is the plugin's."""
    frames = [(Path(file), line) for file, line in _FRAME.findall(traceback)]
    folder = next((file.parent for file, _ in frames if not _calls_plugins(file)), None)
    own = [f"{file}:{line}" for file, line in frames if folder and file.is_relative_to(folder)]
    return own[-1] if own else ""


def _calls_plugins(file: Path) -> bool:
    """Say whether `file` is a part of the core or of Python."""
    is_python = file.is_relative_to(sysconfig.get_path("stdlib"))
    is_core = file.is_relative_to(Path(inspect.getfile(eliza_core)).parent)
    return is_core or (is_python and "site-packages" not in file.parts)
