"""Where skills are looked for, and which of them may load."""

from pathlib import Path

from eliza_core import Setting


def _list(key: str, description: str) -> Setting[list[str]]:
    return Setting(key, default=[], description=description)


WORKSPACE: Setting[Path | None] = Setting(
    "WORKSPACE_SKILLS_DIR", type=Path, description="This agent's own skills."
)
MANAGED: Setting[Path | None] = Setting(
    "SKILLS_DIR", type=Path, description="Installed skills; by default, skills in the state folder."
)
FOLDER_LISTS = (
    _list("BUNDLED_SKILLS_DIRS", "Folders of the skills that come with the agent."),
    _list("PLUGIN_SKILLS_DIRS", "Folders of the skills that come with plugins."),
    _list("EXTRA_SKILLS_DIRS", "More folders of skills."),
)
ALLOW = _list("SKILLS_ALLOWLIST", "If set, only these skills load.")
DENY = _list("SKILLS_DENYLIST", "These skills never load.")
DISABLED = _list("DISABLED_SKILLS", "The skills that skills.entries switches off.")

SETTINGS = (WORKSPACE, MANAGED, *FOLDER_LISTS, ALLOW, DENY, DISABLED)
