"""What the doctor has to say."""

import re
from typing import Literal

from attrs import frozen

Level = Literal["ok", "note", "warning", "fault", "skipped"]

SECTIONS = (
    "config",
    "discovery",
    "plugins",
    "database",
    "model",
    "embeddings",
    "skills",
    "connectors",
)


@frozen
class Finding:
    """One result. Every level but `ok` comes with a remedy."""

    section: str
    level: Level
    text: str
    remedy: str = ""


def from_notice(section: str, level: Level, notice: str, otherwise: str) -> Finding:
    """Part a notice after its first sentence. Without a second, `otherwise` is the remedy."""
    text, *rest = re.split(r"\. (?=[A-Z])", notice, maxsplit=1)
    return Finding(section, level, text.rstrip("."), rest[0] if rest else otherwise)
