"""The configured relays, each connected on its own, so that none can hold up another."""

import json
import time
from collections.abc import Mapping

import anyio

from eliza_core import PermanentError
from eliza_core.connectors import Connector, Outgoing, RetryLaterError, UndeliverableError, backoff

from ._crypto import Identity
from ._events import CLIENT_TAG, Json, Kind
from ._link import Link, RefusedError
from ._listening import Listener
from ._messages import write_message
from ._settings import RELAYS

_MAX_FRAME_BYTES = 4 * 2**20
_STEADY_SECONDS = 60
_PUBLISH_SECONDS = 10
_STRAGGLER_SECONDS = 1
_ORIGIN_SECONDS = 30
"""How long a reply keeps trying the relay that its question came by, once another has it."""


class Relays:
    def __init__(self, connector: Connector, identity: Identity, urls: Mapping[str, str]) -> None:
        self._connector = connector
        self._identity = identity
        self._urls = urls
        self._links: dict[str, Link] = {}
        self._runtime = connector.runtime

    async def listen(self, began: int) -> None:
        async with anyio.create_task_group() as group:
            for name in self._urls:
                group.start_soon(self._stay_connected, name, began)
        raise PermanentError(
            "every relay refuses to let the agent read",
            remedy=f"Have its npub admitted there, or name other relays in {RELAYS.key}.",
        )

    async def send(self, outgoing: Outgoing) -> None:
        draft = await self._draft(outgoing)
        failures = await self._publish(draft["event"])
        retryable = {name for name, error in failures.items() if not _is_final(error)}
        reasons = "; ".join(f"{name}: {_describe(error)}" for name, error in failures.items())
        if len(failures) < len(self._urls):
            # The relay that the question came by is the only one that its author surely uses.
            is_recent = time.time() < draft["first_tried"] + _ORIGIN_SECONDS
            if is_recent and outgoing.context.get("relay") in retryable:
                raise RetryLaterError(reasons)
            if failures:
                self._runtime.logger.info("a message did not reach every relay: %s", reasons)
        elif retryable:
            raise RetryLaterError(reasons, everywhere=True)
        else:
            raise UndeliverableError(
                reasons, remedy=f"Add a relay to {RELAYS.key} that lets the agent write."
            )

    async def _draft(self, outgoing: Outgoing) -> Json:
        """Sign a message once and keep it, so that every try is the same event to a relay."""
        key = f"draft/{outgoing.room}"
        last: Json = json.loads(await self._connector.load_state(key) or "{}")
        if last.get("id") == outgoing.id:
            return last
        # Clients sort by whole seconds, so each message is dated after the one that it follows.
        now = int(time.time())
        follows = max(last.get("at", 0), outgoing.context.get("at", 0))
        at = min(max(now, follows + 1), now + 60)
        event = write_message(outgoing, self._identity, at)
        draft = {"id": outgoing.id, "at": at, "first_tried": now, "event": event}
        await self._connector.save_state(key, json.dumps(draft))
        return draft

    async def _publish(self, event: Json) -> dict[str, Exception]:
        """Offer an event to all relays, and return why each that lacks it does."""
        failures: dict[str, Exception] = dict.fromkeys(self._urls, OSError("not connected"))

        async def offer(name: str, link: Link) -> None:
            failures[name] = TimeoutError("no answer")
            try:
                await link.publish(event)
            except Exception as error:  # noqa: BLE001 - one relay's fault is not the others'
                failures[name] = error
            else:
                del failures[name]
                scope.deadline = min(scope.deadline, anyio.current_time() + _STRAGGLER_SECONDS)

        with anyio.move_on_after(_PUBLISH_SECONDS) as scope:
            async with anyio.create_task_group() as group:
                for name, link in self._links.items():
                    group.start_soon(offer, name, link)
        return failures

    async def _stay_connected(self, name: str, began: int) -> None:
        """Return only when the relay has refused the agent for good."""
        failures = 0
        while True:
            opened = anyio.current_time()
            try:
                await self._connect(name, began)
            except Exception as raised:  # noqa: BLE001 - one relay's fault is not the others'
                error = _first(raised)
                if _is_final(error):
                    self._runtime.set_warning(name, f"gave up on {name}: {_describe(error)}")
                    return
                self._runtime.set_warning(name, f"reconnecting to {name}: {_describe(error)}")
            was_steady = anyio.current_time() - opened > _STEADY_SECONDS
            failures = 1 if was_steady else failures + 1
            await anyio.sleep(backoff(failures, first=0.25, longest=60))

    async def _connect(self, name: str, began: int) -> None:
        async with (
            self._runtime.http.websocket(
                self._urls[name],
                max_message_size_bytes=_MAX_FRAME_BYTES,
                follow_redirects=False,
                timeout=15,
            ) as socket,
            anyio.create_task_group() as group,
        ):
            link = self._links[name] = Link(socket, name, self._identity, self._runtime.logger)
            try:
                group.start_soon(link.read)
                await self._announce_inbox(name, link)
                listener = Listener(self._connector, self._identity, link, relay=name, began=began)
                await listener.listen()
            finally:
                del self._links[name]

    async def _announce_inbox(self, name: str, link: Link) -> None:
        """Publish where the agent takes private messages, without which clients send none."""
        pubkey = self._identity.pubkey
        try:
            found = await link.query({"kinds": [Kind.INBOX_LIST], "authors": [pubkey]})
            if old := max(found, key=lambda each: each.created_at, default=None):
                if set(self._urls) == {url.rstrip("/") for url in old.values("relay")}:
                    return
                if CLIENT_TAG not in old.tags:
                    self._runtime.set_warning(
                        "inbox",
                        f"another app has listed other relays for this key's private messages, "
                        f"and they may go there. Make that list and {RELAYS.key} the same.",
                    )
                    return
            tags = [*(["relay", url] for url in self._urls), CLIENT_TAG]
            at = max(int(time.time()), old.created_at + 1 if old else 0)
            await link.publish(self._identity.sign(Kind.INBOX_LIST, "", tags, at))
        except (RefusedError, TimeoutError) as error:
            self._runtime.logger.warning("%s has no list of the agent's relays: %s", name, error)


def _is_final(error: Exception) -> bool:
    return isinstance(error, RefusedError) and error.is_final


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


def _describe(error: Exception) -> str:
    return str(error) or type(error).__name__
