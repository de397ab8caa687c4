"""Import: turn a candidate into its module or object."""

import os
import sys
from functools import reduce
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from .._contracts.errors import PluginError
from .boundary import guarded
from .discovery import Candidate


class _FreshLoader(SourceFileLoader):
    """Skips the bytecode cache, which misses an edit of equal size within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class Importer:
    """Imports candidates. Each drop-in gets a private module, which lasts until `release`."""

    def __init__(self, *, seconds: float) -> None:
        self._seconds = seconds
        self._private: set[str] = set()

    def load(self, candidate: Candidate) -> object:
        """Return the module or the object that `candidate` names. Raises `PluginError`."""
        target, location = candidate.target, candidate.location
        if candidate.plugin is not None:
            return candidate.plugin
        if not target and not location:
            raise PluginError("there is nothing to load", remedy="Pass a plugin, not None.")
        return guarded(
            lambda: _import_target(target) if target else self._import_drop_in(Path(str(location))),
            doing=f"importing {target or location}",
            seconds=self._seconds,
        )

    def release(self) -> None:
        """Take the drop-ins, and their submodules, out of `sys.modules`."""
        if self._private:
            for name in list(sys.modules):
                if name.partition(".")[0] in self._private:
                    sys.modules.pop(name, None)
            self._private.clear()

    def _import_drop_in(self, path: Path) -> ModuleType:
        name = f"_eliza_drop_in_{os.urandom(6).hex()}_{path.stem.replace('.', '_')}"
        file = str(path / "__init__.py" if path.is_dir() else path)
        spec = spec_from_file_location(name, file, loader=(loader := _FreshLoader(name, file)))
        assert spec is not None  # None means that no loader was found, and we gave one.
        self._private.add(name)
        module = sys.modules[name] = module_from_spec(spec)
        loader.exec_module(module)
        return module


def _import_target(target: str) -> object:
    module, _, attribute = target.partition(":")
    return reduce(getattr, filter(None, attribute.split(".")), import_module(module))
