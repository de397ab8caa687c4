"""An ordinary `Plugin` whose handlers call those in the child."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import anyio

from ..._contracts.components import (
    Action,
    ActionContext,
    Evaluator,
    EvaluatorContext,
    EventContext,
    Provider,
    Route,
    RouteContext,
    Service,
    State,
)
from ..._contracts.errors import ProcessEndedError
from ..._contracts.messages import Message
from ..._contracts.models import TextResponse
from ..._contracts.plugin import Plugin
from ..._contracts.runtime import Runtime
from ..._runtime.calls.deadline import Deadline, current_deadline
from ..._runtime.host.services import ServiceElsewhere
from ..channel import Channel, Remote
from ..values import Kept
from ..wire import EventData
from .child import Child

Description = Mapping[str, Any]
"""A plugin's or a component's fields as data, with True in place of each function."""


class Proxies:
    """The child knows an action by its name, and any other component by its place in a list."""

    def __init__(self, child: Child, crashes: Counter[tuple[str, str]]) -> None:
        self._child = child
        self._channel = child.channel
        self._crashes = crashes
        self._is_attached = False

    def plugin(self, described: Description) -> Plugin:
        def each(field: str, cls: Any, name: str, proxy: Callable[..., object]) -> list[Any]:
            return [
                cls(**fields | {name: partial(proxy, index)})
                for index, fields in enumerate(described[field])
            ]

        proxied = {
            "init": self._init,
            "dispose": self._dispose if described["dispose"] else None,
            "actions": list(map(self._action, described["actions"])),
            "providers": each("providers", Provider, "get", self._provide),
            "evaluators": each("evaluators", Evaluator, "handler", self._evaluate),
            "routes": each("routes", Route, "handler", self._route),
            "events": [
                (name, partial(self._on_event, at)) for at, name in enumerate(described["events"])
            ],
            "models": {kind: partial(self._model, kind) for kind in described["models"]},
            "services": [self._service(*entry) for entry in enumerate(described["services"])],
        }
        return Plugin(**{**described, **proxied})

    async def _init(self, config: Mapping[str, Any], runtime: Runtime) -> None:
        if not self._is_attached:
            from .answers import attach  # Lazy, since inspecting a plugin does not need it.

            self._is_attached = True
            attach(self._child, runtime, self._action, self._crashes)
        level = runtime.logger.getEffectiveLevel()
        await self._channel.call("init", config, level, runtime.storage is not None)

    async def _dispose(self, runtime: Runtime) -> None:
        with suppress(ProcessEndedError):
            await self._channel.call("dispose")

    def _action(self, fields: Description) -> Action:
        name, channel = fields["name"], self._channel

        async def handler(ctx: ActionContext, /, **arguments: Any) -> object:
            async with channel.open("action", name, ctx.message, ctx.state, arguments) as running:
                async for text in running:
                    await ctx.progress(text)
                return await running.result()

        async def confirm(ctx: ActionContext, /, **arguments: Any) -> object:
            return await channel.call("confirm", name, ctx.message, ctx.state, arguments)

        async def validate(ctx: ActionContext) -> object:
            return await channel.call("validate", name, ctx.message, ctx.state)

        proxied = {
            "handler": handler,
            "confirm": fields["confirm"] and confirm,
            "validate": fields["validate"] and validate,
        }
        return Action(**{**fields, **proxied})

    async def _provide(
        self, index: int, runtime: Runtime, message: Message, state: State
    ) -> object:
        return await self._channel.call("provider", index, message, state)

    async def _evaluate(self, index: int, ctx: EvaluatorContext) -> object:
        return await self._channel.call("evaluator", index, ctx.message, ctx.reply, ctx.call)

    async def _route(self, index: int, ctx: RouteContext) -> object:
        return await self._channel.call("route", index, ctx.request, ctx.params)

    async def _on_event(self, index: int, ctx: EventContext) -> None:
        await self._channel.call("event", index, ctx.name, EventData(ctx.data))

    async def _model(self, model_type: str, runtime: Runtime, request: object) -> object:
        """If the answer is a stream, the child first sends a marker item."""
        async with AsyncExitStack() as stack:
            answer = await stack.enter_async_context(
                self._channel.open("model", model_type, request)
            )
            answer.on_value = self._drop_when_unused
            async for _ in answer:
                stack.pop_all()
                return answer
            return await answer.result()

    def _drop_when_unused(self, answer: object) -> None:
        if isinstance(answer, TextResponse) and isinstance(kept := answer.provider_data, Kept):
            weakref.finalize(kept, self._channel.tell, "drop", kept.key)

    def _service(self, index: int, described: Description) -> type[Service]:
        bases = (_ConnectorProxy,) if described["limits"] else (_ServiceProxy, ServiceElsewhere)
        members = {
            "service_type": described["service_type"],
            "listens": described["listens"],
            **described["limits"],
        }
        return type(
            described["name"], bases, members | {"_channel": self._channel, "_index": index}
        )


class _ServiceProxy(Service):
    """Starts, runs and stops a service in the child."""

    _channel: Channel
    _index: int

    async def start(self) -> None:
        self._deadline = Deadline()
        with self._step():
            async with AsyncExitStack() as stack:
                life = await stack.enter_async_context(self._channel.open("service", self._index))
                await anext(life)
                # If a task that `start` began crashes, this one fails, as without isolation.
                group = await stack.enter_async_context(anyio.create_task_group())
                group.start_soon(_await_end, life)
                self._life = stack.pop_all()

    async def run(self) -> None:
        with suppress(ProcessEndedError):
            await self._channel.call("run", self._index)

    async def stop(self) -> None:
        with self._step():
            async with self._life:
                with suppress(ProcessEndedError):
                    await self._channel.call("stop", self._index)

    @contextmanager
    def _step(self) -> Iterator[None]:
        """Only a timeout cancels a start or a stop, so a cancellation is a missed deadline."""
        self._deadline.is_running = self._deadline.was_missed = True
        token = current_deadline.set(self._deadline)
        try:
            yield
        finally:
            current_deadline.reset(token)
            self._deadline.is_running = self._deadline.was_missed = False


async def _await_end(life: Remote) -> None:
    with suppress(ProcessEndedError):  # The plugin's report gives that error already.
        await life.result()


class _ConnectorProxy(_ServiceProxy):
    async def post(self, room: str, text: str) -> None:
        await self._channel.call("post", self._index, room, text)

    async def _eliza_rights(self, message: Message) -> object:
        return await self._channel.call("rights", self._index, message)
