"""The doctor's round. A failure ends only the checks that depend on what failed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import anyio

from .._boot.inputs import BootInputs, loader_for
from .._config.file.config import ConfigFile
from .._config.file.key_usage import foreign_keys, unused_keys
from .._config.file.keys import dotted
from .._config.settings.core import core_value
from .._config.settings.from_file import FileSettings
from .._contracts.catalog import PROVIDERS
from .._contracts.core_settings import CORE_SETTINGS
from .._contracts.errors import ConfigError, PluginError
from .._contracts.plugin import Plugin, declared_settings
from .._loading.discover.entry_points import damaged_distributions, discover
from .._loading.loader import Loader, as_notice
from .._runtime.agent import AgentRuntime
from . import CRASHES_FOLDER, checks
from .checks import SECTIONS, Finding, Level, from_notice
from .past_crashes import past_crashes
from .skills import describe_skill, survey_skills
from .trial import Trial, imported
from .why import character_notices, failed_imports, requirement_faults

_CORRECT = "Correct it or remove it."
_REMOVE = "Check their spelling, or remove them."


def examine(
    configure: Callable[[], BootInputs], *, extra: Sequence[str], debug: bool, ask_model: bool
) -> list[Finding]:
    """Return at least one finding for each section, in their order. Nothing is masked yet."""
    findings = list(_installed())
    try:
        inputs = configure()
    except ConfigError as error:
        findings.append(_config_fault(error))
    else:
        try:
            loader = loader_for(inputs, extra=extra)
            findings += _agent(inputs, loader, debug=debug, ask_model=ask_model)
        except ConfigError as error:
            findings.append(_config_fault(error))
        findings += _skills(inputs)
        sound = not any(f.section == "config" and f.level == "fault" for f in findings)
        findings += _config(inputs, sound=sound)
    findings += (
        Finding(section, "skipped", "it cannot be checked yet", "Correct the config first.")
        for section in set(SECTIONS) - {finding.section for finding in findings}
    )
    return sorted(dict.fromkeys(findings), key=lambda finding: SECTIONS.index(finding.section))


def _config_fault(error: ConfigError) -> Finding:
    return Finding("config", "fault", error.problem, error.remedy or _CORRECT)


def _config(inputs: BootInputs, *, sound: bool) -> Iterator[Finding]:
    for setting in CORE_SETTINGS.values():
        try:
            core_value(inputs.cascade, setting)
        except ConfigError as error:
            sound = False
            yield _config_fault(error)
    if sound:
        path = inputs.config.path
        yield Finding("config", "ok", f"{path} is valid" if path else "no file, so defaults apply")
    for notice in (*inputs.notices, *inputs.cascade.warnings):
        yield from_notice("config", "warning", notice, _CORRECT)
    yield from _unused(inputs.config)


def _unused(config: ConfigFile) -> Iterator[Finding]:
    if keys := ", ".join(map(dotted, unused_keys(config))):
        yield Finding("config", "note", f"these keys are not used: {keys}", _REMOVE)


def _undeclared(config: ConfigFile, plugins: Iterable[Plugin]) -> Iterator[Finding]:
    declared = [*CORE_SETTINGS.values(), *chain.from_iterable(map(declared_settings, plugins))]
    wanted = {*PROVIDERS, *(key for each in declared for key in (each.key, *each.aliases))}
    foreign = tuple(f"{dotted(key)}." for key in foreign_keys(config))
    places = FileSettings(config, {}).places_without(wanted)
    if keys := ", ".join(place for place in places if not f"{place}.".startswith(foreign)):
        yield Finding("config", "note", f"no plugin that is on declares these: {keys}", _REMOVE)


def _installed() -> Iterator[Finding]:
    found = discover()
    yield Finding("discovery", "ok", f"{len({each.id for each in found.plugins})} plugins found")
    for problem in (*found.problems, *damaged_distributions()):
        yield from_notice("discovery", "warning", as_notice(problem), _CORRECT)


def _agent(
    inputs: BootInputs, loader: Loader, *, debug: bool, ask_model: bool
) -> Iterator[Finding]:
    cascade = inputs.cascade
    seen: list[Finding] = []

    async def visit(runtime: AgentRuntime) -> None:
        if fault := trial.storage_fault:
            seen.append(Finding("database", "fault", fault.problem, fault.remedy))
        else:
            seen.append(await checks.check_database(runtime, cascade))
        seen.extend(await checks.check_model(runtime, cascade, ask=ask_model))
        seen.append(checks.check_embeddings(runtime))
        seen.extend(checks.check_connectors(runtime, cascade))

    with imported(inputs, loader.load) as loaded:
        for problem in loaded.problems:
            level: Level = "fault" if problem.kind == "hook" else "warning"
            yield from_notice("discovery", level, problem, _CORRECT)
        rows = loader.listing().rows
        if inputs.state_dir:
            for crash in past_crashes(inputs.state_dir / CRASHES_FOLDER, inputs, rows):
                yield Finding("plugins", "warning", crash.problem, crash.remedy)
        in_use = (row for row in rows if row.selected or row.id in loaded.plugins)
        for id, unmet in requirement_faults(in_use):
            if id not in failed_imports(loaded):
                yield Finding("plugins", "warning", f"{id}: {unmet.problem}", unmet.remedy)
        for notice in character_notices(inputs, loaded, loader):
            yield from_notice("plugins", "warning", notice, _CORRECT)
        yield from _undeclared(inputs.config, loaded.plugins.values())
        trial = Trial(inputs, loaded, debug=debug)
        reports = trial.run(visit)
    yield from (*checks.check_reports(reports), *seen)


def _skills(inputs: BootInputs) -> Iterator[Finding]:
    try:
        rows, problems = anyio.run(survey_skills, inputs)
    except ConfigError as error:
        yield _config_fault(error)
        return
    except PluginError as error:
        yield Finding("skills", "note", error.problem, error.remedy)
        return
    counts = Counter(row["state"] for row in rows)
    yield Finding(
        "skills", "ok", ", ".join(f"{n} {state}" for state, n in counts.items()) or "none"
    )
    remedy = "Correct the file. `eliza skills list` shows every skill."
    for row in rows:
        if row["state"] == "invalid":
            yield Finding("skills", "fault", f"{row['name']}: {describe_skill(row)}", remedy)
        for warning in row["warnings"]:
            yield Finding("skills", "warning", f"{row['path']}: {warning}", remedy)
    for problem in problems:
        yield Finding("skills", "warning", problem, "Check the folders under skills.load.")
