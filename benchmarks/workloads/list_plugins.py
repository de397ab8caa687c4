"""List the plugin ids in a folder, timing the loader's import too: LOADER FOLDER COUNT."""

import sys
import time

GROUP = "eliza.plugins"


def ours():
    from eliza_core import discover

    return [candidate.id for candidate in discover().plugins]


def standard():
    from importlib.metadata import entry_points

    return [entry.name for entry in entry_points(group=GROUP)]


def pluggy():
    from pluggy import PluginManager

    manager = PluginManager("eliza")
    manager.load_setuptools_entrypoints(GROUP)
    return [name for name, _ in manager.list_name_plugin()]


def stevedore():
    from stevedore import NamedExtensionManager

    # Given no names, it imports no plugin.
    return NamedExtensionManager(GROUP, names=[]).entry_points_names()


def main(loader, folder, count):
    sys.path.insert(0, folder)
    began = time.perf_counter()
    ids = globals()[loader]()
    seconds = time.perf_counter() - began
    if missing := {f"p{number}" for number in range(int(count))} - set(ids):
        sys.exit(f"The sample is void: {len(missing)} plugins were not listed.")
    print(f'{{"seconds": {seconds}}}')


main(*sys.argv[1:])
