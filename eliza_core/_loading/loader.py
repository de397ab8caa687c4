"""The loader: runs the steps of loading for one runtime."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib import invalidate_caches
from itertools import chain
from types import ModuleType
from typing import NamedTuple

from attrs import evolve

from .._config.settings.cascade import Cascade
from .._contracts.catalog import CLOUD_PLUGIN, plugin_id
from .._contracts.core_settings import PLUGIN_TIMEOUT, PROVIDER_TIMEOUT
from .._contracts.errors import PluginError
from .._contracts.loaded import Loaded
from .._contracts.plugin import Plugin
from .._contracts.reports import Notice, PluginReport, PluginState
from .discover.compatibility import load_blocker
from .discover.entry_points import Candidate, Discovery, Problem
from .hooks.core import CoreHooks, discover_for
from .hooks.manager import Hooks
from .load.dropins import from_path
from .load.importing import Importer
from .load_pass import LoadPass
from .select.placement import is_isolated
from .select.plan import SAFE_MODE, Plan, PluginListing, Row, row_for
from .select.precedence import RankedCandidates, label, rankings
from .select.wishes import CharacterWish, Wish, decide, denials, is_system_variable


class _Selection(NamedTuple):
    candidates: Sequence[Candidate]
    rankings: Mapping[str, RankedCandidates]
    wishes: Sequence[Wish]
    problems: Sequence[Notice]


class Loader:
    """Finds, selects and imports one runtime's plugins. No broken plugin makes it raise.

    `plugins` holds plugin-shaped objects, ids and `PathLike` drop-ins; `extra` the `--plugin`
    values; `wanted` the character's plugin names. `safe` leaves out all but the core plugins,
    and the `eliza.hooks` group. `warn` hears of hooks that fail after the load.
    """

    def __init__(
        self,
        cascade: Cascade,
        *,
        plugins: Sequence[object] = (),
        extra: Sequence[str] = (),
        wanted: Sequence[str] = (),
        hooks: Sequence[object] = (),
        safe: bool = False,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        self._cascade = cascade
        self._named = (plugins, extra, wanted)
        self._given_hooks = hooks
        self._safe = safe
        self._warn = warn
        self._seconds = cascade.get(PLUGIN_TIMEOUT)
        self._hook_faults: list[tuple[str, PluginError]] = []
        self._hooks = Hooks(
            seconds=self._seconds,
            listener_seconds=min(self._seconds, cascade.get(PROVIDER_TIMEOUT)),
            report=lambda name, fault: self._hook_faults.append((name, fault)),
        )
        self._hook_entries: list[tuple[Candidate, Wish]] = []
        self._later_drop_ins: dict[str, Candidate] = {}
        self._job_crashes = Counter[tuple[str, str]]()
        self._loading_later = threading.Lock()

    def listing(self) -> PluginListing:
        """Discover and select, importing no plugin. `eliza.hooks` entries are imported."""
        plan = self._plan()
        errors = plan.displace(plan.cloud_vetoes())
        rows = [row for id in plan.ids() for row in plan.rows(id)]
        rows += (self._hook_row(entry, wish) for entry, wish in self._hook_entries)
        displaced = (Notice(error.problem, error.remedy) for error in errors)
        return PluginListing(rows=tuple(rows), problems=(*self._problems(), *displaced))

    def load(self) -> Loaded:
        """Discover and select; then import, detect and validate the selected, and what they need.

        Raises `ConfigError` if a named model belongs to a provider that the cloud displaces.
        """
        loaded = self._pass(self._plan()).load_selected()
        return evolve(loaded, problems=self._problems())

    def load_alone(self, id: str) -> Loaded:
        """Import `id` and no other plugin, whether or not it is selected."""
        wish = Wish(id=id, reason="it was asked for")
        plan = Plan(self._selection.rankings, [wish], self._cascade, safe=self._safe)
        return self._pass(plan).load_alone([id])

    def load_only(self, ids: Sequence[str]) -> Loaded:
        """Import `ids`, but for those that are switched off, and not what they depend on."""
        plan = self._plan()
        for id in ids:
            plan.want(Wish(id=id, reason="it was asked for"))
        loaded = self._pass(plan).load_alone(ids)
        return evolve(loaded, problems=self._problems())

    def load_later(
        self, id: str, cascade: Cascade, *, location: str | None, but: Container[str]
    ) -> Loaded:
        """Discover afresh, by a newer config, and import `id` for an agent that is running.

        With a `location`, it is the drop-in there. What it depends on comes too, `but` for those.
        """
        with self._loading_later, self._reporting_hook_faults():
            _ = self._selection  # The hooks are set up once.
            invalidate_caches()
            # A drop-in's id is enough from now on, for as long as its file is there.
            drop_ins = {
                other: each
                for other, each in self._later_drop_ins.items()
                if os.path.exists(str(each.location))
            }
            if location:
                drop_ins[id] = from_path(location, origin="plugins=")._replace(id=id)
            self._later_drop_ins = drop_ins
            found = self._find(discover_for(cascade), cascade, drop_ins)
            wishes = [*found.wishes, Wish(id=id, reason="it was registered")]
            plan = Plan(found.rankings, wishes, cascade, safe=self._safe)
            if CLOUD_PLUGIN in but:
                plan.displace(plan.cloud_vetoes())
            return self._pass(plan).load_with_dependencies([id], but=but)

    def review(self, plugin: Plugin) -> PluginReport:
        """Judge an object that is added later by the vetoes and hooks that those at boot face."""
        candidate = Candidate(id=plugin_id(plugin.name), plugin=plugin, origin="plugins=")
        with self._loading_later, self._reporting_hook_faults():
            votes = self._votes([candidate, *self._selection.candidates], self._cascade)
            wishes = [Wish(id=candidate.id, reason="it was passed in"), *votes]
            rivals = rankings([candidate], self._cascade.config, safe=self._safe)
            plan = Plan(rivals, wishes, self._cascade, safe=self._safe)
            return self._pass(plan).load_alone([candidate.id]).reports[candidate.id]

    def wanted_by_operator(self) -> list[str]:
        """Return the ids that anyone but the character has asked for."""
        wishes = self._selection.wishes
        return [wish.id for wish in wishes if wish.wanted and not isinstance(wish, CharacterWish)]

    @property
    def has_listeners(self) -> bool:
        return bool(self._hooks.call.eliza_plugin_state_changed.get_hookimpls())

    def notify(self, report: PluginReport) -> None:
        """Tell the hooks that a plugin's state changed."""
        with self._reporting_hook_faults():
            self._hooks.call.eliza_plugin_state_changed(report=report)

    @contextmanager
    def _reporting_hook_faults(self) -> Iterator[None]:
        known = len(self._hook_faults)
        yield
        if self._warn:
            for notice in self._hook_notices()[known:]:
                self._warn(str(notice))

    def _problems(self) -> tuple[Notice, ...]:
        return (*self._selection.problems, *self._hook_notices())

    def _hook_notices(self) -> list[Notice]:
        return [
            Notice(f"hook {name} is left out: {fault.problem}", fault.remedy, kind="hook")
            for name, fault in self._hook_faults
        ]

    def _pass(self, plan: Plan) -> LoadPass:
        return LoadPass(plan, self._hooks, seconds=self._seconds, crashes=self._job_crashes)

    def _plan(self) -> Plan:
        return Plan(
            self._selection.rankings, self._selection.wishes, self._cascade, safe=self._safe
        )

    @cached_property
    def _selection(self) -> _Selection:
        """Set up the hooks, then run discovery and selection, once."""
        installed = discover_for(self._cascade)
        denied = decide(denials(self._cascade.config))
        self._hook_entries = [
            (e, self._add_hook_entry(e, denied, installed.plugins)) for e in installed.hooks
        ]
        for source in self._given_hooks:
            named = source if isinstance(source, ModuleType) or callable(source) else type(source)
            self._hooks.add(source, name=getattr(named, "__name__", type(source).__name__))
        return self._find(installed, self._cascade, {})

    def _find(
        self, installed: Discovery, cascade: Cascade, overriding: Mapping[str, Candidate]
    ) -> _Selection:
        # Registered last, so that it is asked first and its wishes set the plugin order.
        core = CoreHooks(cascade, installed, seconds=self._seconds)
        core.ask(*self._named)
        self._hooks.set_own(core)
        offers = self._hooks.call.eliza_discover_plugins(
            config=cascade.config.data,
            config_path=cascade.config.path,
            env={name: cascade.variable(name) for name in cascade.variable_names()},
            get_setting=cascade.get,
        )
        others = (each for each in chain.from_iterable(offers) if each.id not in overriding)
        found = (*overriding.values(), *others)
        # Asking for an installed hook by its id must not be reported as a missing plugin.
        hooks = {each.id for each in installed.hooks} - {each.id for each in found}
        return _Selection(
            candidates=found,
            rankings=rankings(found, cascade.config, safe=self._safe),
            wishes=[wish for wish in self._votes(found, cascade) if wish.id not in hooks],
            problems=[*map(as_notice, core.problems), *_refused_triggers(found)],
        )

    def _votes(self, candidates: Sequence[Candidate], cascade: Cascade) -> list[Wish]:
        votes = self._hooks.call.eliza_select_plugins(
            candidates=tuple(candidates), config=cascade.config.data, get_setting=cascade.get
        )
        return list(chain.from_iterable(votes))

    def _add_hook_entry(
        self, entry: Candidate, denied: Mapping[str, Wish], plugins: Sequence[Candidate]
    ) -> Wish:
        if entry.id in denied:
            return denied[entry.id]
        if self._safe:
            return Wish(id=entry.id, wanted=False, reason=SAFE_MODE[0], remedy=SAFE_MODE[1])
        try:
            if fault := load_blocker(entry) or self._isolation_fault(entry, plugins):
                raise fault
            self._hooks.add(Importer(seconds=self._seconds).load(entry), name=_hook_name(entry))
        except PluginError as error:
            self._hook_faults.append((_hook_name(entry), error))
        return Wish(id=entry.id, reason="an installed hook runs unless it is in plugins.deny")

    def _isolation_fault(self, hook: Candidate, plugins: Sequence[Candidate]) -> PluginError | None:
        """A hook would bring the code of an isolated plugin into the agent's process."""
        for each in (hook, *plugins):
            if each.distribution == hook.distribution and is_isolated(each, self._cascade.config):
                return PluginError(
                    f"{each.id} is isolated, and a loading hook cannot be",
                    remedy=f"To use the hook, unset plugins.entries.{each.id}.isolated.",
                )
        return None

    def _hook_row(self, entry: Candidate, wish: Wish) -> Row:
        faults = (fault for name, fault in self._hook_faults if name == _hook_name(entry))
        row = evolve(row_for(entry, wish, next(faults, None)), kind="hook")
        return evolve(row, state=PluginState.ACTIVE) if row.state is PluginState.PENDING else row


def _hook_name(entry: Candidate) -> str:
    return f"{entry.id} of {label(entry)}"


def as_notice(problem: Problem) -> Notice:
    return Notice(f"{problem.path}: {problem.fault}", problem.remedy, kind="discovery")


def _refused_triggers(candidates: Iterable[Candidate]) -> Iterator[Notice]:
    for candidate in candidates:
        for key in filter(is_system_variable, candidate.triggers):
            yield Notice(
                f"{label(candidate)}: the trigger {key} is ignored, as it is a system variable",
                f'To use the plugin, add "{candidate.id}" to plugins.allow.',
                kind="discovery",
                plugin=candidate.id,
            )
