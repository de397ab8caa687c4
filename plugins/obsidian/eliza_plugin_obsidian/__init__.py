"""Search, read and write the notes of an Obsidian vault."""

from collections.abc import Mapping

from eliza_core import Plugin, Runtime

from ._actions import ACTIONS, VAULT_PATH, open_vault

__all__ = ["plugin"]


def _check_vault(config: Mapping[str, object], runtime: Runtime) -> None:
    open_vault(runtime)


plugin = Plugin(
    name="obsidian",
    description="Search, read and write the notes of an Obsidian vault.",
    settings=[VAULT_PATH],
    init=_check_vault,
    actions=ACTIONS,
)
