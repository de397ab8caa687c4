"""A model that says what the test tells it to."""

from typing import Any

from .._contracts.models import ModelType, TextRequest, TextResponse, ToolCall
from .._contracts.plugin import Plugin
from .._contracts.runtime import Runtime


def tool_call(name: str, /, **arguments: Any) -> TextResponse:
    """Return the answer of a model that wants to run the action `name`."""
    return TextResponse(tool_calls=[ToolCall(name=name, arguments=arguments)])


class ScriptedModel:
    """Gives `answers` in turn and then repeats the last; with none, it says "ok".

    An answer is whatever a model handler may return, an exception to raise, or a function of
    the request that gives one of these. `requests` holds all that the model was asked.
    """

    def __init__(self, *answers: object, name: str = "script", priority: int = 0) -> None:
        self.requests: list[TextRequest] = []
        self._answers = list(answers) or ["ok"]
        self.plugin = Plugin(
            name=name,
            description="A scripted model for tests.",
            models=dict.fromkeys([ModelType.TEXT_LARGE, ModelType.TEXT_SMALL], self._answer),
            priority=priority,
        )

    def will(self, answer: object, *more: object) -> None:
        """Replace the answers that are left."""
        self._answers = [answer, *more]

    @property
    def texts(self) -> list[str]:
        """The texts of the last request's messages, results of actions included."""
        return [message.text for message in self.requests[-1].messages]

    async def _answer(self, runtime: Runtime, request: TextRequest) -> object:
        self.requests.append(request)
        answer = self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]
        if isinstance(answer, Exception):
            raise answer
        return answer(request) if callable(answer) else answer
