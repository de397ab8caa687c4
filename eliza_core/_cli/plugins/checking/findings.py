"""What a check has to say."""

from collections.abc import Callable
from typing import Literal, Self

from attrs import evolve, frozen


@frozen
class Finding:
    """One result. `subject` is the plugin, or the distribution, that it is about."""

    level: Literal["ok", "warning", "fault"]
    topic: str
    text: str
    remedy: str = ""
    traceback: str = ""
    subject: str = ""

    def about(self, subject: str) -> Self:
        return evolve(self, subject=subject)

    def masked(self, mask: Callable[[str], str]) -> Self:
        return evolve(
            self, text=mask(self.text), remedy=mask(self.remedy), traceback=mask(self.traceback)
        )
