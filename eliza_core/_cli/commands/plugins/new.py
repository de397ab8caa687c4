"""`eliza plugins new`: a plugin's project, made from the files in `templates`."""

import json
import re
import shutil
import sys
from importlib.resources import files
from pathlib import Path
from string import Template

import click

from ...._contracts.catalog import CORE_DISTRIBUTION, CORE_PLUGINS, plugin_id
from ...._contracts.errors import ElizaError
from ...._contracts.version import VERSION
from ...invocation import Invocation, debug_option, pass_invocation
from ...terminal import write


@click.command("new", short_help="Start a plugin of your own.")
@click.argument("name")
@click.option("--connector", is_flag=True, help="Write a connector to a chat service.")
@click.option("--model", is_flag=True, help="Write a model provider.")
@debug_option
@pass_invocation
def command(invocation: Invocation, name: str, connector: bool, model: bool) -> None:
    """Write ./eliza-plugin-NAME: a working plugin with its packaging, tests and README."""
    from ...._loading.select.missing import pip_install, shell_line

    if connector and model:
        raise click.UsageError("Choose one of --connector and --model.")
    id = free_id(name)
    kind = "connector" if connector else "model" if model else "action"
    folder = write_project(id, kind=kind, parent=Path())
    steps = [
        ["cd", str(folder)],
        # Without --no-deps, an installer might look for the core on an index, under its bare name.
        pip_install("--no-deps", "-e", "."),
        pip_install("pytest"),
        [sys.executable, "-m", "pytest"],
        ["eliza", "plugins", "check", "."],
        ["eliza", "plugins", "enable", id],
    ]
    lines = "".join(f"  {shell_line(step)}\n" for step in steps)
    write(
        invocation.results,
        f"Wrote {folder}. Next:\n\n{lines}\nIts README.md shows how to talk to it.\n",
    )


_LONGEST_ID = 32
_TEST_KIT_ID = "script"
_DESCRIPTIONS = {
    "action": "Greets people.",
    "connector": "Takes messages from a folder, and puts the replies in another.",
    "model": "A language model that repeats what it is told.",
}


def free_id(name: str) -> str:
    """Return the id that `name` means. Raises `ElizaError` if a new plugin cannot have it."""
    id = plugin_id(name)
    # The id becomes part of a module's name, and the start of each setting's.
    if not re.fullmatch(r"[a-z][a-z0-9-]*", id) or len(id) > _LONGEST_ID or plugin_id(id) != id:
        raise ElizaError(
            f"{name!r} cannot be a plugin's name",
            remedy=f"Start with a letter, and use up to {_LONGEST_ID} of a-z, 0-9 and hyphens.",
        )
    if id in (*CORE_PLUGINS, _TEST_KIT_ID):
        owner = "a core plugin" if id in CORE_PLUGINS else "the testing kit's model"
        raise ElizaError(f"{id} is the name of {owner}", remedy="Choose another.")
    return id


def write_project(id: str, *, kind: str, parent: Path) -> Path:
    """Create the project's folder, whole or not at all, and return it."""
    folder, contents = parent / f"eliza-plugin-{id}", _contents(id, kind)
    try:
        folder.mkdir()
        try:
            for name, text in contents.items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8")
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    except FileExistsError as error:
        raise ElizaError(
            f"{folder} exists already, so nothing was written",
            remedy="Choose another name, or move it away.",
        ) from error
    except OSError as error:
        raise ElizaError(
            f"{folder} cannot be written ({error.strerror})",
            remedy="Run this in a folder that you may write to.",
        ) from error
    return folder


def _contents(id: str, kind: str) -> dict[str, str]:
    stem = id.replace("-", "_")
    package = f"eliza_plugin_{stem}"
    core = f"{CORE_DISTRIBUTION}>={'.'.join(VERSION.split('.')[:2])}"
    values = {
        "id": id,
        "package": package,
        "prefix": stem.upper(),
        "description": _DESCRIPTIONS[kind],
        "dependencies": json.dumps(["anyio>=4.16", core] if kind == "connector" else [core]),
    }

    def render(name: str) -> str:
        template = files(__package__) / "templates" / f"{name}.tmpl"
        return Template(template.read_text("utf-8")).substitute(values)

    values["usage"] = render(f"{kind}.md").rstrip()
    return {
        ".gitignore": render("gitignore"),
        "README.md": render("README.md"),
        "pyproject.toml": render("pyproject.toml"),
        f"{package}/__init__.py": render(f"{kind}.py"),
        f"{package}/py.typed": "",
        f"tests/test_{stem}.py": render(f"test_{kind}.py"),
    }
