"""A host built on pluggy or stevedore: `peer_host.py LOADER` prints what each plugin answers.

Each follows its library's guide, prints every error in full, and carries on after it.
"""

import logging
import sys
import traceback
from typing import Any

GROUP = "eliza.plugins"


def with_pluggy() -> list[str]:
    """Load the entry points, and call the hook of those that were registered."""
    import pluggy

    class Specification:
        @pluggy.HookspecMarker("host")
        def answer(self) -> None:
            """Return a line of text."""

    manager = pluggy.PluginManager("host")
    manager.add_hookspecs(Specification)
    try:
        manager.load_setuptools_entrypoints(GROUP)
    except Exception:  # noqa: BLE001
        traceback.print_exc()
    manager.check_pending()
    return list(manager.hook.answer())


def with_stevedore() -> list[str]:
    """Load the entry points with a failure callback, and call each: a function, or a module's."""
    from stevedore import ExtensionManager  # type: ignore[import-not-found]

    def failed(manager: object, entry_point: Any, error: BaseException) -> None:
        print(f"{entry_point.name}: {error!r}", file=sys.stderr)

    def call(extension: Any) -> Any:
        return extension.plugin() if callable(extension.plugin) else extension.plugin.answer()

    return list(ExtensionManager(GROUP, on_load_failure_callback=failed).map(call))


if __name__ == "__main__":
    logging.basicConfig()
    print(*{"pluggy": with_pluggy, "stevedore": with_stevedore}[sys.argv[1]](), sep="\n")
