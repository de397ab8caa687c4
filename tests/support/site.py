"""A site-packages folder with real metadata and modules, sound or broken."""

import importlib
import re
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path


def plugin_source(name, **fields):
    """Return a module that exports one `Plugin`. Each of `fields` is passed as a literal."""
    extra = "".join(f", {key}={value!r}" for key, value in fields.items())
    return (
        "from eliza_core import Plugin\n"
        f"plugin = Plugin(name={name!r}, description='A test plugin.'{extra})\n"
    )


class Site:
    """Installs distributions into `folder`, as an installer would leave them.

    Use `with site.active():` in this process, or `PYTHONPATH=site.folder` for a subprocess.
    """

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)

    def install(
        self,
        name,
        *,
        source=None,
        entry_points=None,
        requires=(),
        version="1.0",
        module=None,
        metadata=None,
        egg_info=False,
    ):
        """Install the distribution `name`, and return its metadata folder.

        By default `eliza-plugin-x` gets the module `eliza_plugin_x`, which exports a plugin, and
        the entry point `x`. `entry_points` is `{group: {name: target}}`, or the file's own text
        or bytes. `metadata` is the text or bytes of METADATA, or False to leave it out.
        """
        stem = re.sub(r"[-_.]+", "_", name).lower()
        module = module or stem
        id = name.removeprefix("eliza-plugin-")
        self.write(f"{module}.py", plugin_source(id) if source is None else source)
        info = f"{stem}.egg-info" if egg_info else f"{stem}-{version}.dist-info"
        if entry_points is None:
            entry_points = {"eliza.plugins": {id: module}}
        if isinstance(entry_points, dict):
            entry_points = "".join(
                f"[{group}]\n" + "".join(f"{key} = {value}\n" for key, value in entries.items())
                for group, entries in entry_points.items()
            )
        self.write(f"{info}/entry_points.txt", entry_points)
        if metadata is None:
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            metadata += "".join(f"Requires-Dist: {line}\n" for line in requires)
        if metadata is not False:
            self.write(f"{info}/{'PKG-INFO' if egg_info else 'METADATA'}", metadata)
        return self.folder / info

    def write(self, name, content):
        """Write bytes, or dedented text, to a file in the folder and return its path."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        path.write_bytes(data)
        importlib.invalidate_caches()
        return path

    @contextmanager
    def active(self):
        """Put the folder on `sys.path`, and afterwards forget the modules that came from it."""
        entry = str(self.folder)
        sys.path.insert(0, entry)
        try:
            yield self
        finally:
            sys.path.remove(entry)
            sys.path_importer_cache.pop(entry, None)
            for name, module in list(sys.modules.items()):
                file = getattr(module, "__dict__", {}).get("__file__")
                if isinstance(file, str) and Path(file).is_relative_to(self.folder):
                    del sys.modules[name]
