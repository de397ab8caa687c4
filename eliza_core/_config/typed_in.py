"""What a key and a value typed on the command line mean in eliza.json."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyjson5

from .._contracts.errors import ConfigError
from .._contracts.limits import MAX_NESTING
from .config import Config
from .keys import Key, is_setting_name, parse_key, value_at
from .names import is_secret_name
from .schema import CONFIG
from .shapes import shape_at

_EXACT_IN_JSON = 2**53


def key_for(text: str, data: Mapping[str, Any]) -> Key:
    """Return the place in `data` that a setting's name or a dotted key stands for."""
    if is_setting_name(text):
        places = (("env", text), ("env", "vars", text))
        return next((key for key in places if value_at(data, key) is not None), places[0])
    key = parse_key(text)
    # Adding `connectors` to a file that has only `channels` would switch all of those off.
    return (Config(data=data).connectors_key, *key[1:]) if key[0] == "connectors" else key


def value_for(text: str, key: Key) -> object:
    """Read `text` as JSON5 if `key` may hold the result and no character is lost, else as text."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ConfigError(
            "the value is not UTF-8 text", remedy="Convert it, or encode binary data as base64."
        ) from None
    shape = shape_at(CONFIG, key)
    with suppress(pyjson5.Json5DecoderException):
        value = pyjson5.decode(text, maxdepth=MAX_NESTING - len(key))
        if isinstance(value, dict | list):
            fits = shape is None or shape.accepts(value) or not shape.accepts(text)
        else:
            secret = is_secret_name(str(key[-1])) and not isinstance(value, bool)
            fits = _is_exact(value, text) and not secret and (shape is None or shape.accepts(value))
        if fits:
            return value
    return text


def _is_exact(value: object, text: str) -> bool:
    """Tell a flag or a number from text that only resembles one: `007`, `1e5`, a long id."""
    small = isinstance(value, int | float) and abs(value) < _EXACT_IN_JSON
    whole_float = isinstance(value, float) and value.is_integer()  # 1.0 is read back as 1.
    return small and not whole_float and json.dumps(value) == text
