"""What is in a plugin: its components, and its settings with their values."""

from enum import Enum
from pathlib import PurePath
from typing import Any

from .._config.settings.cascade import Cascade
from .._config.settings.values import describe_type, to_text
from .._contracts.errors import ConfigError
from .._contracts.plugin import Plugin, declared_settings
from .._contracts.setting import Setting
from .._secrets.masking import replace_secrets_in_urls
from .._secrets.names import is_secret_name

REDACTED = "[REDACTED]"


def components(id: str, plugin: Plugin) -> list[dict[str, str]]:
    """Return each component's `kind`, `name` and `detail`."""
    rows = [
        *(("action", a.name, f"{a.description} (for: {a.access})") for a in plugin.actions),
        *(("provider", each.name, each.description) for each in plugin.providers),
        *(("evaluator", each.name, each.phase) for each in plugin.evaluators),
        *(("service", s.service_type, "listens" if s.listens else "") for s in plugin.services),
        *(
            ("route", f"{route.method} /{id}{route.path}", "public" if route.public else "")
            for route in plugin.routes
        ),
        *(("event", to_text(name), "") for name, _ in plugin.events),
        *(("model", to_text(kind), f"priority {plugin.priority}") for kind in plugin.models),
        *([("storage", id, f"priority {plugin.priority}")] if plugin.storage else []),
        *(("dependency", name, "") for name in plugin.dependencies),
        *(("after", name, "") for name in plugin.after),
    ]
    return [{"kind": kind, "name": name, "detail": detail} for kind, name, detail in rows]


def settings(id: str, plugin: Plugin, cascade: Cascade) -> list[dict[str, Any]]:
    """Describe each declared setting. A secret is hidden however short it is."""
    return [_describe(id, setting, cascade) for setting in declared_settings(plugin)]


def _describe(id: str, setting: Setting[Any], cascade: Cascade) -> dict[str, Any]:
    value = cascade.lookup(setting, plugin=id)
    secret = setting.secret or is_secret_name(setting.key) or bool(value and value.secret)

    def shown(text: str) -> str | None:
        if not text:
            return None
        return REDACTED if secret else replace_secrets_in_urls(text, lambda _: REDACTED)

    return {
        "key": setting.key,
        "type": _type_name(setting.type),
        "description": setting.description,
        "required": setting.required,
        "secret": secret,
        "aliases": list(setting.aliases),
        "default": shown(to_text(setting.default)),
        "value": shown(value.text) if value else None,
        "source": value and str(value.source if value.key == setting.key else value.origin),
        "problem": _problem(id, setting, cascade),
    }


def _type_name(kind: type[Any]) -> str:
    if issubclass(kind, Enum):
        return describe_type(kind)
    return "path" if issubclass(kind, PurePath) else kind.__name__


def _problem(id: str, setting: Setting[Any], cascade: Cascade) -> str:
    try:
        value = cascade.get(setting, plugin=id)
    except ConfigError as error:
        return str(error)
    if ignored := cascade.ignored(setting, plugin=id):
        return f"{ignored.key} from {ignored.source} is {ignored.why}, and so ignored."
    return "It has to be set." if setting.required and value is None else ""
