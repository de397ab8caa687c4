"""`eliza config`."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from ..._contracts.errors import ConfigError
from ..._contracts.limits import MAX_FILE_BYTES
from ..._contracts.reports import Notice
from ..agent_commands import agent_options
from ..invocation import Invocation, config_option, debug_option, json_option, pass_invocation
from ..terminal import notice, write, write_json, write_table
from .config_file import config_path, edit_config, preview

if TYPE_CHECKING:
    from ..._config.editing.draft import Draft
    from ..._inspect.config_view import Line
    from ..._inspect.settings import SettingsReport

_WIDTH = 60


@click.group()
def config() -> None:
    """See the settings and where they come from, and change eliza.json."""


@config.command()
@json_option
@agent_options
@pass_invocation
def show(invocation: Invocation, as_json: bool) -> None:
    """Show each value, its source and what it overrides. Secrets are masked."""
    import attrs

    from ..._inspect.config_view import View

    lines = list(View(_read_settings(invocation)).lines())
    if as_json:
        write_json(invocation.results, [attrs.asdict(line) for line in lines])
    else:
        write_table(invocation.results, [("KEY", "VALUE", "FROM"), *map(_cells, lines)])


@config.command()
@click.argument("name", metavar="KEY")
@json_option
@agent_options
@pass_invocation
def get(invocation: Invocation, name: str, as_json: bool) -> None:
    """Print a setting such as LOG_LEVEL, or a key of the file such as logging.level."""
    import attrs

    from ..._config.editing.changes import key_for
    from ..._config.file.keys import is_setting_name
    from ..._inspect.config_view import View
    from .config_review import without_effect

    settings = _read_settings(invocation)
    view, key = View(settings), key_for(name, settings.inputs.config.data)
    lines = (
        map(view.setting, settings.resolve_all(name)) if is_setting_name(name) else [view.key(key)]
    )
    found = list(lines)
    line = next((each for each in found if each.value is not None), None)
    if line is None:
        why = [f": in {e.ignored.source} it is {e.ignored.why}" for e in found if e.ignored]
        raise ConfigError(
            f"{name} is not set{why[0] if why else ''}", remedy="`eliza config show` lists what is."
        )
    if as_json:
        write_json(invocation.results, attrs.asdict(line))
    else:
        write(invocation.results, f"{_plain(line.value, indent=2)}\n")
    for own in (each for each in found if each.plugin and each.source):
        notice(f"Plugin {own.plugin} takes {name} from {own.source}.")
    if not is_setting_name(name):
        _warn(invocation, list(without_effect(settings, key)))


# A value may start with a minus, as the ids of Telegram's groups do.
@config.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("name", metavar="KEY")
@click.argument("value")
@config_option
@debug_option
@pass_invocation
def set_(invocation: Invocation, name: str, value: str) -> None:
    """Change one value in eliza.json. A VALUE of - is read from standard input."""
    from ..._config.editing.changes import key_for, value_for
    from .config_review import review

    text = _read_value(name) if value == "-" else value

    def change(draft: Draft) -> list[str]:
        key = key_for(name, draft.data)
        draft.set(key, value_for(text, key))
        return review(invocation, draft, key)

    draft, warnings = edit_config(invocation, change)
    if not draft.changes:
        write(invocation.results, f"{name} has that value already.\n")
    _warn(invocation, warnings)


@config.command()
@click.argument("name", metavar="KEY")
@config_option
@debug_option
@pass_invocation
def unset(invocation: Invocation, name: str) -> None:
    """Take one value out of eliza.json."""
    from ..._config.editing.changes import key_for
    from ..._config.file.keys import is_setting_name

    def change(draft: Draft) -> None:
        for _ in range(2 if is_setting_name(name) else 1):  # Under env, and under env.vars.
            draft.unset(key_for(name, draft.data))

    draft, _ = edit_config(invocation, change)
    if not draft.changes:
        write(invocation.results, f"There is no such key in {draft.path}.\n")
    with suppress(ConfigError):  # Other values may be waiting for their repair.
        if is_setting_name(name) and (left := preview(invocation, draft).cascade.lookup(name)):
            _warn(invocation, [f"{name} is still set, from {left.source}."])


@config.command()
@json_option
@config_option
@debug_option
@pass_invocation
def path(invocation: Invocation, as_json: bool) -> None:
    """Print where eliza.json is, or would be."""
    from ..._config.file.locations import find_state_dir

    file = config_path(invocation)
    if as_json:
        state_dir = find_state_dir(os.environ, user_folders=True)
        facts = {"path": file, "exists": os.path.exists(file), "state_dir": state_dir}
        write_json(invocation.results, facts)
    else:
        write(invocation.results, f"{file}\n")


def _read_settings(invocation: Invocation) -> SettingsReport:
    from ..._inspect.settings import SettingsReport

    inputs = invocation.configure()
    settings = SettingsReport(inputs)
    failed = settings.read_declarations(extra=invocation.plugins)
    hidden = [f"plugin {id} does not load, so all its settings are masked." for id in failed]
    _warn(invocation, [*inputs.notices, *inputs.cascade.warnings, *hidden])
    return settings


def _read_value(name: str) -> str:
    if sys.stdin.isatty():
        return str(click.prompt(name, hide_input=True, err=True))
    text = sys.stdin.read(MAX_FILE_BYTES + 1).removesuffix("\n").removesuffix("\r")
    if not text:  # Most likely the command before the pipe has failed.
        raise ConfigError("standard input is empty", remedy="To remove a value, use unset.")
    return text


def _warn(invocation: Invocation, warnings: Iterable[Notice | str]) -> None:
    for warning in dict.fromkeys(warnings):
        notice(invocation.mask(f"warning: {warning}"))


def _cells(line: Line) -> tuple[str, ...]:
    sources = [line.source] if line.source else []
    sources += (f"overrides {_short(each.value)} from {each.source}" for each in line.overrides)
    if line.ignored:
        sources.append(f"{line.ignored.source} is {line.ignored.why}")
    key = f"{line.key} (for {line.plugin})" if line.plugin else line.key
    return key, "-" if line.value is None else _short(line.value), "; ".join(sources)


def _short(value: object) -> str:
    text = " ".join(_plain(value).split())
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}..."


def _plain(value: object, *, indent: int | None = None) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)
