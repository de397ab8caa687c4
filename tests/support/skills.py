"""Writing skills for a test."""


def write_skill(folder, *, description="Brews tea.", more="", body="Steep it.", file="SKILL.md"):
    folder.mkdir(parents=True, exist_ok=True)
    text = f"---\nname: {folder.name}\ndescription: {description}\n{more}\n---\n{body}\n"
    (folder / file).write_text(text, encoding="utf-8")
    return folder / file
