"""A real relay on loopback, behind a proxy that misbehaves on request, and people who use it."""

import json
import logging
import socket
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import anyio
import nostr_sdk as sdk
import pytest
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from eliza_core.testing import ChatService, ScriptedModel, isolated_runtime, wait_until

QUIET = logging.Logger("quiet", logging.CRITICAL)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Person:
    def __init__(self):
        self.keys = sdk.Keys.generate()
        self.hex = self.keys.public_key().to_hex()
        self.npub = self.keys.public_key().to_bech32()
        self._last = 0

    def unsigned(self, kind, content, tags=(), at=None):
        if at is None:
            at = self._last = max(int(time.time()), self._last + 1)
        fields = {"pubkey": self.hex, "kind": kind, "content": content, "tags": tags}
        return sdk.UnsignedEvent.from_json(json.dumps(fields | {"created_at": at})).ensure_id()

    def sign(self, kind, content, tags=(), at=None):
        return json.loads(self.keys.sign_event(self.unsigned(kind, content, tags, at)).as_json())

    def message(self, to, text, *, at=None, kind=14, tags=()):
        rumor = self.unsigned(kind, text, [["p", to.hex], *tags], at)
        return json.loads(
            sdk.nip59_make_gift_wrap(self.keys, to.keys.public_key(), rumor).as_json()
        )

    def open(self, wrap):
        gift = sdk.UnwrappedGift.from_gift_wrap(self.keys, sdk.Event.from_json(json.dumps(wrap)))
        return json.loads(gift.rumor().as_json())


class Relay:
    """`url` is the proxy, which the agent uses. `stored` is what the relay took from it."""

    def __init__(self, upstream):
        self.upstream = upstream
        self.stored = {}
        self.offered = []
        self.refusals = []
        self.closes_with = None
        self.loses_an_answer = False
        self.connections = 0
        self._listening = {}

    async def put(self, *events):
        async with connect(self.upstream, proxy=None, logger=QUIET) as relay:
            for event in events:
                await relay.send(json.dumps(["EVENT", event]))
                answer = json.loads(await relay.recv())
                assert answer[:3] == ["OK", event["id"], True], answer

    async def push(self, event):
        """Deliver something that the relay itself would not."""
        [(agent, name)] = self._listening.items()
        await agent.send(event if isinstance(event, bytes) else json.dumps(["EVENT", name, event]))

    async def push_text(self, text):
        [agent] = self._listening
        await agent.send(text)

    def drop(self):
        for agent in self._listening:
            agent.transport.abort()

    def of_kind(self, kind):
        return [event for event in self.stored.values() if event["kind"] == kind]

    async def carry(self, agent):
        self.connections += 1
        async with (
            connect(self.upstream, proxy=None, logger=QUIET) as relay,
            anyio.create_task_group() as group,
        ):
            group.start_soon(self._downwards, relay, agent)
            with suppress(ConnectionClosed):
                async for text in agent:
                    if answer := self._intercept(agent, json.loads(text)):
                        await agent.send(json.dumps(answer))
                    else:
                        await relay.send(text)
            self._listening.pop(agent, None)
            group.cancel_scope.cancel()

    def _intercept(self, agent, frame):
        match frame:
            case ["REQ", name, _] if self.closes_with:
                return ["CLOSED", name, self.closes_with]
            case ["REQ", name, {"#p": _}]:
                self._listening.setdefault(agent, name)
            case ["EVENT", event]:
                self.offered.append((time.monotonic(), event))
                if self.refusals:
                    return ["OK", event["id"], False, self.refusals.pop()]
        return None

    async def _downwards(self, relay, agent):
        with suppress(ConnectionClosed):
            async for text in relay:
                match json.loads(text):
                    case ["OK", id_, True, _]:
                        self.stored |= {e["id"]: e for _, e in self.offered if e["id"] == id_}
                        if self.loses_an_answer:
                            self.loses_an_answer = False
                            return self.drop()
                await agent.send(text)
        return None


class Network(ChatService):
    connector = "nostr"
    credentials = ("NOSTR_PRIVATE_KEY", "NOSTR_RELAYS")

    def __init__(self, stack, caplog):
        self._stack = stack
        self._caplog = caplog
        self._starts = 0
        self.agent, self.owner, self.stranger = Person(), Person(), Person()
        self.stranger_id = self.stranger.npub
        secret = self.agent.keys.secret_key()
        self.secrets = [secret.to_bech32(), secret.to_hex()]
        self.wrong_credentials = {"NOSTR_PRIVATE_KEY": self.agent.npub}
        self.env = {"NOSTR_PRIVATE_KEY": self.secrets[0], "NOSTR_ALLOW_FROM": self.owner.npub}
        self.model = ScriptedModel(lambda request: f"re {request.messages[-1].text}")
        self.limited_after = None

    async def add_relay(self, configure=lambda builder: builder):
        port = free_port()
        real = configure(sdk.LocalRelayBuilder().addr("127.0.0.1").port(port)).build()
        await real.run()
        self._stack.callback(real.shutdown)
        relay = Relay(f"ws://127.0.0.1:{port}")
        proxy = await self._stack.enter_async_context(
            serve(relay.carry, "127.0.0.1", 0, logger=QUIET)
        )
        relay.url = f"ws://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        return relay

    def use(self, *relays):
        self.relay = relays[0]
        self.relays = relays
        self.env["NOSTR_RELAYS"] = ",".join(relay.url for relay in relays)

    def runtime(self, env=None, **options):
        env = self.env | {"LOG_LEVEL": "info"} | (env or {})
        return isolated_runtime(self.model, env=env, listen=True, **options)

    @asynccontextmanager
    async def running(self, env=None, **options):
        async with self.runtime(env, **options) as runtime:
            await self.connected(runtime)
            yield runtime

    async def connected(self, runtime):
        def lines():
            return sum("listening to" in line for line in self._caplog.messages)

        self._starts += len(self.relays)
        await wait_until(lambda: lines() >= self._starts)

    async def say(self, text, *, stranger=False):
        self._last = (self.stranger if stranger else self.owner).message(self.agent, text)
        await self.relay.put(self._last)

    async def replies(self, *, stranger=False, relay=None):
        person = self.stranger if stranger else self.owner
        wraps = (relay or self.relay).of_kind(1059)
        rumors = [person.open(wrap) for wrap in wraps if ["p", person.hex] in wrap["tags"]]
        times = [rumor["created_at"] for rumor in rumors]
        assert times == sorted(set(times)), "a client would show these out of order"
        assert all(rumor["pubkey"] == self.agent.hex for rumor in rumors)
        return [rumor["content"] for rumor in rumors]

    async def exchange(self, text):
        async def answered():
            return f"re {text}" in await self.replies()

        await self.say(text)
        await wait_until(answered)
        return await self.replies()

    async def redeliver(self):
        await self.relay.push(self._last)

    async def drop_connection(self):
        self.relay.drop()

    async def rate_limit(self):
        self.limited_after = len(self.relay.offered)
        self.relay.refusals.append("rate-limited: slow down")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def chat_service(caplog):
    caplog.set_level(logging.INFO)
    async with AsyncExitStack() as stack:
        network = Network(stack, caplog)
        network.use(await network.add_relay())
        yield network
    if network.limited_after is not None:
        (refused_at, refused), (then, again), *_ = network.relay.offered[network.limited_after :]
        assert again == refused
        assert then - refused_at > 0.1


@pytest.fixture
def net(chat_service):
    return chat_service


@pytest.fixture
def dead_url():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"ws://127.0.0.1:{held.getsockname()[1]}"
