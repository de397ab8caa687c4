import os

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="makes symbolic links and a pipe")


@pytest.fixture
def outside(tmp_path, vault, write):
    """A folder beside the vault, whose name starts like it, and ways into it and `.obsidian`."""
    outside = tmp_path / "vault-private"
    outside.mkdir()
    (outside / "Diary.md").write_text("classified")
    write({"Note.md": "plain", ".obsidian/App.md": "classified", "data.txt": "classified"})
    targets = {
        "File.md": outside / "Diary.md",
        "Folder": outside,
        "Dangling.md": outside / "New.md",
        "Nowhere": outside / "New",
        "Settings": vault / ".obsidian",
        "Data.md": vault / "data.txt",
        "Loop.md": vault / "Loop.md",
        "Again": vault,
    }
    for name, target in targets.items():
        (vault / name).symlink_to(target)
    os.mkfifo(vault / "Pipe.md")
    return outside


def snapshot(*folders):
    paths = [path for folder in folders for path in folder.iterdir()]
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.mark.parametrize("verb", ["read", "follow", "create", "append"])
async def test_nothing_outside_is_read_or_written(use, vault, outside, verb):
    before = snapshot(vault, vault / ".obsidian", outside)
    names = ["File", "Dangling", "Nowhere/New", "Data", "Loop", "Pipe", "", "a\0b", "C:Diary"]
    folders = ["../vault-private", "x/../../vault-private", outside, "Folder", "Settings"]
    names += [f"{folder}/{name}" for folder in folders for name in ("Diary", "App")]
    for name in [*names, ".obsidian/App", ".trash/New", "..\\vault-private\\Diary"]:
        arguments = {"read": {"note": name}, "follow": {"note": "Note", "link": f"[[{name}]]"}}
        result = await use(verb, **arguments.get(verb, {"path": name, "text": "x"}))
        assert "classified" not in result, name
        assert not result.startswith(("Created", "Appended")), name
    assert snapshot(vault, vault / ".obsidian", outside) == before


async def test_nothing_outside_is_listed_or_searched(use, outside):
    assert await use("list") == "Note.md"
    assert await use("search", query="classified") == "No note matches."
    for folder in ("..", "Folder", "Settings", ".obsidian", str(outside)):
        assert "not inside the vault" in await use("list", folder=folder)


async def test_a_link_that_stays_inside_works(use, vault, outside):
    assert await use("append", path="Again/Note", text="more") == "Appended to Note.md."
    assert (vault / "Note.md").read_text() == "plain\nmore\n"
