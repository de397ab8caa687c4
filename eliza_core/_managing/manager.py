"""Install, upgrade and uninstall, wherever the plugin is."""

from collections.abc import Callable, Mapping

from attrs import evolve, frozen

from .._config.settings.cascade import Cascade
from .._contracts.catalog import CORE_DISTRIBUTION
from .._contracts.errors import PluginError
from .._loading.discover.distributions import canonical
from .._loading.discover.entry_points import Candidate
from .._loading.discover.environments import read_record
from .._loading.hooks.core import discover_for, environments_folder
from .._loading.select.precedence import rankings
from . import isolated, shared
from .installer import Installer
from .packages import packages
from .sources import Source, newest


@frozen(kw_only=True)
class Change:
    """A package that came or went. `ids` are the plugins of it that are concerned."""

    name: str
    version: str | None
    ids: list[str]
    is_isolated: bool


class Manager:
    """Changes what is installed for one agent. Each method raises `PluginError`."""

    def __init__(
        self,
        cascade: Cascade,
        *,
        env: Mapping[str, str],
        say: Callable[[str], None],
        quiet: bool = False,
    ) -> None:
        folder = environments_folder(cascade)
        assert folder  # The command always has a state folder.
        self._cascade, self._folder = cascade, folder
        self._installer = Installer(env, say, quiet=quiet)
        found = discover_for(cascade)
        self._plugins, self._others = found.plugins, (*found.hooks, *found.commands)

    def install(self, source: Source, *, isolate: bool) -> Change:
        if isolate:
            build = isolated.install(source, self._installer, self._cascade, folder=self._folder)
        else:
            apart = {_name(each) for each in self._plugins if each.python}
            with isolated.scratch(self._folder) as scratch:
                build = shared.install(
                    source, self._installer, self._cascade, scratch=scratch, isolated=apart
                )
        package, ids = build.package, [each.id for each in build.meant]
        return Change(name=package.name, version=package.version, ids=ids, is_isolated=isolate)

    def upgrade(self, id: str) -> Change:
        """Install the plugin again, from where it came and to where it is."""
        plugin = self._find(id)
        name = _name(plugin)
        record = read_record(self._folder / name) if plugin.python else None
        package = packages(self._folder / name / record.site if record else None).get(name)
        if package is None:
            raise PluginError(
                f"nothing says where {name} came from",
                remedy="Run `eliza plugins install SOURCE --isolated`.",
            )
        if package.is_editable:
            raise PluginError(
                f"{name} is an editable install, which runs from {package.url()}",
                remedy="Update that folder.",
            )
        source = evolve(newest(package), id=id, extras=record.extras if record else ())
        return self.install(source, isolate=record is not None)

    def uninstall(self, id: str) -> Change:
        """Remove the package that the plugin is loaded from, with its other plugins."""
        plugin = self._find(id)
        name = _name(plugin)
        if plugin.python:
            isolated.uninstall(name, folder=self._folder)
        else:
            with isolated.scratch(self._folder) as scratch:
                shared.uninstall(name, self._installer, scratch=scratch)
        ids = [each.id for each in self._plugins if _name(each) == name]
        return Change(name=name, version=plugin.version, ids=ids, is_isolated=bool(plugin.python))

    def _find(self, id: str) -> Candidate:
        offers = [each for each in self._plugins if each.id == id]
        offers = offers or [each for each in self._others if each.id == id]
        if not offers:
            raise PluginError(
                f"no installed package has the plugin {id}",
                remedy="`eliza plugins list` has the ids, and says which are drop-ins.",
            )
        ranked = rankings(offers, self._cascade.config, safe=False)[id]
        if len(ranked.leaders) > 1 and ranked.fault:
            raise ranked.fault
        if _name(ranked.leaders[0]) == CORE_DISTRIBUTION:
            raise PluginError(
                f"{id} is part of {CORE_DISTRIBUTION}, which this command leaves alone",
                remedy=f"To switch it off, run `eliza plugins disable {id}`.",
            )
        return ranked.leaders[0]


def _name(candidate: Candidate) -> str:
    return canonical(candidate.distribution or "")
