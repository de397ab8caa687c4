"""`eliza plugins install`, `upgrade` and `uninstall`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import click

from ...._contracts.catalog import plugin_id
from ...invocation import Invocation, config_option, debug_option, id_argument, pass_invocation
from ...signals import interruptible
from ...terminal import notice, write
from ..config_file import edit_config
from .switch import enable

if TYPE_CHECKING:
    from ...._config.editing.draft import Draft
    from ...._managing.manager import Change, Manager


@click.command(short_help="Install a plugin, check it and switch it on.")
@click.argument("source")
@click.option("--isolated", is_flag=True, help="Give it an environment and a process of its own.")
@config_option
@debug_option
@pass_invocation
def install(invocation: Invocation, source: str, isolated: bool) -> None:
    """Install a plugin, check it and switch it on. If that fails, nothing is changed.

    SOURCE is the id of one of our plugins, a folder, a wheel, a git URL or a requirement.
    """
    from ...._managing.sources import read_source

    with _managing(invocation) as manager:
        change = manager.install(read_source(source), isolate=isolated)
    _announce(invocation, change)
    if len(change.ids) > 1:
        ids = ", ".join(change.ids)
        write(invocation.results, f"It has {ids}. Choose with `eliza plugins enable ID`.\n")
    elif change.ids:
        click.get_current_context().invoke(enable, name=change.ids[0])
        _ask_for_settings(invocation, change.ids[0])


@click.command(short_help="Install a plugin's newest version.")
@id_argument
@config_option
@debug_option
@pass_invocation
def upgrade(invocation: Invocation, id: str) -> None:
    """Install a plugin again from where it came. An environment of its own is built afresh."""
    with _managing(invocation) as manager:
        change = manager.upgrade(id)
    _announce(invocation, change)
    if id in change.ids:
        _ask_for_settings(invocation, id)


@click.command(short_help="Remove a plugin, and keep its data.")
@id_argument
@config_option
@debug_option
@pass_invocation
def uninstall(invocation: Invocation, id: str) -> None:
    """Remove a plugin's package. Its data and its settings stay."""
    from ...._boot.inputs import loader_for

    with _managing(invocation) as manager:
        change = manager.uninstall(id)
    write(invocation.results, f"Removed {change.name}. Its data and settings are kept.\n")

    def missing() -> list[str]:
        rows = loader_for(invocation.configure()).listing().rows
        return [row.id for row in rows if row.id in change.ids and row.state == "missing"]

    if gone := missing():
        edit_config(invocation, partial(_stop_asking_for, gone))
    for each in missing():
        notice(f"warning: {each} is still asked for. Run `eliza plugins disable {each}`.")


@contextmanager
def _managing(invocation: Invocation) -> Iterator[Manager]:
    from ...._managing.manager import Manager
    from ...._managing.sources import without_credentials

    cascade = invocation.configure().cascade
    mask = invocation.mask = lambda text: cascade.secrets.mask(without_credentials(text))
    with interruptible():
        yield Manager(cascade, env=os.environ, say=lambda line: notice(mask(line)))


def _announce(invocation: Invocation, change: Change) -> None:
    where = " in an environment of its own" if change.is_isolated else ""
    write(invocation.results, f"Installed {change.name} {change.version}{where}.\n")


def _ask_for_settings(invocation: Invocation, id: str) -> None:
    from ...hosting.child import run_in_child

    needs, _ = run_in_child(invocation, _settings_needed, id=id)
    for line in needs:
        write(invocation.results, f"{line}\n")


def _settings_needed(invocation: Invocation, *, id: str) -> list[str]:
    from ...._boot.inputs import loader_for
    from ...._inspect.show import settings
    from ...._inspect.trial import imported

    inputs = invocation.configure()
    with imported(inputs, partial(loader_for(inputs).load_alone, id)) as loaded:
        plugin = loaded.plugins.get(id)
        described = settings(id, plugin, inputs.cascade) if plugin else []
    return [
        " ".join(filter(None, [f"{id} needs {each['key']}.", each["description"], each["problem"]]))
        + f"\n  eliza config set {each['key']} VALUE"
        for each in described
        if each["problem"]
    ]


def _stop_asking_for(ids: list[str], draft: Draft) -> None:
    """Undo what `install` wrote."""
    for name, entry in draft.config().get("plugins", "entries", default={}).items():
        if plugin_id(name) in ids and entry and entry.get("enabled"):
            draft.unset(("plugins", "entries", name, *(["enabled"] if len(entry) > 1 else [])))
