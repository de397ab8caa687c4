"""A fresh virtual environment with one plugin in it, which nothing uses until it is complete."""

import os
import sysconfig
import venv
from collections.abc import Iterable, Sequence
from pathlib import Path

from .._config.settings.cascade import Cascade
from .._contracts.catalog import CORE_DISTRIBUTION, plugin_id
from .._contracts.errors import PluginError
from .._loading.discover.compatibility import load_blocker
from .._loading.discover.distributions import canonical
from .._loading.discover.entry_points import PLUGINS, Candidate, discover
from .._loading.hooks.core import discover_for
from .._loading.select.precedence import label
from .installer import Installer
from .packages import Package, packages
from .sources import Source, off_the_index


class Build:
    """Creating one fetches the `package` that `source` names, but nothing that it requires.

    Raises `PluginError` if that is no plugin for this core.
    """

    def __init__(self, folder: Path, source: Source, installer: Installer) -> None:
        venv.create(folder, symlinks=os.name != "nt")
        paths = sysconfig.get_paths("venv", {"base": str(folder), "platbase": str(folder)})
        self.folder, self.source, self._installer = folder, source, installer
        self.site = Path(paths["purelib"])
        self.python = Path(paths["scripts"], "python.exe" if os.name == "nt" else "python")
        installer.progress(f"Fetching {source.target}")
        installer.fill(self.python, [source.target], "--no-deps")
        self.package = self._fetched()
        self.offers = discover(path=self.site)
        self._refuse_unusable()
        self._assumed: dict[str, Package] = {}

    @property
    def name_with_extras(self) -> str:
        extras = self.source.extras
        return self.package.name + (f"[{','.join(extras)}]" if extras else "")

    @property
    def meant(self) -> list[Candidate]:
        """The plugin that was asked for, or the package's namesake, or else all that it has."""
        id = self.source.id or plugin_id(self.package.name)
        return [each for each in self.offers.plugins if each.id == id] or [*self.offers.plugins]

    def assume(self, present: Iterable[Package]) -> None:
        """Have the installer take these for installed, by giving it their metadata alone."""
        for each in present:
            self._assumed[each.name] = each
            info = self.site / f"{each.name.replace('-', '_')}-{each.version}.dist-info"
            lines = ["Metadata-Version: 2.1", f"Name: {each.name}", f"Version: {each.version}"]
            lines += (f"Provides-Extra: {extra}" for extra in each.extras)
            lines += (f"Requires-Dist: {line}" for line in each.requires)
            info.mkdir()
            (info / "METADATA").write_text("\n".join([*lines, ""]), "utf-8")
            (info / "RECORD").write_text(f"{info.name}/METADATA,,\n{info.name}/RECORD,,\n", "utf-8")

    def complete(self, *, also: Sequence[str] = (), constraints: Iterable[object] = ()) -> None:
        """Install what the package requires, and what those named in `also` do."""
        self._installer.progress(
            f"Resolving what {self.package.name} {self.package.version} requires"
        )
        ours = off_the_index({**self._assumed, self.package.name: self.package})
        file = self.folder / "constraints.txt"
        file.write_text("".join(f"{line}\n" for line in (*ours, *constraints)), "utf-8")
        targets = [f"{self.name_with_extras}=={self.package.version}", *also]
        self._installer.fill(self.python, targets, "--constraint", file.as_uri())

    def contents(self) -> dict[str, Package]:
        """Return the packages that are really here."""
        found = packages(self.site).items()
        return {name: each for name, each in found if (each.metadata / "WHEEL").exists()}

    def refuse_taken_ids(self, cascade: Cascade) -> None:
        """Refuse a plugin here whose id another package has, unless the config picks this one."""
        installed = [each for each in discover_for(cascade).plugins if each.distribution]
        entries = cascade.config.get("plugins", "entries", default={}).items()
        pins = {plugin_id(name): (entry or {}).get("distribution") for name, entry in entries}
        for new in discover(path=self.site).plugins:
            rivals = [each for each in installed if each.id == new.id]
            allowed = [pins.get(new.id), *(each.distribution for each in rivals)]
            name = canonical(new.distribution or "")
            if rivals and name not in map(canonical, filter(None, allowed)):
                raise PluginError(
                    f"{self.package.name} was not installed: {name} offers the plugin {new.id}, "
                    f"which {label(rivals[0])} has already",
                    remedy="Uninstall that, or set "
                    f"plugins.entries.{new.id}.distribution to {name}.",
                )

    def _fetched(self) -> Package:
        for package in packages(self.site).values():
            return package
        raise PluginError(
            f"the installer put nothing into {self.site}",
            remedy="Unset any target, prefix or user folder in the installer's own settings.",
        )

    def _refuse_unusable(self) -> None:
        name, offers = self.package.name, self.offers
        if name == CORE_DISTRIBUTION:
            raise PluginError(
                f"{self.source.target} is the core itself", remedy="Name a plugin's project."
            )
        for problem in offers.problems:
            raise PluginError(f"{name}: {problem.fault}", remedy="Tell its author.")
        entries = (*offers.plugins, *offers.hooks, *offers.commands)
        if not entries:
            raise PluginError(
                f"{name} has no entry in [{PLUGINS}], so it was not installed",
                remedy="Check the name. A plugin's package is mostly called eliza-plugin-ID.",
            )
        if blocker := load_blocker(entries[0]):
            raise blocker
