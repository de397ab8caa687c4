"""An offline stand-in for a model, in the manner of Weizenbaum's ELIZA (1966)."""

from eliza_core import ModelError, ModelType, Plugin, Runtime, TextRequest

__all__ = ["plugin"]


async def _answer(runtime: Runtime, request: TextRequest) -> str:
    if request.schema is not None:
        raise ModelError(
            "The classic plugin matches patterns, and cannot answer in JSON",
            remedy="Set up a language model, and name it in MODEL_PROVIDER.",
        )
    # An agent that has a real model should not pay for compiling the script.
    from ._dialogue import respond

    return respond(request.messages, agent=runtime.character.name)


plugin = Plugin(
    name="classic",
    description="Offline pattern matching, and no language model.",
    priority=Plugin.LAST_RESORT,
    models={ModelType.TEXT_LARGE: _answer, ModelType.TEXT_SMALL: _answer},
)
