"""Whether the agent can take a turn, and what is wrong with it."""

import os
import time
from collections import Counter

import anyio
from starlette.requests import Request
from starlette.responses import Response

from eliza_core import PluginState, Runtime, Storage

from ._bodies import json_response
from ._state import SPACE, ApiState

_HEALTH_SECONDS = 2.0
_PROBE_BYTES = 256 * 1024
"""More than a turn writes. A full disk may still have room for a few bytes."""

_HEALTHY = {PluginState.PENDING, PluginState.ACTIVE, PluginState.DISABLED}
_IN_EVERY_TURN = {"model", "provider", "evaluator"}


async def health(state: ApiState, request: Request) -> Response:
    runtime = state.runtime
    database, fault = await _database_status(runtime)
    ready = not fault
    problems = _plugin_problems(runtime)
    counts = Counter(report.state for report in runtime.reports.values())
    body = {
        "status": "unavailable" if fault else "degraded" if problems else "ok",
        "ready": ready,
        "database": database,
        "problems": [fault, *problems] if fault else problems,
        "agentName": runtime.character.name,
        "uptime": round(time.monotonic() - state.started, 3),
        "plugins": {each.value: counts[each] for each in PluginState},
    }
    return json_response(body, 200 if ready else 503)


def _plugin_problems(runtime: Runtime) -> list[str]:
    problems = []
    for report in runtime.reports.values():
        if report.state not in _HEALTHY:
            problems.append(f"plugin {report.id} is {report.state}: {report.reason}")
        problems += [
            f"plugin {report.id}, {span.kind} {span.name}: {span.error}"
            for span in report.failing
            if span.kind in _IN_EVERY_TURN
        ]
    return problems


async def _database_status(runtime: Runtime) -> tuple[str, str]:
    """Return a word for it, and what is wrong, if anything."""
    if runtime.storage is None:
        return "none", ""
    try:
        with anyio.fail_after(_HEALTH_SECONDS):
            await runtime.storage.check()
            failing = (span for report in runtime.reports.values() for span in report.failing)
            if any(span.kind == "storage" for span in failing):
                await _try_writing(runtime.storage)
    except TimeoutError:
        return "timeout", f"the database did not answer in {_HEALTH_SECONDS:g} seconds"
    except Exception as error:  # noqa: BLE001 - a storage is plugin code
        runtime.logger.warning("the database failed its health check: %s", error)
        return "error", f"the database failed: {runtime.mask(str(error)):.500}"
    return "ok", ""


async def _try_writing(storage: Storage) -> None:
    """Find out without a turn, since a load balancer sends none to a process that is unwell."""
    await storage.set_value(SPACE, "health", os.urandom(_PROBE_BYTES // 2).hex())
    await storage.set_value(SPACE, "health", None)
