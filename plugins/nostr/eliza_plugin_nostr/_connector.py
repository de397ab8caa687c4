"""Nostr's side of the conversation. What needs nostr-sdk is imported late, and off the loop."""

import json
import time
from importlib import import_module

import anyio

from eliza_core.connectors import Connector, Outgoing, utf8_length

from . import _settings


class Nostr(Connector):
    service_type = "nostr"
    # Two layers of encryption make this some 17 kB, and relays commonly take 64.
    max_length = 8000

    async def run(self) -> None:
        await anyio.to_thread.run_sync(import_module, "._relays", __package__)
        await super().run()

    async def login(self) -> str:
        from ._crypto import Identity, canonical, npub
        from ._relays import Relays

        key = self.runtime.get_setting(_settings.PRIVATE_KEY)
        self._identity = Identity(self.runtime.reveal(key, reason="signing Nostr events"))
        self._relays = Relays(self, self._identity, _settings.relay_urls(self.runtime))
        _settings.warn_of_unknown_ids(self.runtime, canonical)
        account = npub(self._identity.pubkey)
        self.runtime.logger.info("the agent is %s", account)
        return account

    async def receive(self) -> None:
        began = await self.load_state("began")
        if began is None:
            began = str(int(time.time()))
            await self.save_state("began", began)
        await self._relays.listen(int(began))

    async def send(self, outgoing: Outgoing) -> None:
        await self._relays.send(outgoing)

    def split(self, text: str) -> list[str]:
        return super().split(self._identity.mask(text))

    def measure(self, text: str) -> int:
        return utf8_length(json.dumps(text, ensure_ascii=False)) - len('""')

    def normalize_id(self, id: str) -> str:
        from ._crypto import canonical

        return canonical(id) or id
