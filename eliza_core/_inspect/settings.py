"""Every setting that matters to a configuration, with all the values that compete for it."""

from collections.abc import Iterator, Sequence
from typing import Any

from attrs import frozen

from .._boot.inputs import BootInputs, loader_for
from .._config.settings.core import check_core_value
from .._config.settings.values import Layer, Source, Value, convert, describe_type
from .._contracts import catalog
from .._contracts.core_settings import CORE_SETTINGS
from .._contracts.errors import ConfigError
from .._contracts.plugin import declared_settings
from .._contracts.reports import PluginState
from .._contracts.setting import Setting
from .._loading.hooks.core import discover_for
from .._loading.select.wishes import is_system_variable
from .._secrets.logs import masking_logs
from .._secrets.names import setting_name


@frozen(kw_only=True)
class ResolvedSetting:
    """How `key` stands for `plugin`, or for every plugin. The first of `values` wins.

    `ignored` is a blank or a placeholder that would have won.
    """

    key: str
    plugin: str | None
    values: tuple[Value, ...]
    ignored: Value | None


class SettingsReport:
    """The cascade of a configuration, together with what the core and the plugins declare."""

    def __init__(self, inputs: BootInputs) -> None:
        self.inputs = inputs
        self._cascade = inputs.cascade
        installed = discover_for(inputs.cascade).plugins
        self._triggers = {key for candidate in installed for key in candidate.triggers}
        self._declared: dict[str, dict[str, Setting[Any]]] = {}  # plugin -> key -> declaration

    def read_declarations(self, *, extra: Sequence[str] = ()) -> list[str]:
        """Import the enabled plugins, start none, and return the ids of those that failed.

        All that seems to belong to one of those counts as a secret. Raises `ConfigError`.
        """
        with masking_logs(self._cascade.secrets):
            loaded = loader_for(self.inputs, extra=extra).load()
        loaded.release()
        failed = [id for id, each in loaded.reports.items() if each.state is PluginState.FAILED]
        for id, plugin in loaded.plugins.items():
            self._declare(id, declared_settings(plugin))
        for id in failed:
            named = (key for key in self._keys() if key.startswith(f"{setting_name(id)}_"))
            keys = {*named, *self._cascade.private_keys(id)}
            self._cascade.declare(id, [Setting(key, secret=True) for key in keys])
        return failed

    def resolve_all(self, key: str | None = None) -> Iterator[ResolvedSetting]:
        """Yield one for each setting that has a value, and one more where a plugin's differs."""
        owners = sorted({*self._declared, *self._cascade.plugins_with_entries()})
        for name in [key] if key else self._keys():
            shared = self._resolve(name, None)
            if shared.values or shared.ignored:
                yield shared
            for id in owners:
                if name in self._declared.get(id, ()) or name in self._cascade.private_keys(id):
                    own = self._resolve(name, id)
                    if (own.values, own.ignored) != (shared.values, shared.ignored):
                        yield own

    def check(self, resolved: ResolvedSetting, value: Value) -> None:
        """Raise `ConfigError` if whoever reads the setting would refuse `value`."""
        readers = [self._declared.get(resolved.plugin, {})] if resolved.plugin else []
        for declared in (CORE_SETTINGS, *(readers or self._declared.values())):
            setting = declared.get(resolved.key)
            if setting and convert(value, setting.type) is None:
                raise ConfigError(
                    f"{value.key} must be {describe_type(setting.type)}",
                    remedy="Nothing was changed. Give another value.",
                )
        if core := CORE_SETTINGS.get(resolved.key):
            check_core_value(core, convert(value, core.type))

    def _declare(self, id: str, settings: list[Setting[Any]]) -> None:
        self._cascade.declare(id, settings)
        self._declared[id] = {setting.key: setting for setting in settings}

    def _keys(self) -> list[str]:
        variables = (key for key in self._cascade.variable_names() if key.startswith("ELIZA_"))
        known = {*CORE_SETTINGS, *catalog.PROVIDERS, *self._triggers, *variables}
        return sorted({*self._cascade.keys(), *(k for k in known if not is_system_variable(k))})

    def _resolve(self, key: str, plugin: str | None) -> ResolvedSetting:
        setting = CORE_SETTINGS.get(key, key)
        values = self._cascade.layers(setting, plugin=plugin)
        # The character that the config describes repeats the environment's credentials.
        copy = (Source(Layer.CHARACTER, key=f"secrets.{key}"), self._cascade.variable(key))
        return ResolvedSetting(
            key=key,
            plugin=plugin,
            values=tuple(value for value in values if (value.source, value.text) != copy),
            ignored=self._cascade.ignored(setting, plugin=plugin),
        )
