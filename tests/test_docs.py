"""The manual's examples run, its links lead somewhere, and the public names agree."""

import ast
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

import eliza_core

ROOT = Path(__file__).parent.parent
DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *DOCS, *sorted(ROOT.glob("plugins/*/README.md"))]

FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    """Yield each Python block, padded so that a traceback gives its line in the page."""
    text = read(page)
    for block in FENCE.finditer(text):
        if block[2] == "python":
            lines = (line.removeprefix(block[1]) for line in block[3].splitlines())
            yield "\n" * text.count("\n", 0, block.start(3)) + "\n".join(lines)


def prose(page):
    return FENCE.sub("", read(page))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in read(page)], ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch):
    blocks = list(examples(page))
    assert len(blocks) == read(page).count("```python")
    module = ModuleType("docs_example")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(tmp_path)
    for block in blocks:
        exec(compile(block, page, "exec"), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_resolve(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    links = re.findall(r"\]\((?![a-z]+:)([^)\s]+)\)", text)
    assert [link for link in links if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.+?\]\((docs/[^)#]+)\)", read(ROOT / "README.md"), re.MULTILINE)
    assert sorted(listed) == sorted(map(name_of, DOCS))


def test_the_stub_declares_the_public_names():
    stub = ast.parse(read(Path(eliza_core.__file__).with_suffix(".pyi")))
    homes = {
        alias.asname: f"eliza_core.{node.module}"
        for node in stub.body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    assert homes.keys() == set(eliza_core.__all__)
    for name, home in homes.items():
        assert getattr(eliza_core, name) is getattr(sys.modules[home], name)
