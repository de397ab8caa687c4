"""The slot, second in the start order, for an embedding model that runs on this machine."""

from eliza_core import Plugin

__all__ = ["plugin"]

plugin = Plugin(
    name="local-embedding",
    description="Holds the place of a local embedding model. It has none, and embeds nothing.",
)
