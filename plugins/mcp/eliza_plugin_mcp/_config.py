"""The configured servers, in the shapes that Claude Desktop, VS Code and upstream Eliza write."""

import io
import os
import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
import pyjson5
from attrs import field, frozen
from dotenv import dotenv_values

from eliza_core import ConfigError, decode_text, plugin_id

_VARIABLE = re.compile(r"\$\{(?:(env|input):)?([\w./-]+)(?::-([^${}]*))?\}")
_SYNONYMS = {
    "transport": "type",
    "workingDirectory": "cwd",
    "serverUrl": "url",
    "alwaysAllow": "autoApprove",
    "excludeTools": "disabledTools",
    "requestTimeoutMs": "timeoutInMillis",
}
_INHERITED = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|TERM|USER|LANG|LC_ALL|TZ|TMPDIR"
    r"|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE"
    r"|(LOCAL)?APPDATA|COMSPEC|PATHEXT|PROGRAMFILES|SYSTEM(DRIVE|ROOT)|TEMP|USER(NAME|PROFILE)",
    re.IGNORECASE,
)

_Duration = Annotated[float, msgspec.Meta(ge=0, le=1e12)]


class ToolFilter(msgspec.Struct, frozen=True):
    include: list[str] | None = None
    exclude: list[str] = []


class OAuth(msgspec.Struct, frozen=True, rename="camel"):
    client_id: str | None = None
    client_secret: str | None = None
    scopes: list[str] | None = None
    redirect_uri: str | None = None


class Server(msgspec.Struct, frozen=True, rename="camel"):
    """One server's block. Other hosts' fields are passed over."""

    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    command: str = ""
    args: list[str | int | float] = []
    env: dict[str, str | int | float | bool] = {}
    env_file: str = ""
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    oauth: OAuth = OAuth()
    tool_filter: ToolFilter = msgspec.field(default_factory=ToolFilter)
    disabled_tools: list[str] = []
    auto_approve: bool | list[str] = False
    confirm: bool = False
    timeout: _Duration = 0
    timeout_in_millis: _Duration = 0
    connection_timeout_ms: Annotated[float, msgspec.Meta(gt=0)] = 120_000
    sandbox_enabled: bool = False
    # `Entry.is_enabled` reads these. They stand here so that "true" in quotes starts nothing.
    enabled: bool = True
    disabled: bool = False

    @property
    def call_seconds(self) -> float | None:
        """Hosts disagree on the unit of `timeout`, so its size decides."""
        plain = self.timeout / 1000 if self.timeout >= 1000 else self.timeout
        return self.timeout_in_millis / 1000 or plain or None

    def admits(self, tool: str) -> bool:
        include, exclude = self.tool_filter.include, self.tool_filter.exclude + self.disabled_tools
        return (include is None or _matches(tool, include)) and not _matches(tool, exclude)

    def needs_approval(self, tool: str, *, is_read_only: bool) -> bool:
        approved = self.auto_approve
        is_covered = approved if isinstance(approved, bool) else _matches(tool, approved)
        return self.confirm or not (is_read_only or is_covered)


@frozen(repr=False)
class Inputs:
    """What the loading hook is told."""

    config: Mapping[str, Any]
    config_path: Path | None
    env: Mapping[str, str]
    get_setting: Callable[[str], str | None]

    @property
    def folder(self) -> Path:
        return self.config_path.parent if self.config_path else Path.cwd()

    def variable(self, name: str) -> str | None:
        """Read what the operator set. A character's settings must not reach a command line."""
        section = self.config.get("env", {})
        is_in_file = section.get(name) or (section.get("vars") or {}).get(name)
        return self.env.get(name) or (self.get_setting(name) if is_in_file else None)


@frozen(kw_only=True)
class Entry:
    """A server as it is written in `source`. Its relative paths start at `folder`."""

    name: str
    block: object = field(repr=False)
    source: str
    folder: Path
    inputs: Inputs
    fault: ConfigError | None = None

    @property
    def id(self) -> str:
        return id_of(self.name)

    @property
    def is_enabled(self) -> bool:
        block = self.block if isinstance(self.block, Mapping) else {}
        return block.get("enabled") is not False and block.get("disabled") is not True

    def read(self) -> Server:
        """Check the block, and fill in its variables and its `envFile`. Raises `ConfigError`."""
        if self.fault:
            raise self.fault
        block = self._expanded(self.block)
        if isinstance(block, dict):
            block = {_SYNONYMS.get(key, key): value for key, value in block.items()}
        try:
            server = msgspec.convert(block, Server)
        except msgspec.ValidationError as error:
            raise self._wrong(str(error).replace("$.", "")) from error
        if bool(server.command) == bool(server.url):
            raise self._wrong("it needs either a command or a url")
        if server.url and not _is_web_address(server.url):
            raise self._wrong("its url must be an http:// or https:// address")
        for name, value in server.headers.items():
            if not (value.isascii() and value.strip().isprintable()):
                raise self._wrong(f"its header {name} has a line break or is not ASCII")
        if not os.path.isdir(cwd := _path(server.cwd, self.folder)):
            raise self._wrong(f"its cwd, {cwd}, is not a folder")
        if server.sandbox_enabled:
            raise self._wrong("it has sandboxEnabled, and a server cannot be confined here")
        from_file = _read_env_file(_path(server.env_file, self.folder)) if server.env_file else {}
        return msgspec.structs.replace(server, env={**from_file, **server.env}, cwd=str(cwd))

    def inherited_env(self) -> dict[str, str]:
        """Return the variables that any program needs. The agent's keys are not among them."""
        return {k: v for k, v in self.inputs.env.items() if _INHERITED.fullmatch(k)}

    def _wrong(self, problem: str) -> ConfigError:
        return ConfigError(
            f"the server {self.name} in {self.source} is wrong: {problem}", remedy="Correct it."
        )

    def _expanded(self, value: object) -> object:
        if isinstance(value, Mapping):
            return {key: self._expanded(item) for key, item in value.items() if item is not None}
        if isinstance(value, list | tuple):
            return [self._expanded(item) for item in value]
        return _VARIABLE.sub(self._value_of, value) if isinstance(value, str) else value

    def _value_of(self, match: re.Match[str]) -> str:
        kind, name, default = match.groups()
        if kind == "input":
            name = "MCP_INPUT_" + re.sub(r"\W", "_", name).upper()
        built_in = {
            "workspaceFolder": str(self.folder),
            "workspaceFolderBasename": self.folder.name,
            "userHome": os.path.expanduser("~"),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        value: str | None = built_in.get(name) or self.inputs.variable(name) or default
        if value is None:
            raise ConfigError(
                f"the server {self.name} uses {match[0]}, which is not set",
                remedy=f'Set {name} in the environment, or under "env" in eliza.json.',
            )
        return value


def id_of(name: str) -> str:
    """Return the id of the plugin for the server `name`."""
    return plugin_id("mcp-" + re.sub(r"[\W_]+", "-", name))


def read_entries(inputs: Inputs) -> list[Entry]:
    """Return every server. For one name, eliza.json wins over the file that MCP_CONFIG names."""
    source = str(inputs.config_path or "the config")
    ours = {key: inputs.config.get(key, {}) for key in ("mcp", "mcpServers")}
    own = _entries(ours, source, inputs.folder, inputs)
    taken = {entry.id for entry in own}
    return [*(entry for entry in _from_other_file(inputs) if entry.id not in taken), *own]


def _from_other_file(inputs: Inputs) -> Iterator[Entry]:
    """A file that cannot be used gives one entry, which says why."""
    if not (name := inputs.get_setting("MCP_CONFIG")):
        return
    path = _path(name, Path.cwd() if inputs.env.get("MCP_CONFIG") else inputs.folder)
    folder = path.parent.parent if path.parent.name == ".vscode" else path.parent
    try:
        document = pyjson5.decode(decode_text(path.read_bytes()))
        yield from _entries(document, str(path), folder, inputs)
    except OSError as error:
        problem = str(error.strerror)
    except (ValueError, msgspec.ValidationError, pyjson5.Json5Exception):
        problem = "it is not a JSON object with an object under mcpServers or servers"
    else:
        return
    fault = ConfigError(
        f"MCP_CONFIG names {path}, which cannot be used: {problem}",
        remedy="Correct the file or the setting.",
    )
    yield Entry(
        name="config", block={}, source=str(path), folder=folder, inputs=inputs, fault=fault
    )


class _Section(msgspec.Struct):
    servers: dict[str, Any] = {}


class _Roots(_Section, rename="camel"):
    mcp: _Section | None = None
    mcp_servers: dict[str, Any] = {}


def _entries(document: object, source: str, folder: Path, inputs: Inputs) -> list[Entry]:
    roots = msgspec.convert(document, _Roots)
    blocks = roots.servers | roots.mcp_servers | (roots.mcp.servers if roots.mcp else {})
    return [
        Entry(name=name, block=block, source=source, folder=folder, inputs=inputs)
        for name, block in blocks.items()
    ]


def _read_env_file(path: Path) -> dict[str, str]:
    try:
        text = decode_text(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ConfigError(f"envFile cannot be read: {error}", remedy="Correct it.") from error
    values = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def _path(text: str, folder: Path) -> Path:
    return folder / os.path.expanduser(text)


def _is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def _matches(tool: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns)
