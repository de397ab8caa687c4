import pytest


@pytest.fixture
def file(scratch_home):
    (scratch_home / ".eliza").mkdir()
    return scratch_home / ".eliza" / "eliza.json"


def test_enabling_leads_to_a_reply_from_the_plugin(eliza):
    assert "probe is on" in eliza("plugins", "enable", "eliza-plugin-probe").stdout
    assert eliza("chat", "-m", "hi").stdout == "hi\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "{plugins: {allow: ['probe'], deny: ['Probe', 'x', 'eliza_plugin_probe']}}",
            "{plugins: {allow: ['probe'], deny: ['x']}}",
        ),
        (
            "{plugins: {deny: ['probe']}}",
            "{plugins: {deny: [], entries: { probe: { enabled: true } }}}",
        ),
        (
            "{plugins: {entries: {PROBE: {enabled: false}}}}",
            "{plugins: {entries: {PROBE: {enabled: true}}}}",
        ),
        (
            "{channels: {probe: false}, features: {probe: {enabled: false}}}",
            "{channels: {probe: true}, features: {probe: {enabled: true}}}",
        ),
        ("{plugins: {allow: ['probe']}}", "{plugins: {allow: ['probe']}}"),
    ],
)
def test_enabling_makes_the_least_change(eliza, file, before, after):
    file.write_text(before)
    assert "probe is on" in eliza("plugins", "enable", "probe").stdout
    assert file.read_text() == after


def test_a_plugin_that_crashes_on_import_can_be_switched(eliza, file, site):
    site.install("eliza-plugin-bad", source="print('imported'); raise ValueError")
    for verb, state in [("enable", "on"), ("disable", "off"), ("disable", "off")]:
        result = eliza("plugins", verb, "bad")
        assert f"bad is {state}" in result.stdout
        assert "imported" not in result.stdout + result.stderr
    assert "bad" not in eliza("chat", "-m", "hi").stderr


def test_what_is_still_needed_is_said(eliza, file, site):
    providers = {"groq": "stand_in", "elizacloud": "stand_in"}
    site.install(
        "eliza-plugin-openai", module="stand_in", entry_points={"eliza.plugins": providers}
    )
    assert "not installed" in eliza("plugins", "enable", "acme").stderr
    cloud = {"ELIZAOS_CLOUD_API_KEY": "a-cloud-key"}
    assert "the cloud displaces it" in eliza("plugins", "enable", "groq", env=cloud).stderr
    off = {"ELIZAOS_CLOUD_ENABLED": "no"}
    assert "ENABLED is false" in eliza("plugins", "enable", "elizacloud", env=off).stderr
    assert "forgets everything" in eliza("plugins", "disable", "sql").stderr


@pytest.mark.parametrize("verb", ["enable", "disable"])
def test_a_typo_or_a_path_is_refused(eliza, file, verb):
    assert "Did you mean probe?" in eliza("plugins", verb, "porbe", status=1).stderr
    assert "not a plugin's id" in eliza("plugins", verb, "./probe.py", status=1).stderr
    assert not file.exists()


def test_a_denial_in_an_included_file_is_pointed_out(eliza, file):
    file.with_name("base.json").write_text("{plugins: {deny: ['probe']}}")
    file.write_text("{$include: 'base.json'}")
    assert "base.json" in eliza("plugins", "enable", "probe", status=1).stderr
    assert file.read_text() == "{$include: 'base.json'}"
