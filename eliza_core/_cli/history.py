"""What was typed in earlier chats: a private file, with a JSON string on each line."""

import json
import os
import re
from collections import deque
from contextlib import suppress
from functools import partial
from pathlib import Path

from .._runtime.actions.commands import command_name
from .._runtime.agent import AgentRuntime
from .._runtime.host.registry import action_key
from .._secrets.masking import secrets_in_urls
from .._secrets.names import is_secret_name

_FILE = "chat-history.jsonl"
_MAX_ENTRIES = 1_000
_MAX_LENGTH = 10_000
_LABEL = re.compile(r"""(?<![\w-])([\w-]{1,64})["']?\s*[=:]""")
_private = partial(os.open, mode=0o600)


def add_to_history(text: str, runtime: AgentRuntime) -> None:
    """Add `text`, unless it is long, answers a question, or may hold a secret."""
    assert runtime.state_dir  # The CLI always sets it.
    name = action_key(command_name(text) or "")
    if len(text) > _MAX_LENGTH or name in ("approve", "deny") or _is_secret(text, name, runtime):
        return
    try:
        with open(runtime.state_dir / _FILE, "a", encoding="ascii", opener=_private) as file:
            file.write(f"{json.dumps(text)}\n")
    except OSError as error:
        runtime.logger.warning("what you typed cannot be kept for later chats: %s", error)


def read_history(state_dir: Path) -> list[str]:
    """Return the latest entries, oldest first, and drop the others. Damage is passed over."""
    entries: list[object] = []
    with suppress(OSError), open(state_dir / _FILE, "r+b") as file:
        lines = deque(file, _MAX_ENTRIES)
        if sum(map(len, lines)) < file.tell():
            file.seek(0)
            file.writelines(lines)
            file.truncate()
        for line in lines:
            with suppress(ValueError):
                entries.append(json.loads(line))
    return [entry for entry in entries if isinstance(entry, str)]


def _is_secret(text: str, command: str, runtime: AgentRuntime) -> bool:
    labels = _LABEL.findall(text)
    for action in (each for plugin in runtime.plugins.values() for each in plugin.actions):
        if command in map(action_key, (action.name, *action.similes)):
            # A command's arguments can be typed without their names.
            labels += action.parameters.get("properties", ())
    return (
        runtime.mask(text) != text or any(secrets_in_urls(text)) or any(map(is_secret_name, labels))
    )
