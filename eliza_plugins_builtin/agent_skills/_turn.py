"""Skills in a turn: the list in the prompt, and the action that reads one."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from eliza_core import ActionContext, ActionResult, Message, Runtime, State

from ._document import parse_document
from ._files import SKILL_FILE, SkillError, other_files, read_text
from ._service import SkillsService
from ._survey import MAX_IN_PROMPT, Skill

_DESCRIPTIONS_BUDGET = 16_000
_PAGE = 40_000
_HEADING = "Skills. When one fits the request, read it with USE_SKILL and follow it:"


async def describe_skills(runtime: Runtime, message: Message, state: State) -> str | None:
    """List the skills for an owner. Nobody else may read them, so nobody else hears of them."""
    skills = list(islice(_loaded(runtime).values(), MAX_IN_PROMPT))
    if not skills or not message.is_owner:
        return None
    share = _DESCRIPTIONS_BUDGET // len(skills)
    # Masked before it is cut, since half a secret would not be recognised.
    lines = (f"- {s.name}: {_cut(runtime.mask(s.description), share)}" for s in skills)
    return "\n".join([_HEADING, *lines])


async def has_skills(ctx: ActionContext) -> bool:
    return bool(_loaded(ctx.runtime))


def use_skill(ctx: ActionContext, slug: str, file: str = "", page: int = 1) -> str | ActionResult:
    """Read the instructions of the skill named `slug`, or with `file` one of its other files."""
    loaded = _loaded(ctx.runtime)
    if slug not in loaded:
        names = ", ".join(islice(loaded, MAX_IN_PROMPT))
        return _failed(f"No skill named {slug[:80]!r} is loaded. These are: {names}.")
    folder = loaded[slug].path.parent
    try:
        text = ctx.runtime.mask(read_text(folder, file) if file else _instructions(folder))
    except SkillError as error:
        return _failed(error.at(f"{file[:200] or SKILL_FILE!r} of the skill {slug}"))
    pages = [text[start : start + _PAGE] for start in range(0, len(text), _PAGE)] or ["(empty)"]
    if not 1 <= page <= len(pages):
        return _failed(f"There is no page {page}; the pages are 1 to {len(pages)}.")
    more = f"\n\n[Page {page} of {len(pages)}. Ask for page={page + 1} to read on.]"
    return pages[page - 1] + (more if page < len(pages) else "")


def _loaded(runtime: Runtime) -> Mapping[str, Skill]:
    service = runtime.get_service(SkillsService)
    return service.survey.loaded if service else {}


def _instructions(folder: Path) -> str:
    body = parse_document(read_text(folder, SKILL_FILE)).body
    if files := other_files(folder):
        return f"{body}\n\n[This skill's other files, to read with `file`: {', '.join(files)}]"
    return body


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."


def _failed(text: str) -> ActionResult:
    return ActionResult(text=text, success=False)
