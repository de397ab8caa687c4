"""A config in the making: answers are tried out on a draft, and nothing is saved here."""

import importlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve

from .._boot.inputs import configure, loader_for
from .._config.editing.changes import key_for, lift_vetoes, set_entry
from .._config.editing.draft import Draft
from .._config.editing.saving import check_writable
from .._config.file.keys import Key, dotted, parse_key, value_at
from .._config.settings.values import Layer, Source, Value, convert, make_value
from .._contracts.core_settings import MODEL_PROVIDER
from .._contracts.errors import ConfigError, PluginError
from .._contracts.plugin import Plugin
from .._contracts.reports import PluginReport, PluginState, state_phrase
from .._contracts.setting import Setting
from .._inspect.checks import Finding, check_connectors, check_model
from .._inspect.trial import Trial, imported, needed_by
from .._loading.select.plan import Row
from .._runtime.agent import AgentRuntime
from .manager import Manager
from .sources import read_source, without_credentials

USER_TIMEZONE = Setting("USER_TIMEZONE")

_PLACES: dict[str, Key] = {
    MODEL_PROVIDER.key: ("agents", "defaults", "model", "primary"),
    USER_TIMEZONE.key: ("agents", "defaults", "userTimezone"),
}


class Setup:
    """Changes to the config at `path`. `inputs` are what would hold once they were saved.

    A method that raises `ConfigError` for a value has kept nothing of it.
    """

    def __init__(self, path: Path, *, env: Mapping[str, str], debug: bool) -> None:
        check_writable(path)
        self.path, self._env, self._debug = path, env, debug
        self._edits: list[Callable[[Draft], None]] = []
        self.rewind(0)

    def apply(self, draft: Draft) -> None:
        for edit in self._edits:
            edit(draft)
        # A setting that was answered twice is listed once.
        draft.changes = list(dict.fromkeys(draft.changes))

    def checkpoint(self) -> int:
        return len(self._edits)

    def rewind(self, checkpoint: int) -> None:
        """Forget the changes since `checkpoint`."""
        del self._edits[checkpoint:]
        draft = Draft(self.path)
        self.apply(draft)
        self.inputs = configure(config=draft.config(), env=self._env, user_folders=True)

    def mask(self, text: str) -> str:
        return self.inputs.cascade.secrets.mask(without_credentials(text))

    def lookup(self, setting: Setting[Any], plugin: str | None = None) -> Value | None:
        return self.inputs.cascade.lookup(setting, plugin=plugin)

    def set(self, setting: Setting[Any], text: str, *, plugin: str | None = None) -> None:
        """Write a setting where the file has it already, so that no value hides another."""
        values = self.inputs.cascade.layers(setting, plugin=plugin)
        if values and values[0].source.layer is Layer.ENVIRONMENT and values[0].text != text:
            raise ConfigError(
                f"{values[0].key} is set in the environment, which overrides the config",
                remedy="Keep that value, or unset the variable and run this again.",
            )
        old = next((each for each in values if each.source.layer is Layer.FILE), None)
        if old and old.text == text:  # The file may have it as ${NAME}, which should stay.
            return
        data = self.inputs.config.data
        key = old and parse_key(old.source.key)
        if not key or value_at(data, key) is None:
            key = _PLACES.get(setting.key) or key_for(setting.key, data)
        is_list = setting.type is list
        items = is_list and convert(make_value(setting.key, text, Source(Layer.FILE)), list)
        before = self.checkpoint()
        self._change(partial(Draft.set, key=key, value=items or text))
        try:
            ignored = self.inputs.cascade.ignored(setting, plugin=plugin)
            if ignored and ignored.source.key == dotted(key):
                raise ConfigError(f"that is {ignored.why}", remedy="Give the real value.")
            self.inputs.cascade.get(setting, plugin=plugin)
        except ConfigError:
            self.rewind(before)
            raise

    def rename(self, name: str) -> None:
        """Rename the agent. It keeps the id that its history is stored under."""
        agent, character = self.inputs.config.agent_key, self.inputs.character
        if name != character.name:
            self._change(partial(Draft.set, key=(*agent, "id"), value=character.id))
            self._change(partial(Draft.set, key=(*agent, "name"), value=name))

    def rows(self) -> dict[str, Row]:
        rows = loader_for(self.inputs).listing().rows
        return {row.id: row for row in rows if not row.shadowed}

    def is_on(self, id: str) -> bool:
        row = self.rows().get(id)
        return bool(row and row.selected)

    def switch(self, id: str, *, on: bool) -> None:
        if on:
            self._change(partial(lift_vetoes, id=id))
        if self.is_on(id) != on:
            self._change(partial(set_entry, id=id, enabled=on))

    def install(self, id: str, *, say: Callable[[str], None]) -> None:
        """Install one of our plugins, unless it is there. Raises `PluginError`."""
        row = self.rows().get(id)
        if not (row and row.runs_in):
            say(f"Installing {id}...")
            manager = Manager(self.inputs.cascade, env=self._env, say=say, quiet=True)
            manager.install(read_source(id), isolate=False)
            importlib.invalidate_caches()

    def declarations(self, id: str) -> Plugin:
        """Import a plugin for what it declares. Raises `PluginError`."""
        with imported(self.inputs, partial(loader_for(self.inputs).load_alone, id)) as loaded:
            if id not in loaded.plugins:
                raise _failure(id, loaded.reports[id])
            return loaded.plugins[id]

    def try_out(self, id: str, *, ask_model: bool) -> list[Finding]:
        """Give a plugin a trial start, and return the doctor's findings on its model or access.

        Raises `PluginError` if it does not start. No connector connects.
        """
        cascade, findings = self.inputs.cascade, list[Finding]()

        async def visit(runtime: AgentRuntime) -> None:
            if (report := runtime.reports[id]).state is not PluginState.ACTIVE:
                raise _failure(id, report)
            if ask_model:
                # The model that was tried comes last, after the fallbacks that were not loaded.
                findings.extend((await check_model(runtime, cascade, ask=True))[-1:])
            else:
                findings.extend(check_connectors(runtime, cascade))

        with imported(self.inputs, loader_for(self.inputs).load) as loaded:
            needed = evolve(loaded, plugins=needed_by(id, loaded.plugins))
            Trial(self.inputs, needed, debug=self._debug).run(visit)
        return findings

    def _change(self, edit: Callable[[Draft], None]) -> None:
        self._edits.append(edit)
        try:
            self.rewind(self.checkpoint())
        except ConfigError:
            self._edits.pop()
            raise


def _failure(id: str, report: PluginReport) -> PluginError:
    return PluginError(f"{id} {state_phrase(report.state)}: {report.reason}", remedy=report.remedy)
