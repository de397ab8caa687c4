"""Loggers that belong to one runtime."""

import logging

_PARENT = "eliza"


class RuntimeLogger(logging.Logger):
    """A logger outside the global registry, so that each runtime has its own level.

    Its records still propagate to the `eliza` logger and on to the root.
    """

    def __init__(self, name: str = _PARENT, parent: logging.Logger | None = None) -> None:
        super().__init__(name)
        self.parent = parent or logging.getLogger(_PARENT)

    def isEnabledFor(self, level: int) -> bool:
        # The inherited answer is cached, and only the registry's caches are ever cleared.
        return level >= self.getEffectiveLevel() and level > self.manager.disable

    def getChild(self, suffix: str) -> "RuntimeLogger":
        return RuntimeLogger(f"{self.name}.{suffix}", self)
