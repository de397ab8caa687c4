"""The plugin's settings."""

from pathlib import Path

from eliza_core import Setting

CLI_PATH = Setting(
    "REPOPROMPT_CLI_PATH", default="rp-cli", description="The program: a path, or a name on PATH."
)
WORKSPACE_ROOT = Setting(
    "REPOPROMPT_WORKSPACE_ROOT",
    type=Path,
    description="The folder that paths are confined to. Without it, the current folder.",
)
ALLOWED_COMMANDS = Setting(
    "REPOPROMPT_ALLOWED_COMMANDS",
    default=("context_builder", "read_file", "file_search", "tree"),
    description="The RepoPrompt tools that may be run.",
)
DEFAULT_WINDOW = Setting(
    "REPOPROMPT_DEFAULT_WINDOW", type=int, description="The id of the window to work in."
)
DEFAULT_TAB = Setting("REPOPROMPT_DEFAULT_TAB", description="The name or id of the tab to work in.")
TIMEOUT_MS = Setting(
    "REPOPROMPT_TIMEOUT_MS", default=45_000, description="When a run is killed, in milliseconds."
)
MAX_OUTPUT_CHARS = Setting(
    "REPOPROMPT_MAX_OUTPUT_CHARS", default=20_000, description="How much output is kept."
)
MAX_STDIN_BYTES = Setting(
    "REPOPROMPT_MAX_STDIN_BYTES", default=65_536, description="How large the arguments may be."
)

LIMITS = [TIMEOUT_MS, MAX_OUTPUT_CHARS, MAX_STDIN_BYTES]
ALL = [CLI_PATH, WORKSPACE_ROOT, ALLOWED_COMMANDS, DEFAULT_WINDOW, DEFAULT_TAB, *LIMITS]
