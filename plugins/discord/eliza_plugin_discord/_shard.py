"""hikari's gateway shard, which sends heartbeats, reconnects and resumes, on its own loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, cast

from hikari import Intents, errors
from hikari.impl import GatewayShardImpl, HTTPSettings, ProxySettings

from eliza_core import ElizaError, PermanentError
from eliza_core.connectors import RetryLaterError

from ._event import UNREACHABLE, Event
from ._settings import MESSAGE_CONTENT, TOKEN_REMEDY

_INTENTS = Intents.GUILDS | Intents.GUILD_MESSAGES | Intents.DM_MESSAGES
_READ = ("MESSAGE_CREATE", "INTERACTION_CREATE")
_CHECK_SECONDS = 10
_HANDSHAKE_SECONDS = 1


class _RawEvents:
    """What a shard needs of an event manager and an event factory, with no models and no cache."""

    def __init__(self, emit: Callable[[Event], None]) -> None:
        self._emit = emit

    def consume_raw_event(self, name: str, shard: object, payload: object) -> None:
        # No other payload is read, and a server's can take megabytes while it waits.
        self._emit(Event(name, payload if name in _READ else None))

    async def dispatch(self, event: None, *, return_tasks: bool) -> None:
        """Drop the shard's own two events. READY and RESUMED say as much."""

    def deserialize_connected_event(self, shard: object) -> None:
        return None

    deserialize_disconnected_event = deserialize_connected_event


def run_shard(
    url: str, token: str, content: bool, emit: Callable[[Event], None], stop: Future[None]
) -> None:
    """Block until `stop` is done, or raise the kit's error when the shard gives up."""
    events = cast(Any, _RawEvents(emit))

    async def main() -> None:
        shard = GatewayShardImpl(
            url=url,
            token=token,
            intents=_INTENTS | Intents.MESSAGE_CONTENT if content else _INTENTS,
            compression=None,
            event_manager=events,
            event_factory=events,
            http_settings=HTTPSettings(),
            proxy_settings=ProxySettings(),
        )
        await _supervise(shard, emit, asyncio.wrap_future(stop))

    try:
        asyncio.run(main())
    except errors.GatewayServerClosedConnectionError as closed:
        raise _close_error(closed) from None


async def _supervise(
    shard: GatewayShardImpl, emit: Callable[[Event], None], stop: asyncio.Future[None]
) -> None:
    async def serve() -> None:
        await shard.start()
        await shard.join()

    serving = asyncio.create_task(serve())
    while not (serving.done() or stop.done()):
        done, _ = await asyncio.wait(
            [serving, stop], timeout=_CHECK_SECONDS, return_when=asyncio.FIRST_COMPLETED
        )
        if not done and not shard.is_connected:
            emit(Event(UNREACHABLE, None))
    if not stop.done():
        serving.result()
        return
    # A shard can only be closed in good order once it has started.
    if not shard.is_alive:
        await asyncio.wait([serving], timeout=_HANDSHAKE_SECONDS)
    if serving.done():
        serving.exception()  # It no longer matters, and asyncio would log it.
    elif shard.is_alive:
        await shard.close()


def _close_error(closed: errors.GatewayServerClosedConnectionError) -> ElizaError:
    said = f"(gateway close code {closed.code}: {closed.reason})"
    match closed.code:
        case 4004:
            return PermanentError(f"Discord refused the token {said}", remedy=TOKEN_REMEDY)
        case 4014:
            return PermanentError(
                f"Discord refused the privileged Message Content intent {said}",
                remedy="Switch on Message Content Intent on the Bot page of your application, at "
                f"https://discord.com/developers/applications, or set {MESSAGE_CONTENT.key}=false "
                "to hear only mentions and DMs.",
            )
        case 4011:
            return PermanentError(
                f"the bot is in too many servers for one connection {said}",
                remedy="Use a bot that is in fewer than 2,500 servers.",
            )
        case 4010 | 4012 | 4013:
            return PermanentError(
                f"Discord does not accept this client {said}",
                remedy="Upgrade eliza-plugin-discord and hikari.",
            )
    return RetryLaterError(f"Discord ended the session {said}")
