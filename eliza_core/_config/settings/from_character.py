"""The settings that a character gives, and those that it may not give.

Characters get downloaded. One must not be able to send the operator's keys elsewhere, reach
files, let strangers in, run code or lift the limits on public posts.
"""

import re
from collections.abc import Iterator, Mapping

from ..._contracts.character import Character
from ..._secrets.names import is_secret_name, setting_name
from .values import Layer, Source, Value, make_value

_RESERVED_PREFIXES = ("ELIZA_", "ELIZAOS_CLOUD_", "LOCAL_EMBEDDING_", "LD_", "DYLD_", "PYTHON")
_RESERVED_SUFFIXES = ("_DRY_RUN", "_MAX_POSTS_PER_DAY")
# Compiled at their first use, which most starts never reach.
_RESERVED_WORD = r"""(?x)(^|_)(
        # Where requests go
        [A-Z]*(URL|HOST|SERVER|ENDPOINT|PROXY)|URI|HOSTNAME|DOMAIN|BASE|RELAY|WEBHOOK|DSN|REGION
      | HEADER|SSL|TLS|CERT|CA|VERIFY|INSECURE
        # Files
      | [A-Z]*PATH|DIR|DIRECTORY|DIRECTORIES|FILE|FILENAME|FOLDER|HOME|ROOT|WORKSPACE|CREDENTIAL
        # Listening
      | BIND|LISTEN|PORT|ADDR|ADDRESS|CORS|ORIGIN
        # Who may do what
      | (ALLOW|DENY|BLOCK|WHITE|BLACK)(ED|LIST|FROM)?|OWNER|ADMIN|POLICY|PERMISSION|ROLE
      | TRUST(ED)?|SANDBOX|UNSAFE|GUEST|CONFIRM|APPROVE|APPROVAL
        # Code
      | COMMAND|CMD|EXEC|EXECUTABLE|BIN|BINARY|SHELL|SCRIPT|PLUGIN|MODULE|REPO|MCP
    )S?[0-9]*(_|$)"""
_ACCESS_WORD = r"(^|_)(ACCESS|AUTH)(_|$)"
_URL = r"""(?i)(^\s*|[,"])[a-z][a-z0-9+.-]{0,30}://"""
_PATH = r"\s*(~[/\\]|\.\.?[/\\]|/[^/\s]+/|[A-Za-z]:[/\\]|\\\\)"


def character_values(character: Character) -> Iterator[Value]:
    """Yield the character's secrets, then its settings."""
    settings = dict(character.settings)
    older = settings.pop("secrets", None)
    for where, secrets in (("secrets", character.secrets), ("settings.secrets", older)):
        if isinstance(secrets, Mapping):
            for key, raw in secrets.items():
                yield make_value(
                    str(key), raw, Source(Layer.CHARACTER, key=f"{where}.{key}")
                ).as_secret()
    for key, raw in settings.items():
        yield make_value(str(key), raw, Source(Layer.CHARACTER, key=f"settings.{key}"))


def is_reserved_name(name: str) -> bool:
    """Tell whether a setting or a plugin is named after addresses, files, access or code."""
    return bool(re.search(_RESERVED_WORD, setting_name(name)))


def is_reserved(value: Value) -> bool:
    """Tell whether only the operator may set this, judging by its name and its text."""
    name = setting_name(value.key)
    if name.startswith(_RESERVED_PREFIXES) or name.endswith(_RESERVED_SUFFIXES):
        return True
    if is_reserved_name(name):
        return True
    if name == "LOG_LEVEL" or re.search(_URL, value.text):  # "silent" would hide our warnings.
        return True
    # An ACCESS_TOKEN is the character's own credential, and base64 can look like a path.
    return not is_secret_name(name) and bool(
        re.search(_ACCESS_WORD, name) or re.match(_PATH, value.text)
    )
