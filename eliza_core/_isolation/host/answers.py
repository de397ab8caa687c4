"""Answering a child's calls to its runtime. The plain ones run in the thread that reads them."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from enum import Enum
from typing import Any

import anyio
from attrs import evolve

from ..._contracts.character import Character
from ..._contracts.components import Action
from ..._contracts.core_settings import DEADLINES
from ..._contracts.errors import PluginError, StorageError
from ..._contracts.limits import MAX_MESSAGE_BYTES, shorten
from ..._contracts.plugin import declared_settings
from ..._contracts.runtime import Runtime
from ..._contracts.setting import Setting
from ..._contracts.storage import Job, Storage
from ..._runtime.calls.tasks import Tasks
from ..._runtime.view import PluginView
from ..._secrets.logs import MaskedError
from ..._secrets.masking import masked
from ..channel import current_call
from ..description import outline
from .child import Child
from .throttle import Throttle

_PLAIN = (
    *("reveal", "add_secret", "mask", "get_conversation_length", "model_provider", "set_warning"),
    *("state_dir", "data_dir", "commands"),
)
_ASYNC = (
    *("register_plugin", "unregister_plugin", "reload_plugin", "use_model", "chat", "send"),
    *("load_attachments", "handle_message", "add_history", "compose_state", "emit"),
    *("list_tools", "run_action", "handle_request", "switch_plugin", "stop"),
)
_TURNS = ("chat", "handle_message", "send")


def attach(
    child: Child,
    runtime: Runtime,
    proxy: Callable[[Mapping[str, Any]], Action],
    crashes: Counter[tuple[str, str]],
) -> None:
    """Let `child` use `runtime` from now on. `proxy` makes an action of its description."""
    assert isinstance(runtime, PluginView)
    engine, slot = runtime._shared, runtime._slot
    storage = _StorageAnswers(runtime, crashes)
    for answers in (_RuntimeAnswers(runtime, proxy, child.records), _HttpAnswers(runtime), storage):
        names = (name for name in dir(answers) if not name.startswith("_"))
        child.channel.handlers |= {name: getattr(answers, name) for name in names}
    child.log_to(runtime.logger)
    timeouts = [action.timeout or 0 for action in slot.plugin.actions]
    child.liveness.timeout = max(*timeouts, *map(engine.boundary.seconds, DEADLINES))

    async def serve() -> None:
        tasks = Tasks(runtime.logger)
        try:
            await child.channel.serve(tasks)
            await storage._give_back_claims()
        finally:
            await tasks.close()

    engine.tasks.start_unwatched(serve)


class _RuntimeAnswers:
    def __init__(
        self, runtime: PluginView, proxy: Callable[[Mapping[str, Any]], Action], records: Throttle
    ) -> None:
        self._runtime = runtime
        self._proxy = proxy
        self._records = records

    def plain(self, name: str, arguments: list[Any], keywords: dict[str, Any]) -> object:
        member = getattr(self._runtime, _one_of(_PLAIN, name))
        return member(*arguments, **keywords) if callable(member) else member

    async def awaited(self, name: str, arguments: list[Any], keywords: dict[str, Any]) -> object:
        call = current_call()
        # Finish the turn even if the child dies, so that a redelivery does not repeat it.
        call.outlives_caller = name in _TURNS
        if call.has_parent:
            self._runtime._slot.note_call()  # An `init` that makes this call waits for it.
        return await getattr(self._runtime, _one_of(_ASYNC, name))(*arguments, **keywords)

    async def items(self, name: str, arguments: list[Any], keywords: dict[str, Any]) -> object:
        """The child has a `PluginStore` of its own, which keeps its values here."""
        method = _one_of(("get_item", "set_item", "list_items"), name)
        space = self._runtime.plugin_id
        return await self._runtime._engine.items.use(
            method, lambda place: getattr(place, method)(space, *arguments[1:], **keywords)
        )

    async def stream(self, text: Any, keywords: dict[str, Any]) -> object:
        emit = current_call().emit
        async with self._runtime.stream(text, **keywords) as stream:
            await emit(None)
            async for item in stream.with_actions():
                await emit(item)
            return stream.reply

    def get_setting(self, setting: Setting[Any] | str) -> object:
        """A secret is given only if the plugin has declared it, or it is under its own entry."""
        runtime, slot = self._runtime, self._runtime._slot
        cascade = runtime._shared.cascade
        found = cascade.lookup(setting, plugin=slot.id)
        if found and (found.secret or cascade.secrets.mask(found.text) != found.text):
            own = [
                key for each in declared_settings(slot.plugin) for key in (each.key, *each.aliases)
            ]
            if found.key not in (*own, *cascade.private_keys(slot.id)):
                warning = f"it is isolated, and gets the secret {found.key} only if it declares it."
                runtime.set_warning(f"setting {found.key}", warning)
                return None
        value = runtime.get_setting(setting)
        return value.name if isinstance(value, Enum) else value

    def character(self) -> Character:
        character = self._runtime._shared.options.character
        settings = {key: each for key, each in character.settings.items() if key != "secrets"}
        return evolve(character, secrets={}, settings=masked(settings, self._runtime.mask))

    def reports(self) -> object:
        return self._runtime._shared.registry.reports.copy()

    def plugins(self) -> object:
        return {id: outline(plugin) for id, plugin in self._runtime.plugins.items()}

    def set_actions(self, described: list[Mapping[str, Any]]) -> None:
        self._runtime.set_actions(map(self._proxy, described))

    def miss_service(self, service_type: str) -> None:
        self._runtime._warn_if_elsewhere(service_type)

    def log(self, level: int, text: str, frames: str | None) -> None:
        if not self._records.admits():
            return
        logger, clean = self._runtime.logger, self._runtime.mask
        error = MaskedError(clean(frames).rstrip()) if frames else None
        text = shorten(clean(text), MAX_MESSAGE_BYTES)
        logger.log(min(level, logging.CRITICAL), "%s", text, exc_info=error)


def _one_of(names: tuple[str, ...], name: str) -> str:
    if name not in names:
        raise PluginError(f"an isolated plugin cannot use {name}")
    return name


class _StorageAnswers:
    """Locks and claims are the agent's, so it gives them up when the child dies."""

    def __init__(self, runtime: PluginView, crashes: Counter[tuple[str, str]]) -> None:
        self._runtime = runtime
        self._crashes = crashes
        self._claimed: dict[str, set[str]] = {}

    @property
    def _storage(self) -> Storage:
        if self._runtime.storage is None:
            raise StorageError("the storage has been closed")
        return self._runtime.storage

    def storage_keeps(self) -> dict[str, bool]:
        return {name: getattr(self._storage, name) for name in ("keeps_items", "keeps_details")}

    async def storage(self, name: str, arguments: list[Any], keywords: dict[str, Any]) -> object:
        methods = tuple(each for each in vars(Storage) if each not in ("open", "close"))
        return await getattr(self._storage, _one_of(methods, name))(*arguments, **keywords)

    async def claim_jobs(self, queue: str, limit: int) -> list[Job]:
        claimed = self._claimed.setdefault(queue, set())
        jobs = await self._storage.claim_jobs(queue, limit=limit)
        claimed.update(job.id for job in jobs)
        return [evolve(job, crashes=job.crashes + self._crashes[queue, job.id]) for job in jobs]

    async def finish_job(self, queue: str, job: Job) -> None:
        await self._storage.finish_job(queue, job)
        self._claimed.get(queue, set()).discard(job.id)
        self._crashes.pop((queue, job.id), None)

    async def release_jobs(self, queue: str) -> None:
        await self._storage.release_jobs(queue)
        self._claimed.pop(queue, None)

    async def lock(self, method: str, keywords: dict[str, Any]) -> None:
        lock = getattr(self._storage, _one_of(("lock", "room_lock"), method))
        async with lock(**keywords):
            await current_call().emit(None)
            await anyio.sleep_forever()

    async def export_records(self) -> None:
        async with aclosing(self._storage.export_records()) as records:
            async for record in records:
                await current_call().emit(record)

    async def _give_back_claims(self) -> None:
        storage = self._runtime._shared.history.storage
        for queue, ids in self._claimed.items():
            self._crashes.update((queue, id_) for id_ in ids)
            if storage:
                with suppress(StorageError):
                    await storage.release_jobs(queue)


class _HttpAnswers:
    """Requests go through the plugin's own transport here, and so through the sandbox."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._sockets: dict[int, Any] = {}

    async def http(
        self, method: str, url: str, headers: list[Any], body: bytes, extensions: dict[str, Any]
    ) -> None:
        import httpx2

        call, transport = current_call(), self._runtime.http._transport
        request = httpx2.Request(
            method, url, headers=headers, stream=httpx2.ByteStream(body), extensions=extensions
        )
        response = await transport.handle_async_request(request)
        try:
            plain = {key: each for key, each in response.extensions.items() if type(each) is bytes}
            await call.emit([response.status_code, response.headers.raw, plain, call.id])
            if response.status_code == 101:
                self._sockets[call.id] = response.extensions["network_stream"]
                await anyio.sleep_forever()
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            async for chunk in response.stream:
                await call.emit(chunk)
        finally:
            self._sockets.pop(call.id, None)
            with anyio.CancelScope(shield=True):
                await response.aclose()

    async def socket(self, id_: int, name: str, *arguments: object) -> object:
        """Read from or write to a connection that was upgraded, as to a WebSocket."""
        import httpx2

        if id_ not in self._sockets:
            raise httpx2.NetworkError("the connection is closed")
        return await getattr(self._sockets[id_], _one_of(("read", "write"), name))(*arguments)
