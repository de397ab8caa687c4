"""Skills in a turn: the list in the prompt, and the action that reads one."""

import re
from collections.abc import Mapping
from itertools import islice

from eliza_core import ActionContext, ActionResult, Message, Runtime, State

from ._document import parse_document
from ._files import SKILL_FILE, SkillError, other_files, read_text
from ._service import SkillsService
from ._survey import MAX_IN_PROMPT, Skill

_DESCRIPTIONS_BUDGET = 16_000
_PAGE = 40_000
_COMMAND = re.compile(r"\s*/([\w.-]+)")
_OWN_FOLDER = re.compile(r"(?:\{baseDir\}|\$\{CLAUDE_SKILL_DIR\})(/?)")
"""How other agents name the skill's folder."""
_HEADING = "Skills. When one fits the request, read it with USE_SKILL and follow it:"


async def describe_skills(runtime: Runtime, message: Message, state: State) -> str | None:
    """List the skills for an owner. Nobody else may read them, so nobody else hears of them."""
    usable = _usable(runtime, message)
    if not usable or not message.is_owner:
        return None
    if (called := usable.get(_command(message)[0])) and called.for_user:
        return f"The user calls up the skill {called.name}. Read it with USE_SKILL and follow it."
    skills = list(islice(usable.values(), MAX_IN_PROMPT))
    share = _DESCRIPTIONS_BUDGET // len(skills)
    # Masked before it is cut, since half a secret would not be recognised.
    lines = (f"- {s.name}: {_cut(runtime.mask(s.description), share)}" for s in skills)
    return "\n".join([_HEADING, *lines])


async def has_skills(ctx: ActionContext) -> bool:
    return bool(_usable(ctx.runtime, ctx.message))


def use_skill(ctx: ActionContext, slug: str, file: str = "", page: int = 1) -> str | ActionResult:
    """Read the instructions of the skill named `slug`, or with `file` one of its other files."""
    usable = _usable(ctx.runtime, ctx.message)
    if slug not in usable:
        names = ", ".join(islice(usable, MAX_IN_PROMPT))
        return _failed(f"No skill named {slug[:80]!r} is loaded. These are: {names}.")
    skill = usable[slug]
    folder = skill.path.parent
    try:
        # The instructions may have given the file's whole path, for a command.
        name = file.removeprefix(f"{folder}/")
        text = read_text(folder, name) if file else _instructions(skill, ctx)
    except SkillError as error:
        return _failed(error.at(f"{file[:200] or SKILL_FILE!r} of the skill {slug}"))
    text = ctx.runtime.mask(text)
    pages = [text[start : start + _PAGE] for start in range(0, len(text), _PAGE)] or ["(empty)"]
    if not 1 <= page <= len(pages):
        return _failed(f"There is no page {page}; the pages are 1 to {len(pages)}.")
    more = f"\n\n[Page {page} of {len(pages)}. Ask for page={page + 1} to read on.]"
    return pages[page - 1] + (more if page < len(pages) else "")


def _usable(runtime: Runtime, message: Message) -> Mapping[str, Skill]:
    """Return the skills that the model may choose, and any that the message's command names."""
    service = runtime.get_service(SkillsService)
    command, arguments = _command(message)
    is_direct = command.replace("-", "_") == "use_skill"
    called = set(re.findall(r"[\w.-]+", arguments)) if is_direct else {command}
    return {
        name: skill
        for name, skill in (service.survey.loaded if service else {}).items()
        if skill.for_model or (skill.for_user and name in called)
    }


def _command(message: Message) -> tuple[str, str]:
    """Return the name and the rest of `/name rest`, or blanks."""
    match = _COMMAND.match(message.text)
    return (match[1].lower(), message.text[match.end() :].strip()) if match else ("", "")


def _instructions(skill: Skill, ctx: ActionContext) -> str:
    folder = skill.path.parent
    body = parse_document(read_text(folder, SKILL_FILE)).body
    if any(command.name == "run_command" for command in ctx.runtime.commands):
        body = _OWN_FOLDER.sub(lambda found: f"{folder}{found[1]}", body)
        body += (
            f'\n\n[This skill\'s folder is "{folder}". run_command starts in the workspace, so '
            "give a script's whole path, in quotes, and have it write its files to the workspace.]"
        )
    else:
        body = _OWN_FOLDER.sub(lambda found: "" if found[1] else ".", body)
        if skill.needs_shell:
            body += "\n\n[Its scripts and commands cannot run, since the shell plugin is off.]"
    if "$ARGUMENTS" in body and _command(ctx.message)[0] == folder.name:
        body += f"\n\n[$ARGUMENTS stands for what the user wrote after /{folder.name}.]"
    if files := other_files(folder):
        return f"{body}\n\n[This skill's other files, to read with `file`: {', '.join(files)}]"
    return body


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."


def _failed(text: str) -> ActionResult:
    return ActionResult(text=text, success=False)
