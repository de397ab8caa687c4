"""Which embedder may see the agent's memories, and asking it."""

import math
import re
from collections.abc import Sequence

from attrs import frozen

from eliza_core import EmbeddingRequest, ModelError, ModelType, Runtime, Setting

LOCAL = "local-embedding"
EMBEDDER = Setting(
    "ELIZA_RECALL_EMBEDDER",
    description="The plugin that may embed the history and the knowledge, or `none`.",
)

_MAX_CHARACTERS = 2000


@frozen
class Space:
    """What vectors must have in common to be compared."""

    model: str
    width: int

    def __str__(self) -> str:
        return f"{self.model} ({self.width} wide)"


def permitted_embedder(runtime: Runtime) -> str | None:
    """Return the plugin that may embed: one that is named, or shows the history to nobody new."""
    named = re.sub(r"[-_.]+", "-", runtime.get_setting(EMBEDDER) or "").lower()
    trusted = (named,) if named else (LOCAL, runtime.model_provider(ModelType.TEXT_LARGE))
    plugins = runtime.plugins
    able = (
        id_
        for id_ in filter(None, trusted)
        if id_ in plugins and ModelType.TEXT_EMBEDDING in plugins[id_].models
    )
    chosen, why = next(able, None), None
    if not chosen and named and named != "none":
        why = f"{EMBEDDER.key} names {named}, but no active plugin of that id offers embeddings."
    elif not chosen and not named and (other := runtime.model_provider(ModelType.TEXT_EMBEDDING)):
        why = (
            f"plugin {other} could embed the history, but does not get the conversation. Set "
            f"{EMBEDDER.key} to {other} to allow it, or to none, or install the embeddings extra."
        )
    runtime.set_warning("embedder", why and f"recall is by words alone: {why}")
    return chosen


async def embed(runtime: Runtime, texts: Sequence[str]) -> tuple[Space, Sequence[Sequence[float]]]:
    """Return a vector for the start of each text. Any failure is a `ModelError`."""
    if (provider := permitted_embedder(runtime)) is None:
        raise ModelError("no embedder may be used")
    # Services refuse an empty text, which a message with only an attachment has.
    request = EmbeddingRequest(texts=[text.strip()[:_MAX_CHARACTERS] or "-" for text in texts])
    response = await runtime.use_model(ModelType.TEXT_EMBEDDING, request, provider=provider)
    if not all(map(_is_vector, response.vectors)):
        raise ModelError(f"plugin {response.provider} gave a vector that is not of finite numbers")
    return Space(response.model, len(response.vectors[0])), response.vectors


def _is_vector(values: Sequence[float]) -> bool:
    try:
        return len(values) > 0 and math.isfinite(math.fsum(values))
    except (TypeError, ValueError, OverflowError):
        return False
