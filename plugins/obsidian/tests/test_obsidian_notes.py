import anyio
import pytest
from eliza_plugin_obsidian import plugin

from eliza_core import Message


async def test_a_note_is_created_found_and_read_by_command(agent, vault):
    reply = await agent.chat("/obsidian_create Garden/Roses Prune in März.")
    assert reply.text == "Created Garden/Roses.md."
    assert (vault / "Garden/Roses.md").read_bytes() == "Prune in März.".encode()
    assert (
        await agent.chat("/obsidian_search MÄRZ rose")
    ).text == "Garden/Roses.md: Prune in März."
    assert (await agent.chat("/obsidian_read roses")).text == "Garden/Roses.md\n\nPrune in März."


async def test_search_needs_every_word_and_ranks_names_first(use, write):
    write({"a.md": "tea\ngreen tea, more tea", "Green tea.md": "Hot.", "c.md": "tea", "d.txt": "x"})
    assert await use("search", query="green tea") == "Green tea.md: Hot.\na.md: green tea, more tea"
    assert await use("search", query="coffee") == "No note matches."
    assert "empty" in await use("search", query=" ")


async def test_long_lists_come_in_pages(use, write):
    write({f"Days/{day:03}.md": "" for day in range(60)} | {"Top.md": "", "Days/a.png": ""})
    first = (await use("list", folder="Days")).splitlines()
    assert first[49:] == ["Days/049.md", "[10 more lines. Go on with offset=50.]"]
    assert (await use("list", folder="Days", offset=58)) == "Days/058.md\nDays/059.md"
    assert "not within" in await use("list", offset=-1)
    assert "no folder" in await use("list", folder="Nights")


async def test_long_notes_come_in_pages_that_split_no_secret(use, write):
    write({"Long.md": "." * 19_992 + "key-0123456789 end"})
    first = await use("read", note="Long")
    assert first.endswith("Go on with offset=20000.]")
    assert "key-" not in first
    assert (await use("read", note="Long", offset=20_000)).endswith("] end")


async def test_a_huge_note_is_named_and_not_opened(use, write):
    write({"Huge.md": "tea " * 600_000, "Small.md": "tea"})
    assert "larger than 2 MB" in await use("read", note="Huge")
    found, remark = (await use("search", query="tea")).splitlines()
    assert found == "Small.md: tea"
    assert "not searched, such as Huge.md" in remark


async def test_of_racing_writers_one_creates_and_all_append(agent, vault):
    replies = []

    async def send(verb, number):
        replies.append(await agent.chat(f"/obsidian_{verb} Log {number}", room=str(number)))

    for verb in ("create", "append"):
        async with anyio.create_task_group() as tasks:
            for number in range(8):
                tasks.start_soon(send, verb, number)
    assert sum("already exists" in reply.text for reply in replies) == 7
    assert sorted((vault / "Log.md").read_text().split()[1:]) == list("01234567")


@pytest.mark.parametrize(
    ("old", "added"),
    [
        (b"", b"\xc3\xa9\nb\n"),
        (b"\xef\xbb\xbf", b"\xc3\xa9\nb\n"),
        (b"x", b"\n\xc3\xa9\nb\n"),
        (b"\xef\xbb\xbfx\r\ny", b"\r\n\xc3\xa9\r\nb\r\n"),
        (b"x\ny\r\n", b"\xc3\xa9\nb\n"),
    ],
)
async def test_append_keeps_every_byte_and_the_line_endings(use, write, vault, old, added):
    write({"Note.md": old})
    assert await use("append", path="Note", text="é\r\nb") == "Appended to Note.md."
    assert (vault / "Note.md").read_bytes() == old + added


async def test_a_refused_write_changes_nothing(use, write, vault):
    notes = {f"{name}.md": "café".encode(name) for name in ("latin-1", "utf-16")}
    notes["utf-16-le.md"] = "tea".encode("utf-16-le")
    write(notes)
    for name in notes:
        assert "not UTF-8" in await use("append", path=name, text="x")
        assert "already exists" in await use("create", path=name, text="x")
    assert "no note" in await use("append", path="Missing", text="x")
    assert "NUL" in await use("create", path="New", text="\0")
    for name in ("What?", "C# notes", "NUL", "a /b"):
        assert "cannot hold" in await use("create", path=name, text="x")
    assert "cannot be used" in await use("create", path="utf-16.md/Below", text="x")
    assert {path.name: path.read_bytes() for path in vault.iterdir()} == notes
    assert await use("read", note="utf-16") == "utf-16.md\n\ncafé"


async def test_strangers_are_offered_nothing(agent, eliza_model):
    await agent.handle_message(Message(text="Hello"))
    assert not [tool for tool in eliza_model.requests[-1].tools if "obsidian" in tool.name]
    assert "Only an owner" in (await agent.handle_message(Message(text="/obsidian_list"))).text


@pytest.mark.parametrize("name", [None, "missing", "file"])
async def test_without_a_vault_the_report_names_the_setting(eliza_runtime, tmp_path, name):
    (tmp_path / "file").touch()
    env = {"OBSIDIAN_VAULT_PATH": str(tmp_path / name)} if name else {}
    async with eliza_runtime(plugin, env=env, strict=False) as runtime:
        report = runtime.reports["obsidian"]
    assert report.state in ("needs-config", "degraded")
    assert "OBSIDIAN_VAULT_PATH" in report.remedy
    assert not (tmp_path / "missing").exists()


async def test_a_vault_that_vanishes_is_not_made_again(eliza_runtime, vault):
    async with eliza_runtime(plugin, env={"OBSIDIAN_VAULT_PATH": str(vault)}) as runtime:
        vault.rmdir()
        assert "cannot be opened" in (await runtime.chat("/obsidian_create Note text")).text
    assert not vault.exists()
