"""Keeping the application's slash commands in step with the agent's commands."""

import json
import re
from collections.abc import Sequence

import anyio

from eliza_core import Command, ElizaError
from eliza_core.connectors import Connector, dig

from ._api import Api
from ._messages import Json, id_of

_NAME = re.compile(r"[a-z0-9_-]{1,32}")
_MAX_COMMANDS = 100
_MAX_DESCRIPTION = 100
_SLASH_COMMAND, _TEXT_OPTION = 1, 3
_WHERE_THE_BOT_IS = {"integration_types": [0], "contexts": [0, 1]}
"""In its servers and its own DMs. Anywhere else it could not send the reply."""
_CHECK_SECONDS = 5
_RETRY_SECONDS = 600


class SlashCommands:
    def __init__(self, connector: Connector, api: Api) -> None:
        self._connector = connector
        self._runtime = connector.runtime
        self._api = api
        self._listed: Sequence[Command] | None = None

    async def keep_current(self) -> None:
        """Register the commands after each change, until cancelled. A failure is only logged."""
        from httpx2 import HTTPError

        while True:
            pause = _CHECK_SECONDS
            try:
                if (commands := list(self._runtime.commands)) != self._listed:
                    await self._register(commands)
                    self._listed = commands
            except (ElizaError, HTTPError, OSError) as error:
                pause = getattr(error, "wait", None) or _RETRY_SECONDS
                self._runtime.logger.info("listing the commands waits %d s: %r", pause, error)
            await anyio.sleep(pause)

    async def _register(self, commands: Sequence[Command]) -> None:
        """Go one by one, since a bulk overwrite would delete what someone else has registered."""
        application = await self._api.call("GET", "/oauth2/applications/@me")
        path = f"/applications/{id_of(application)}/commands"
        existing = {
            dig(each, str, "name"): each
            for each in await self._api.call("GET", path) or ()
            if dig(each, int, "type") == _SLASH_COMMAND
        }
        before = set(json.loads(await self._connector.load_state("commands") or "[]"))
        theirs = existing.keys() - before
        ours = {command.name.lower(): _definition(command) for command in commands}
        usable = [name for name in ours if _NAME.fullmatch(name) and name not in theirs]
        wanted = {name: ours[name] for name in usable[: _MAX_COMMANDS - len(theirs)]}
        for name in (before & existing.keys()) - wanted.keys():
            await self._api.call("DELETE", f"{path}/{id_of(existing[name])}")
        # Stored first, so that they are known as ours if this is cut short.
        await self._connector.save_state("commands", json.dumps(list(wanted)))
        for name, definition in wanted.items():
            if _descriptions(definition) != _descriptions(existing.get(name)):
                await self._api.call("POST", path, definition)


def _definition(command: Command) -> Json:
    """All arguments are one text, which the agent reads as it does a typed command's."""
    name, usage = command.name.lower(), _line(command.usage)
    option = {"type": _TEXT_OPTION, "name": "arguments", "description": usage}
    return {
        "type": _SLASH_COMMAND,
        "name": name,
        "description": _line(command.description) or name,
        "options": [option] if " " in usage else [],
        **_WHERE_THE_BOT_IS,
    }


def _descriptions(definition: object) -> list[str]:
    parts = [definition, *dig(definition, list, "options")]
    return [dig(part, str, "description") for part in parts]


def _line(text: str) -> str:
    return " ".join(text.split())[:_MAX_DESCRIPTION].rstrip()
