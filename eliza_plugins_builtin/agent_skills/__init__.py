"""Skills: folders of instructions that the model is told of, and reads when it needs them."""

from eliza_core import Action, Plugin, Provider

from ._service import SkillsService
from ._settings import SETTINGS
from ._turn import describe_skills, has_skills, use_skill

__all__ = ["plugin"]

plugin = Plugin(
    name="agent-skills",
    description="Offers the model the skills in SKILL.md folders.",
    settings=SETTINGS,
    services=[SkillsService],
    providers=[
        Provider(
            name="skills",
            description="The names and descriptions of the loaded skills.",
            get=describe_skills,
            position=-10,
        )
    ],
    actions=[Action(use_skill, name="USE_SKILL", validate=has_skills)],
)
