"""Why one plugin runs or does not."""

from collections.abc import Iterable, Iterator, Sequence

from attrs import evolve, frozen

from .._boot.character_plugins import refusals, uninvited_listeners
from .._boot.inputs import BootInputs
from .._contracts.catalog import SHIPPED, plugin_id
from .._contracts.errors import ConfigError, PluginError
from .._contracts.loaded import Loaded
from .._contracts.reports import Notice, PluginReport, PluginState
from .._loading.discover.compatibility import unmet_requirements
from .._loading.discover.entry_points import discover
from .._loading.loader import Loader
from .._loading.select.missing import explain_missing
from .._loading.select.plan import Row
from .._loading.select.wishes import decide, unselected, vetoes
from .trial import Trial, imported, needed_by


@frozen(kw_only=True)
class Explanation:
    """A plugin's state after a trial start. `notes` is whatever else bears on it."""

    id: str
    state: PluginState
    reason: str
    remedy: str
    distribution: str | None = None
    version: str | None = None
    location: str | None = None
    notes: tuple[str, ...] = ()
    traceback: str = ""
    runs_in: str | None = None


def explain(id: str, inputs: BootInputs, loader: Loader, *, debug: bool) -> Explanation:
    """Import what is selected, and start `id` if it is among that. Secrets are not masked yet."""
    listing = loader.listing()
    rows = [each for each in listing.rows if each.id == id]
    row = rows[0] if rows else None
    known = {each.id for each in listing.rows if each.location}
    unmet = [str(fault) for _, fault in requirement_faults(rows)]
    if row and row.kind == "hook":
        return _of(row, row, notes=["It is a hook, so it has nothing to start.", *unmet])
    notes = [*_about_copies(rows)]
    try:
        with imported(inputs, loader.load) as loaded:
            notes += () if id in failed_imports(loaded) else unmet
            notes += _about_listening(id, loaded)
            notes += (str(n) for n in character_notices(inputs, loaded, loader) if n.plugin == id)
            trial = Trial(
                inputs, evolve(loaded, plugins=needed_by(id, loaded.plugins)), debug=debug
            )
            report = (trial.run() if id in loaded.plugins else loaded.reports).get(id)
    except ConfigError as error:
        if not row or row.state is PluginState.PENDING:
            raise
        return _of(row, row, notes=[*notes, f"The agent cannot start: {error}"])
    if report is None:
        return _unknown(id, known, inputs, notes)
    if trial.storage_fault and id != trial.storage_plugin:
        notes.append(f"The agent cannot start: {trial.storage_fault}")
    if id not in known and not report.distribution and report.state is PluginState.DISABLED:
        notes.append(f"Besides, {explain_missing(id, known, selected=False)}")
    if report.state is PluginState.FAILED:
        notes += _about_dependencies(id, loaded)
    return _of(report, row, notes=[*notes, *report.warnings])


def failed_imports(loaded: Loaded) -> set[str]:
    """Return the plugins whose code raised. Their reasons name any unmet requirement already."""
    return set(loaded.frames)


def requirement_faults(rows: Iterable[Row]) -> Iterator[tuple[str, PluginError]]:
    """Yield the id of each row's plugin or hook whose requirements are not met, with the fault."""
    found = discover()
    wanted = {(row.id, row.location) for row in rows if not row.shadowed}
    candidates = {(each.id, each.location): each for each in (*found.plugins, *found.hooks)}
    for key, candidate in candidates.items():
        if key in wanted and (fault := unmet_requirements(candidate)):
            yield candidate.id, fault


def character_notices(inputs: BootInputs, loaded: Loaded, loader: Loader) -> list[Notice]:
    """Say what `eliza start` would withhold from plugins that only the character asks for."""
    if not inputs.character.plugins:
        return []
    uninvited = uninvited_listeners(loaded.plugins, loader.wanted_by_operator())
    return [*refusals(inputs.character, loader.listing().rows), *uninvited.values()]


def _of(source: Row | PluginReport, row: Row | None, *, notes: Sequence[str]) -> Explanation:
    return Explanation(
        id=source.id,
        state=source.state,
        reason=source.reason,
        remedy=source.remedy,
        distribution=source.distribution,
        version=source.version,
        location=row.location if row else None,
        runs_in=row.runs_in if row else None,
        notes=tuple(notes),
        traceback=source.traceback if isinstance(source, PluginReport) else "",
    )


def _unknown(id: str, known: set[str], inputs: BootInputs, notes: list[str]) -> Explanation:
    """Explain an id that is neither installed nor asked for."""
    fault = explain_missing(id, known, selected=False)
    wish = decide(vetoes(inputs.config, inputs.cascade)).get(id)
    if wish is None and id in SHIPPED:
        wish = unselected(id, (), inputs.cascade)
    if wish:
        notes = [*notes, f"Besides, {wish.reason}. {wish.remedy}"]
    return Explanation(
        id=id,
        state=PluginState.MISSING,
        reason=fault.problem,
        remedy=fault.remedy,
        notes=tuple(notes),
    )


def _about_copies(rows: Sequence[Row]) -> Iterator[str]:
    for row in rows:
        if row.shadowed:
            origin = row.distribution or row.location
            yield f"The copy from {origin} is not used: {row.reason}. {row.remedy}"


def _about_listening(id: str, loaded: Loaded) -> Iterator[str]:
    services = loaded.plugins[id].services if id in loaded.plugins else ()
    for service in services:
        if service.listens:
            yield (
                f"Its service {service.service_type} listens, and was not tried. "
                "A wrong password or a taken port shows only under `eliza start`."
            )


def _about_dependencies(id: str, loaded: Loaded) -> Iterator[str]:
    for name in loaded.plugins[id].dependencies if id in loaded.plugins else ():
        yield f"It needs {plugin_id(name)}: see `eliza plugins why {plugin_id(name)}`."
