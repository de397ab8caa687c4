"""What `eliza init` asks, in order."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from zoneinfo import available_timezones

import anyio
import click
from tzlocal import get_localzone_name

from ...._config.settings.values import Layer
from ...._contracts import catalog
from ...._contracts.catalog import plugin_id
from ...._contracts.core_settings import MODEL_PROVIDER
from ...._contracts.errors import ConfigError, ElizaError, PluginError
from ...._contracts.plugin import Plugin, declared_settings
from ...._contracts.setting import Setting
from ...._managing.ollama import chat_models
from ...._managing.setup import USER_TIMEZONE, Setup
from ....connectors import Connector
from .questions import Questions, one_of, setting_flag

_SKIP = "skip"


class Interview:
    """Puts the answers into `setup`. Without `test`, no plugin gets a trial start."""

    def __init__(self, setup: Setup, questions: Questions, *, test: bool) -> None:
        self._setup, self._questions, self._test = setup, questions, test

    def run(self) -> None:
        questions = self._questions
        questions.explain("--provider", "Enter takes what is in brackets. Ctrl-C changes nothing.")
        questions.explain(
            "--provider", "\nWho serves the model? For any server with OpenAI's API, take openai."
        )
        self._set_up(self._choose_provider, self._provider)
        self._name()
        self._time_zone()
        questions.explain("--connector", "\nA connector puts the agent on a chat service.")
        self._set_up(self._choose_connector, self._connector)
        self._optional_plugins()
        if flags := " or ".join(questions.unused):
            problem = f"no question takes {flags}. --owner and --set go with a --connector."
            if not questions.is_interactive:
                raise click.UsageError(problem)
            questions.say(f"warning: {problem}")

    def connectors(self) -> list[str]:
        """Return those that are switched on."""
        rows = self._setup.rows()
        return [id for id in catalog.CHANNELS.values() if id in rows and rows[id].selected]

    def _set_up(self, choose: Callable[[str], str], configure: Callable[[str], None]) -> None:
        """Choose a plugin, install it and configure it, until it works or the user lets it be."""
        start, id = self._setup.checkpoint(), ""
        while True:
            if id != (id := choose(id)):
                self._setup.rewind(start)
            if id == _SKIP:
                return None
            try:
                self._setup.install(id, say=self._questions.say)
                return configure(id)
            except ElizaError as error:
                if not self._questions.is_interactive:
                    raise
                self._questions.say(f"error: {error}")
                if not click.confirm(
                    "Correct the answers? No goes on to the next step", True, err=True
                ):
                    return None

    def _choose_provider(self, last: str) -> str:
        rows = self._setup.rows()
        with_keys = (id for id in catalog.MODEL_PROVIDERS if id in rows and rows[id].selected)
        current = last or self._named_model()[0] or next(with_keys, "")
        id = self._choose("--provider", "Provider", catalog.MODEL_PROVIDERS, current)
        if last and id != last:  # A key that was meant for one must not be sent to another.
            for flag in ("--base-url", "--api-key", "--model"):
                self._questions.unused.pop(flag, None)
        return id

    def _choose_connector(self, last: str) -> str:
        # Without a terminal, a connector that nobody has named is left alone.
        on = self.connectors() if self._questions.is_interactive else []
        ids = [_SKIP, *catalog.CHANNELS.values()]
        return self._choose("--connector", "Connector", ids, last or next(iter(on), _SKIP))

    def _choose(self, flag: str, label: str, ids: Sequence[str], current: str) -> str:
        ids = list(dict.fromkeys(filter(None, [*ids, current])))

        def take(text: str) -> str:
            return one_of(ids, plugin_id(text), hint=f"Give one of {', '.join(ids)}.")

        return self._questions.pick(flag, label, ids, take, default=current)

    def _named_model(self) -> tuple[str, str]:
        provider, _, model = (self._setup.inputs.cascade.get(MODEL_PROVIDER) or "").partition("/")
        return plugin_id(provider), model

    def _provider(self, id: str) -> None:
        setup = self._setup
        plugin = setup.declarations(id)
        if self._named_model()[0] != id:
            setup.set(MODEL_PROVIDER, id)
        setup.switch(id, on=True)
        if address := _ending_in("_BASE_URL", plugin):
            usual = catalog.OLLAMA_ADDRESS if id == catalog.OLLAMA_PLUGIN else ""
            self._setting("--base-url", "Address", address, id, usual=usual, check=_check_address)
        if key := _ending_in("_API_KEY", plugin):
            self._setting("--api-key", "API key", key, id)
        self._model(id, plugin)
        if self._test:
            self._questions.say("Making one test call...")
            for finding in setup.try_out(id, ask_model=True):
                if finding.level == "fault":
                    raise ElizaError(finding.text, remedy=finding.remedy)
                self._questions.say(f"{finding.text}.")

    def _model(self, id: str, plugin: Plugin) -> None:
        def read(suffix: str) -> str:
            setting = _ending_in(suffix, plugin)
            value = self._setup.lookup(setting, id) if setting else None
            return value.text if value else ""

        def take(model: str) -> None:
            self._setup.set(MODEL_PROVIDER, f"{id}/{model}")

        questions, named, usual = self._questions, self._named_model()[1], read("_LARGE_MODEL")
        is_open = "--model" not in questions.unused and (questions.is_interactive or not named)
        if id == catalog.OLLAMA_PLUGIN and is_open:
            models = anyio.run(chat_models, read("_BASE_URL"), read("_API_KEY"))
            usual = next((m for m in models if m.removesuffix(":latest") == usual), models[0])
            questions.pick("--model", "Model", models, take, default=named or usual)
        else:
            questions.ask("--model", "Model", take, default=named or usual, keeps="its default")

    def _name(self) -> None:
        setup, questions = self._setup, self._questions
        if file := setup.inputs.config.character_file:
            if questions.unused.pop("--name", None):
                raise ConfigError(f"the name comes from {file}", remedy="Change it there.")
            return
        questions.explain("--name", "")
        questions.ask("--name", "The agent's name", setup.rename, keeps=setup.inputs.character.name)

    def _time_zone(self) -> None:
        def take(text: str) -> None:
            zones = sorted(available_timezones())
            city = f"/{text.lower().replace(' ', '_')}"
            known = text in zones or "/" in text
            name = text if known else next((z for z in zones if z.lower().endswith(city)), text)
            self._setup.set(USER_TIMEZONE, one_of(zones, name, hint="Write it like Europe/Oslo."))

        current, local = self._setup.inputs.cascade.get(USER_TIMEZONE), ""
        if self._questions.is_interactive and not current:
            with suppress(LookupError, ValueError):  # The machine's own settings are at odds.
                local = get_localzone_name() or ""
        keeps = current or "the machine's"
        self._questions.ask("--timezone", "Your time zone", take, default=local, keeps=keeps)

    def _connector(self, id: str) -> None:
        setup, questions = self._setup, self._questions
        plugin = setup.declarations(id)
        for setting in declared_settings(plugin):
            if (flag := setting_flag(setting.key)) in questions.unused or setting.required:
                questions.explain(flag, setting.description)
                self._setting(flag, setting.key, setting, id)
        if owners := _ending_in("_ALLOW_FROM", plugin):
            hints = (each.id_help for each in plugin.services if issubclass(each, Connector))
            questions.explain("--owner", " ".join(["An owner may run any action.", *hints]))
            self._setting("--owner", "Your id there", owners, id)
        setup.switch(id, on=True)
        for finding in setup.try_out(id, ask_model=False) if self._test else ():
            problem = ElizaError(finding.text, remedy=finding.remedy)
            # Many learn their id only by writing to the running agent.
            is_wrong = finding.level == "warning" and owners and setup.lookup(owners, id)
            if finding.level == "fault" or (is_wrong and questions.is_interactive):
                raise problem
            if finding.level == "warning":
                questions.say(f"warning: {problem}")

    def _optional_plugins(self) -> None:
        setup, questions = self._setup, self._questions
        suggested = () if os.path.exists(setup.path) else catalog.SUGGESTED_PLUGINS
        questions.explain(f"--{next(iter(catalog.OPTIONAL_PLUGINS))}", "")
        for id, ability in catalog.OPTIONAL_PLUGINS.items():
            default = id in suggested or setup.is_on(id)
            wanted = questions.confirm(f"--{id}", f"Let it {ability} ({id})?", default=default)
            if wanted:
                try:
                    setup.install(id, say=questions.say)
                except PluginError as error:
                    if not questions.is_interactive:
                        raise
                    questions.say(f"warning: {id} is left out: {error}")
                    continue
            if wanted is not None:
                setup.switch(id, on=wanted)

    def _setting(
        self,
        flag: str,
        label: str,
        setting: Setting[Any],
        plugin: str,
        *,
        usual: str = "",
        check: Callable[[str], object] = str,
    ) -> None:
        """Ask for a plugin's setting. A value that it has already stays where it comes from."""

        def take(text: str) -> None:
            check(text)
            self._setup.set(setting, text, plugin=plugin)

        secret, keeps = setting.secret, "" if setting.required else "none"
        if value := self._setup.lookup(setting, plugin):
            is_variable = value.source.layer is Layer.ENVIRONMENT
            hidden = f"use ${value.key}" if is_variable else "keep the one that is set"
            usual, keeps = "", hidden if secret else value.text
        label += " (not shown)" if secret else ""
        self._questions.ask(flag, label, take, default=usual, keeps=keeps, secret=secret)


def _ending_in(suffix: str, plugin: Plugin) -> Setting[Any] | None:
    return next((each for each in declared_settings(plugin) if each.key.endswith(suffix)), None)


def _check_address(text: str) -> None:
    if not re.fullmatch(r"https?://[^\s/]\S*|\$\{.*\}", text, re.I):
        raise ConfigError("that is not an address", remedy="Start it with http:// or https://.")
