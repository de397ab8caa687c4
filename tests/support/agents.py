"""Small parts for building an agent in a test."""

import anyio

from eliza_core import ModelType, Plugin, TextResponse, ToolCall, create_runtime


class Script:
    """A model that gives `answers` in turn, repeats the last, and raises those that are errors."""

    def __init__(self, *answers, name="script", priority=0):
        self.requests = []
        self._answers = list(answers) or ["ok"]
        models = {ModelType.TEXT_LARGE: self._answer, ModelType.TEXT_SMALL: self._answer}
        self.plugin = Plugin(name=name, models=models, priority=priority)

    async def _answer(self, runtime, request):
        self.requests.append(request)
        answer = self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]
        if isinstance(answer, Exception):
            raise answer
        return answer(request) if callable(answer) else answer

    @property
    def texts(self):
        """The messages of the last request."""
        return [message.text for message in self.requests[-1].messages]


def calls(name, **arguments):
    return TextResponse(tool_calls=[ToolCall(name=name, arguments=arguments)])


def agent(*plugins, **options):
    """A runtime with the core plugins, in memory, with an empty environment by default.

    The bundled skills are off, so that a request holds only the test's own tools.
    """
    options.setdefault("env", {})
    options["settings"] = {"SKILLS_ALLOWLIST": "none", **(options.get("settings") or {})}
    return create_runtime(plugins=[getattr(p, "plugin", p) for p in plugins], **options)


async def until(condition):
    with anyio.fail_after(30):
        while not condition():  # noqa: ASYNC110 - any condition, so there is no event to wait on
            await anyio.sleep(0.005)
