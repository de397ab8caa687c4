"""Building a `Character` from the way that Eliza's files describe one."""

import os
import re
from collections.abc import Mapping
from typing import Any

from attrs import evolve

from .._contracts.catalog import CHANNELS, PROVIDERS
from .._contracts.character import Character
from .config import ConfigSource, load_config
from .names import is_secret_name, setting_name
from .values import make_value

_DEFAULT_NAME = "Eliza"
_DEFAULT_BIO = "{{name}} is an attentive assistant who likes a good question."
_DEFAULT_SYSTEM = "You are {{name}}. Answer plainly and briefly, and say so when you do not know."

_OWN_NAME = re.compile(r"\{\{(name|agentName)\}\}")
_OLD_SPEAKER = re.compile(r"\{\{user(\d+)\}\}")
_CONTROLS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f-\x9f]")


def build_character_from_config(
    config: ConfigSource, *, env: Mapping[str, str] | None = None
) -> Character:
    """Build the agent that `config`, a path or a mapping, describes.

    That is the entry of `agents.list` marked `default`, else the first. Its secrets are the model
    providers' keys and the connectors' credentials in `env`, which defaults to `os.environ`.
    Raises `ConfigError`.
    """
    loaded = load_config(config)
    defaults = {
        "name": loaded.get("ui", "assistant", "name", default=""),
        "bio": _DEFAULT_BIO,
        "system": _DEFAULT_SYSTEM,
    }
    given = {key: value for key, value in loaded.agent.items() if not _is_blank(value)}
    secrets = _credentials(os.environ if env is None else env)
    return evolve(character_from_mapping(defaults | given), secrets=secrets)


def character_from_mapping(fields: Mapping[str, Any]) -> Character:
    """Convert fields that fit `schema.CHARACTER_FIELDS`, in their current or older forms."""
    name = _one_line(fields.get("name", "")) or _DEFAULT_NAME

    def fill(text: str) -> str:
        return _OWN_NAME.sub(lambda _: name, _OLD_SPEAKER.sub(r"{{name\1}}", text))

    def lines(source: Mapping[str, Any], *keys: str) -> tuple[str, ...]:
        values = (source.get(key, []) for key in keys)
        texts = (text for v in values for text in ([v] if isinstance(v, str) else v))
        return tuple(fill(text) for text in texts if text.strip())

    style = fields.get("style", {})
    conversations = (
        tuple((fill(speaker), fill(text)) for speaker, text in _turns(conversation))
        for conversation in fields.get("messageExamples", ())
    )
    return Character(
        name=name,
        id=_one_line(fields.get("id", "")) or name,
        system=fill(fields.get("system", "")),
        bio=lines(fields, "bio", "lore"),
        style=lines(style, "all", "chat") if isinstance(style, Mapping) else lines(fields, "style"),
        adjectives=lines(fields, "adjectives"),
        topics=lines(fields, "topics"),
        post_examples=lines(fields, "postExamples"),
        message_examples=tuple(filter(None, conversations)),
    )


def _one_line(text: str) -> str:
    """Drop what pasting leaves in a name: colour codes, line breaks and the like."""
    return " ".join(filter(None, map(str.strip, _CONTROLS.split(text))))


def _turns(conversation: Any) -> list[tuple[str, str]]:
    messages = conversation.get("examples", ()) if isinstance(conversation, dict) else conversation
    turns = []
    for message in messages:
        content = message.get("content", message)
        if text := (content if isinstance(content, str) else content.get("text")):
            turns.append((message.get("name") or message.get("user") or "{{name1}}", text))
    return turns


def _is_blank(value: object) -> bool:
    return not (value.strip() if isinstance(value, str) else value)


def _credentials(env: Mapping[str, str]) -> dict[str, str]:
    connectors = tuple(f"{setting_name(name)}_" for name in (*CHANNELS, *CHANNELS.values()))
    values = (
        make_value(key, text, "environment")
        for key, text in env.items()
        if (key in PROVIDERS or key.startswith(connectors)) and is_secret_name(key)
    )
    return {value.key: value.text for value in values if not value.why}
