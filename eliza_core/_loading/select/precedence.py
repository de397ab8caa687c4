"""Which of several candidates for one id is loaded."""

from collections.abc import Iterable
from typing import NamedTuple

from ..._config.file.config import ConfigFile
from ..._contracts.catalog import CORE_DISTRIBUTION, CORE_PLUGINS, plugin_id
from ..._contracts.errors import PluginError
from ..discover.distributions import canonical
from ..discover.entry_points import Candidate

_ORDER = (
    *("plugins=", "--plugin", "pinned", "core", "load.paths", "hook", "installed", "damaged"),
    "optional",  # The built-in cron, shell and memory yield to any plugin with the same id.
)


class RankedCandidates(NamedTuple):
    """The candidates for one id. Without a `fault`, there is exactly one leader."""

    leaders: tuple[Candidate, ...]
    shadowed: tuple[Candidate, ...]
    fault: PluginError | None = None


def rankings(
    candidates: Iterable[Candidate], config: ConfigFile, *, safe: bool
) -> dict[str, RankedCandidates]:
    """Rank each id's candidates, in an order that owes nothing to the disk's.

    With `safe`, nothing takes the place of the core's own plugins. Between equals, one with an
    environment of its own wins.
    """
    pins = {
        plugin_id(name): entry["distribution"]
        for name, entry in config.get("plugins", "entries", default={}).items()
        if entry and entry.get("distribution") and not safe
    }
    grouped: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        grouped.setdefault(candidate.id, []).append(candidate)
    return {id: _rank(id, grouped[id], pins.get(id), safe) for id in sorted(grouped)}


def label(candidate: Candidate) -> str:
    """Name a candidate so that it can be told from its rivals."""
    if candidate.distribution:
        return f"{candidate.distribution} {candidate.version or ''}".strip()
    return candidate.location or candidate.target or f"an object from {candidate.origin}"


def _rank(id: str, candidates: list[Candidate], pin: str | None, safe: bool) -> RankedCandidates:
    def rank(candidate: Candidate) -> int:
        distribution = canonical(candidate.distribution or "")
        if pin and distribution == canonical(pin):
            return _ORDER.index("pinned")
        if distribution == CORE_DISTRIBUTION and candidate.origin == "installed":
            if id not in CORE_PLUGINS:
                return _ORDER.index("optional")
            return -1 if safe else _ORDER.index("core")
        return _ORDER.index(candidate.origin)

    def sort_key(candidate: Candidate) -> tuple[int, bool]:
        return rank(candidate), candidate.python is None

    distinct: dict[object, Candidate] = {}
    for candidate in sorted(candidates, key=lambda each: (sort_key(each), label(each))):
        distinct.setdefault(_identity(candidate), candidate)
    ranked = tuple(distinct.values())
    best = rank(ranked[0])
    leaders = tuple(each for each in ranked if sort_key(each) == sort_key(ranked[0]))
    key = f"plugins.entries.{id}.distribution"
    fault = None
    if pin and best > _ORDER.index("pinned"):
        fault = PluginError(
            f"{key} is {pin}, but {id} is offered only by {', '.join(map(label, ranked))}",
            remedy=f"Install {pin}, or correct {key}.",
        )
    elif len(leaders) > 1:
        can_pin = len({each.distribution for each in leaders} - {None}) == len(leaders)
        fault = PluginError(
            f"{' and '.join(map(label, leaders))} claim the same id, {id}",
            remedy=f"Set {key} to the one you want." if can_pin else "Rename or remove one.",
        )
    return RankedCandidates(leaders=leaders, shadowed=ranked[len(leaders) :], fault=fault)


def _identity(candidate: Candidate) -> object:
    """What stays the same when one file or object is named twice."""
    return id(candidate.plugin), candidate.target, candidate.location
