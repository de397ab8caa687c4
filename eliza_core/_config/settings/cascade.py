"""The settings cascade: which source wins for each key."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path, PurePath
from typing import Any, NamedTuple, TypeVar, overload

from attrs import evolve

from ..._contracts.catalog import plugin_id
from ..._contracts.character import Character
from ..._contracts.errors import ConfigError
from ..._contracts.reports import Notice
from ..._contracts.setting import Setting
from ..._secrets.masking import Secrets, secrets_in_urls
from ..._secrets.names import is_secret_name
from ..file.config import ConfigFile
from .from_character import character_values, is_reserved
from .from_file import FileSettings
from .values import Layer, Source, Value, convert, describe_type, make_value, to_text

T = TypeVar("T")

_Layer = dict[str, list[Value]]
"""What one source gives for each key, strongest first."""

_BUNDLED_SKILLS = Path(__file__).parents[3] / "eliza_plugins_builtin" / "agent_skills" / "bundled"
_MAX_QUOTED = 60


class _Layers(NamedTuple):
    """One reading of every source."""

    env: _Layer
    entries: dict[str | None, _Layer]
    file: _Layer
    character: _Layer
    settings: _Layer
    core: _Layer

    def seen_by(self, plugin: str | None) -> tuple[_Layer, ...]:
        entry = self.entries.get(plugin, {})
        return self.env, entry, self.file, self.character, self.settings, self.core


class Cascade:
    """One runtime's settings, from a snapshot of their sources.

    Highest first: the environment, the plugin's own entry in the file, the rest of the file, the
    character, `settings`, the core's defaults, plugin defaults. Blank and placeholder values
    fall through. Wherever a method takes `plugin`, it is a normalised id.
    """

    def __init__(
        self,
        *,
        env: Mapping[str, str],
        config: ConfigFile,
        character: Character | None = None,
        settings: Mapping[str, object] | None = None,
        state_dir: Path | None = None,
        secrets: Secrets | None = None,
    ) -> None:
        self.config = config
        self.state_dir = state_dir
        self.secrets = Secrets() if secrets is None else secrets
        self.reread = partial(
            Cascade,
            env=env,
            character=character,
            settings=settings,
            state_dir=state_dir,
            secrets=self.secrets,
        )
        """Given a `config`, return a new snapshot that shares this one's secrets."""
        self._declared: dict[str, dict[str, Setting[Any]]] = {}  # key -> plugin -> declaration
        self._secret_keys: set[str] = set()

        file = FileSettings(config, env)
        self._layers = layers = _Layers(
            env=self._layer(_values(env, Layer.ENVIRONMENT)),
            entries={},
            file=self._layer(file.shared()),
            character=self._layer(character_values(character) if character else ()),
            settings=self._layer(_values(settings or {}, Layer.ARGUMENT)),
            core=self._layer(_values(_core_defaults(state_dir), Layer.CORE_DEFAULT)),
        )
        self._adopted: dict[str | None, _Layers] = {}
        for plugin, value in file.private():
            self._add(layers.entries.setdefault(plugin, {}), value)
        of_character = map(Notice, character.warnings if character else ())
        self.warnings = (*of_character, *file.warnings.values())

        for document in (config.data, character.settings if character else {}, settings or {}):
            self._register_nested(document, "", "")
        for key, values in list(layers.character.items()):
            if any(map(is_reserved, values)):
                self._withhold_from_character(key)

    def declare(self, plugin: str, settings: Iterable[Setting[Any]]) -> None:
        """Take in a plugin's defaults, aliases and secrets. This can add to `warnings`."""
        plugin = plugin_id(plugin)
        for setting in settings:
            self._declared[setting.key] = self._declared.get(setting.key, {}) | {plugin: setting}
            self._protect(setting)
            self._register(_default(setting, plugin))

    def adopt(self, plugin: str, newer: "Cascade") -> None:
        """Let `plugin` alone read from a newer snapshot. The others keep what they started with."""
        layers = newer._layers._replace(character=self._layers.character)
        self._adopted = self._adopted | {plugin: layers}
        for key in tuple(self._secret_keys):
            self._mark_secret(key, [layers])

    def forget(self, plugin: str) -> None:
        """Undo `declare` and `adopt`. What was a secret stays one."""
        self._adopted = {id: layers for id, layers in self._adopted.items() if id != plugin}
        self._declared = {
            key: others
            for key, declared in tuple(self._declared.items())
            if (others := {id: each for id, each in declared.items() if id != plugin})
        }

    def lookup(self, setting: str | Setting[Any], *, plugin: str | None = None) -> Value | None:
        """Return the winning value, or None if the setting is unset."""
        return next((v for v in self._candidates(setting, plugin) if not v.why), None)

    def layers(self, setting: str | Setting[Any], *, plugin: str | None = None) -> list[Value]:
        """Return the winning value, followed by those that it overrides."""
        return [value for value in self._candidates(setting, plugin) if not value.why]

    def ignored(self, setting: str | Setting[Any], *, plugin: str | None = None) -> Value | None:
        """Return a blank or placeholder value that would otherwise have won. See `Value.why`."""
        first = next(self._candidates(setting, plugin), None)
        return first if first and first.why else None

    def keys(self) -> list[str]:
        """Return, sorted, every key that is declared or comes from anywhere but the environment."""
        _, *shared = self._layers.seen_by(None)
        return sorted(set(self._declared).union(*shared, *self._layers.entries.values()))

    def private_keys(self, plugin: str) -> list[str]:
        """Return the keys under the plugin's own entry in the file."""
        return list(self._adopted.get(plugin, self._layers).entries.get(plugin, ()))

    def plugins_with_entries(self) -> list[str]:
        return [plugin for plugin in self._layers.entries if plugin]

    def secrets_in_file(self) -> set[str]:
        """Return the places in the file, such as `env.NAME`, that give a secret setting."""
        layers = (self._layers.file, *self._layers.entries.values())
        values = (value for layer in layers for each in layer.values() for value in each)
        return {value.source.key for value in values if value.secret}

    def variable(self, name: str) -> str:
        """Return a variable of the environment, or "". No other source can supply it."""
        return next((value.text.strip() for value in self._layers.env.get(name, ())), "")

    def variable_names(self) -> list[str]:
        return list(self._layers.env)

    def is_declared_secret(self, key: str) -> bool:
        return key in self._secret_keys

    def declarations_of(self, value: Value) -> Iterator[tuple[str, Setting[Any]]]:
        """Yield each plugin that gets `value` through a setting that it declared, with that."""
        for declared in tuple(self._declared.values()):
            for plugin, setting in declared.items():
                found = self.lookup(setting, plugin=plugin)
                if found and found.origin == value.origin:
                    yield plugin, setting

    def own_text(self, setting: Setting[Any], plugin: str) -> str:
        """Read a setting for `plugin` without the aliases and defaults of other plugins."""
        own = self._declared.get(setting.key, {}).get(plugin, setting)
        keys = {setting.key, *setting.aliases, *own.aliases}
        texts = (v.text for v in self._configured(setting, plugin) if v.key in keys and not v.why)
        return next(texts, to_text(setting.default) or to_text(own.default))

    @overload
    def get(self, setting: Setting[T], *, plugin: str | None = None) -> T: ...
    @overload
    def get(self, setting: str, *, plugin: str | None = None) -> str | None: ...
    def get(self, setting: Setting[Any] | str, *, plugin: str | None = None) -> Any:
        """Return text for a key and the declared type for a `Setting`, or None if it is unset.

        Raises `ConfigError` for a value that is not of the declared type.
        """
        if isinstance(setting, str):
            found = self.lookup(setting, plugin=plugin)
            return found.text if found else None
        found = next((v for v in self._configured(setting, plugin) if not v.why), None)
        if found is None and setting.default is not None:
            if setting.type is list and isinstance(setting.default, list | tuple):
                return list(setting.default)
            if type(setting.default) is setting.type and not isinstance(setting.default, PurePath):
                return setting.default
        found = found or next(self._defaults(setting, plugin), None)
        if found is None:
            return None
        if (converted := convert(found, setting.type)) is None:
            raise self._wrong_value(found, setting)
        return converted

    def _candidates(self, setting: str | Setting[Any], plugin: str | None) -> Iterator[Value]:
        yield from self._configured(setting, plugin)
        yield from self._defaults(setting, plugin)

    def _configured(self, setting: str | Setting[Any], plugin: str | None) -> Iterator[Value]:
        if isinstance(setting, str):
            keys: tuple[str, ...] = (setting,)
        else:
            keys = (setting.key, *setting.aliases)
            self._protect(setting)  # It may never have been declared.
        if declared := self._declared.get(keys[0]):
            owner = plugin if plugin in declared else next(iter(declared))
            keys = tuple(dict.fromkeys((*keys, *declared[owner].aliases)))
        for layer in self._adopted.get(plugin, self._layers).seen_by(plugin):
            for key in keys:
                yield from layer.get(key, ())

    def _defaults(self, setting: str | Setting[Any], plugin: str | None) -> Iterator[Value]:
        """The default of the `Setting` in hand, the asking plugin's, then other plugins'."""
        declared = self._declared.get(setting if isinstance(setting, str) else setting.key, {})
        owners: list[tuple[str | None, Setting[Any]]] = [*declared.items()]
        if isinstance(setting, Setting) and setting not in declared.values():
            owners.append((None, setting))
        owners.sort(key=lambda owner: (owner[1] != setting, owner[0] != plugin))
        for owner, declaration in owners:
            if declaration.default is not None and (value := _default(declaration, owner)).text:
                yield value

    def _layer(self, values: Iterable[Value]) -> _Layer:
        layer: _Layer = {}
        for value in values:
            self._add(layer, value)
        return layer

    def _add(self, layer: _Layer, value: Value) -> None:
        layer.setdefault(value.key, []).append(value)
        self._register(value)

    def _register(self, value: Value) -> None:
        if value.secret and not value.why:
            for text in (value.text, *(value.items or ())):
                self.secrets.add(value.key, text)
        for text in secrets_in_urls(value.text):
            self.secrets.add(value.key, text)

    def _register_nested(self, raw: object, name: str, where: str) -> None:
        """Find the secrets that are no setting, such as those in sections that we do not use."""
        if isinstance(raw, Mapping):
            for key, item in raw.items():
                self._register_nested(item, str(key), f"{where}.{key}" if where else str(key))
        elif isinstance(raw, list | tuple):
            for item in raw:
                self._register_nested(item, name, where)
        elif isinstance(raw, str) and ("://" in raw or is_secret_name(name)):
            self._register(evolve(make_value(name, raw, Source(Layer.FILE)), key=where))

    def _protect(self, setting: Setting[Any]) -> None:
        """Act on what only a declaration tells: that a key is a secret, a path or a destination."""
        if setting.secret:
            for key in {setting.key, *setting.aliases} - self._secret_keys:
                self._mark_secret(key, [self._layers, *self._adopted.values()])
        if self._layers.character:
            reserved = [host for host in setting.hosts if isinstance(host, Setting)]
            if issubclass(setting.type, PurePath):
                reserved.append(setting)
            for key in (key for each in reserved for key in (each.key, *each.aliases)):
                self._withhold_from_character(key)

    def _mark_secret(self, key: str, snapshots: Iterable[_Layers]) -> None:
        for layer in (
            layer for each in snapshots for layer in (*each.seen_by(None), *each.entries.values())
        ):
            if key in layer:
                layer[key] = [value.as_secret() for value in layer[key]]
                for value in layer[key]:
                    self._register(value)
        self._secret_keys.add(key)

    def _withhold_from_character(self, key: str) -> None:
        values = self._layers.character.pop(key, ())
        # A character built from the config repeats secrets that the operator did set.
        operators = {value.text for value in self._layers.env.get(key, ())}
        if any(not value.why and value.text not in operators for value in values):
            problem = (
                f"The character's setting {key} is ignored: a character may not set addresses, "
                "paths, access, logging or code to run"
            )
            self.warnings += (Notice(problem, "Set it in eliza.json or the environment."),)

    def _wrong_value(self, value: Value, setting: Setting[Any]) -> ConfigError:
        found = "" if value.secret else f", not {self.secrets.mask(value.text)[:_MAX_QUOTED]!r}"
        name = value.key if value.key == setting.key else f"{value.key} (for {setting.key})"
        return ConfigError(
            f"{name} from {value.source} must be {describe_type(setting.type)}{found}",
            remedy="Correct it or remove it.",
        )


def _values(given: Mapping[str, object], layer: Layer) -> Iterator[Value]:
    source = Source(layer)
    return (make_value(str(key), raw, source) for key, raw in given.items() if raw is not None)


def _default(setting: Setting[Any], plugin: str | None) -> Value:
    return Value(
        key=setting.key,
        text=to_text(setting.default),
        source=Source(Layer.DEFAULT, plugin=plugin),
        secret=setting.secret or is_secret_name(setting.key),
    )


def _core_defaults(state_dir: Path | None) -> dict[str, object]:
    return {
        "VALIDATION_LEVEL": "fast",
        "BUNDLED_SKILLS_DIRS": [_BUNDLED_SKILLS],
        "WORKSPACE_SKILLS_DIR": Path(state_dir, "workspace", "skills") if state_dir else None,
    }
