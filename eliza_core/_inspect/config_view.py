"""What `eliza config show` and `get` print: values with their sources, and no secret."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from attrs import evolve, frozen

from .._config.file.document import read_json5
from .._config.file.includes import files_of, trace
from .._config.file.keys import Key, dotted, leaves, value_at
from .._config.settings.values import Layer, Value, to_text
from .._secrets.masking import replace_secrets_in_urls
from .._secrets.names import is_secret_name
from .settings import ResolvedSetting, SettingsReport
from .show import REDACTED


@frozen(kw_only=True)
class Given:
    """A value that does not apply. `why` is set for a blank or a placeholder."""

    value: Any
    source: str
    why: str = ""


@frozen(kw_only=True)
class Line:
    """A setting, perhaps as one `plugin` alone sees it, or a key of the file."""

    key: str
    plugin: str | None = None
    value: Any
    source: str | None
    overrides: tuple[Given, ...] = ()
    ignored: Given | None = None


def place(key: Key) -> str:
    """Spell `key` as the source of a `Value` does."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in key)[1:]


def comes_from(value: Value, key: Key) -> bool:
    """Tell whether `value` was written at `key` of the file, inside it, or around it."""
    short, long = sorted((value.source.key, place(key)), key=len)
    return value.source.layer is Layer.FILE and f"{long}.".startswith((f"{short}.", f"{short}["))


class View:
    """`settings` must have read its declarations, since those tell of secrets."""

    def __init__(self, settings: SettingsReport) -> None:
        self._settings = settings
        self._config = settings.inputs.config
        self._mask = settings.inputs.cascade.secrets.mask
        self._secrets = settings.inputs.cascade.secrets_in_file()
        path = self._config.path
        self._origins = trace(read_json5(path, warn=lambda text: None), path) if path else {}
        self._keys = {place(key): key for key, _ in leaves(self._config.data)}

    def lines(self) -> Iterator[Line]:
        """Yield the settings, and then the keys of the file that are not behind one of them."""
        # A plugin's `sides` is shown once, as DICE_SIDES.
        settings = [s for s in self._settings.resolve_all() if s.key.isupper() or not s.plugin]
        yield from map(self.setting, settings)
        given = (value for each in settings for value in (*each.values, each.ignored) if value)
        shown = {value.source.key for value in given if value.source.layer is Layer.FILE}
        yield from (self.key(key) for where, key in self._keys.items() if where not in shown)

    def setting(self, resolved: ResolvedSetting) -> Line:
        given = [self._given(resolved, value) for value in resolved.values]
        ignored = resolved.ignored
        return Line(
            key=resolved.key,
            plugin=resolved.plugin,
            value=given[0].value if given else None,
            source=given[0].source if given else None,
            overrides=tuple(given[1:]),
            ignored=evolve(self._given(resolved, ignored), why=ignored.why) if ignored else None,
        )

    def key(self, key: Key) -> Line:
        value = self._masked(value_at(self._config.data, key), key)
        return Line(key=self._text(dotted(key)), value=value, source=self._files(key))

    def _given(self, resolved: ResolvedSetting, value: Value) -> Given:
        key = self._keys.get(value.source.key) if value.source.layer is Layer.FILE else None
        source = value.source if value.key == resolved.key else value.origin
        if key:
            source = source._replace(file=self._files(key))
        secret = value.secret or (key and self._is_secret(key))
        return Given(
            value=REDACTED if secret else self._text(value.text), source=self._text(str(source))
        )

    def _files(self, key: Key) -> str:
        files = files_of(value_at(self._origins, key)) or files_of(self._config.path)
        return ", ".join(file.name for file in files)

    def _is_secret(self, key: Key) -> bool:
        named = any(isinstance(step, str) and is_secret_name(step) for step in key)
        named = named or "headers" in key[:-1]
        return named or any(place(key[: n + 1]) in self._secrets for n in range(len(key)))

    def _masked(self, value: Any, key: Key) -> Any:
        """Masking by value alone would miss short secrets and numbers."""
        if isinstance(value, dict):
            return {self._text(k): self._masked(item, (*key, k)) for k, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item, (*key, index)) for index, item in enumerate(value)]
        if not isinstance(value, bool | None) and self._is_secret(key):
            return REDACTED
        if isinstance(value, str):
            return self._text(value)
        # JSON has no NaN and no infinity.
        return to_text(value) if isinstance(value, float) and value - value != 0 else value

    def _text(self, text: str) -> str:
        if text.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                parsed = json.loads(text)
                if (masked := self._masked(parsed, ("",))) != parsed:
                    text = json.dumps(masked, ensure_ascii=False)
        return self._mask(replace_secrets_in_urls(text, lambda secret: REDACTED))
