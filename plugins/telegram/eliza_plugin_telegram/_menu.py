"""Keeping the bot's command menu in step with the agent's commands."""

import json
import re
from collections.abc import Iterable, Sequence

import anyio

from eliza_core import Command, ElizaError
from eliza_core.connectors import Connector, UndeliverableError, read_field

from ._api import Api
from ._settings import ALLOW_FROM, bare_id

_Entries = dict[str, str]
"""Descriptions by name."""

_EVERYONE = "everyone"
_NAME = re.compile(r"[a-z0-9_]{1,32}")
_MAX_COMMANDS = 100
_MAX_DESCRIPTION = 256
_CHECK_SECONDS = 5
_RETRY_SECONDS = 600


class Menu:
    """Anyone can open a bot's chat, so the owners' commands are listed only in their own."""

    def __init__(self, connector: Connector, api: Api) -> None:
        self._connector = connector
        self._runtime = connector.runtime
        self._api = api
        self._listed: Sequence[Command] | None = None

    async def keep_current(self) -> None:
        """List the commands whenever they have changed, until cancelled. A failure is logged."""
        from httpx2 import HTTPError

        while True:
            try:
                if (commands := list(self._runtime.commands)) != self._listed:
                    await self._publish(commands)
                    self._listed = commands
            except (ElizaError, HTTPError, OSError) as error:
                self._runtime.logger.warning("could not list the commands: %r", error)
                await anyio.sleep(_RETRY_SECONDS)
            await anyio.sleep(_CHECK_SECONDS)

    async def _publish(self, commands: Sequence[Command]) -> None:
        public = await self._merge(_EVERYONE, _entries(c for c in commands if c.access == "anyone"))
        owners = set(filter(str.isdecimal, map(bare_id, self._runtime.get_setting(ALLOW_FROM))))
        chats = sorted(owners.union(json.loads(await self._connector.load_state("menus") or "[]")))
        await self._connector.save_state("menus", json.dumps(chats))
        for chat in chats:
            try:
                # A chat's own menu hides the one for everyone.
                await self._merge(chat, _entries(commands) | public if chat in owners else {})
            except UndeliverableError as error:  # Such as an owner who has never written.
                self._runtime.logger.info("could not list the commands in %s: %s", chat, error)

    async def _merge(self, chat: str, wanted: _Entries) -> _Entries:
        """Replace what we listed before, keep what someone else has, and return the whole menu."""
        scope = None if chat == _EVERYONE else {"type": "chat", "chat_id": chat}
        before = json.loads(await self._connector.load_state(f"menu/{chat}") or "{}")
        shown = {
            read_field(entry, "command", str): read_field(entry, "description", str)
            for entry in await self._api.call("getMyCommands", scope=scope) or ()
        }
        theirs = {
            name: text
            for name, text in shown.items()
            if text not in (before.get(name), wanted.get(name))
        }
        free = [entry for entry in wanted.items() if entry[0] not in theirs]
        ours = dict(free[: _MAX_COMMANDS - len(theirs)])
        if (menu := ours | theirs) != shown:
            entries = [{"command": name, "description": text} for name, text in menu.items()]
            await self._api.call("setMyCommands", commands=entries, scope=scope)
        await self._connector.save_state(f"menu/{chat}", json.dumps(ours))
        return menu


def _entries(commands: Iterable[Command]) -> _Entries:
    return {
        name: " ".join(command.description.split())[:_MAX_DESCRIPTION].rstrip() or name
        for command in commands
        if _NAME.fullmatch(name := command.name.lower())
    }
