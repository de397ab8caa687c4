import json
import re

import pytest


def rows(result, id):
    return [row for row in json.loads(result.stdout) if row["id"] == id]


def test_the_table_says_why_each_plugin_is_on_or_off(eliza):
    table = eliza("plugins", "list").stdout
    assert re.match(r"ID +STATE +FROM +WHY\n", table)
    assert re.search(r"sql +on +eliza-core \S+ +it is a core plugin\n", table)
    assert re.search(r"probe +off +eliza-plugin-probe 1.0 +nothing selects it.*--plugin", table)


def test_json_covers_installed_and_missing_plugins(eliza):
    result = eliza("plugins", "list", "--json", "--plugin", "probe", "--plugin", "absent")
    keys = ("distribution", "version", "selected", "reason")
    assert [
        [row[key] for key in keys] for id in ("probe", "absent") for row in rows(result, id)
    ] == [
        ["eliza-plugin-probe", "1.0", True, "--plugin names it"],
        [None, None, True, "--plugin names it, but it is not installed"],
    ]


def test_listing_writes_nothing(eliza, scratch_home):
    eliza("plugins", "list")
    assert list(scratch_home.iterdir()) == []


@pytest.mark.parametrize("trouble", ["raise ValueError", "import time; time.sleep(3600)"])
def test_help_and_listing_import_no_plugin_and_a_run_only_enabled_ones(eliza, site, trouble):
    site.install("eliza-plugin-bad", source=f"print('imported'); {trouble}")
    on = site.write("on.json", "{plugins: {allow: ['bad']}}")
    off = site.write("off.json", "{plugins: {allow: ['bad'], deny: ['Eliza_Plugin.BAD']}}")
    for config, arguments in [
        (on, ["--help"]),
        (on, ["--version"]),
        (on, ["chat", "--help"]),
        (on, ["plugins", "list"]),
        (off, ["chat", "-m", "hi"]),
    ]:
        result = eliza(*arguments, env={"ELIZA_CONFIG_PATH": str(config)})
        assert result.stdout
        assert "imported" not in result.stdout + result.stderr


@pytest.mark.parametrize("value", ["", "your-api-key-here", "changeme"])
def test_a_placeholder_key_switches_nothing_on_and_is_named(eliza, site, value):
    triggers = {"ACME_API_KEY": "eliza_plugin_acme"}
    groups = {"eliza.plugins": {"acme": "eliza_plugin_acme"}, "eliza.triggers": triggers}
    site.install("eliza-plugin-acme", entry_points=groups)
    [row] = rows(eliza("plugins", "list", "--json", env={"ACME_API_KEY": value}), "acme")
    assert row["selected"] is False
    assert "ACME_API_KEY is " in row["reason"]


def test_a_conflict_names_both_and_the_config_settles_it(eliza, site):
    site.install("rival", entry_points={"eliza.plugins": {"Probe": "rival"}})
    for row in rows(eliza("plugins", "list", "--json", "--plugin", "probe"), "probe"):
        assert row["state"] == "failed"
        assert "rival" in row["reason"]
        assert "eliza-plugin-probe" in row["reason"]
    config = site.write("c.json", "{plugins: {entries: {probe: {distribution: 'rival'}}}}")
    table = eliza("plugins", "list", "--plugin", "probe", "--config", config).stdout
    assert re.search(r"probe +on +rival.*\nprobe +shadowed +eliza-plugin-probe", table)


def test_a_copy_of_a_built_in_plugin_is_shadowed(eliza, site):
    site.install("eliza-plugin-sql")
    table = eliza("plugins", "list").stdout
    assert re.search(r"sql +on +eliza-core.*\nsql +shadowed +eliza-plugin-sql", table)


def test_an_install_seen_twice_is_one_plugin_with_both_paths(eliza, site):
    stale = site.install("eliza-plugin-probe", version="0.9", egg_info=True)
    result = eliza("plugins", "list", "--json")
    [row] = rows(result, "probe")
    assert row["version"] == "1.0"
    assert str(stale) in row["reason"]
    assert "disagrees" in result.stderr


def test_a_damaged_plugin_is_a_warning_with_its_path(eliza, site):
    path = site.install("eliza-plugin-torn", metadata=False)
    result = eliza("plugins", "list", "--json")
    assert f"warning: {path}: METADATA is missing" in result.stderr
    assert rows(result, "probe")
