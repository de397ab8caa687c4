"""Which embedder may see the agent's memories, and asking it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from eliza_core import EmbeddingRequest, ModelError, ModelType, Runtime, Setting, plugin_id

LOCAL = "local-embedding"
EMBEDDER = Setting(
    "ELIZA_RECALL_EMBEDDER",
    description="The plugin that may embed the history and the knowledge, or `none`.",
)

_MAX_CHARACTERS = 2000


class Space(NamedTuple):
    """What vectors must have in common to be compared."""

    model: str
    width: int

    def __str__(self) -> str:
        return f"{self.model} ({self.width} wide)"


class Choice(NamedTuple):
    """The `plugin` that may embed, or else the `reason` that none may, and a `remedy`.

    It `is_warning` if the operator seems to want an embedder, or has one that goes unused.
    """

    plugin: str | None = None
    reason: str = ""
    remedy: str = ""
    is_warning: bool = False


def choose_embedder(runtime: Runtime) -> Choice:
    """Allow the plugin that is named, or else one that shows the history to nobody new."""
    key, named = EMBEDDER.key, plugin_id(runtime.get_setting(EMBEDDER) or "")
    plugins = runtime.plugins
    for id_ in (named,) if named else (LOCAL, runtime.model_provider(ModelType.TEXT_LARGE)):
        if id_ and id_ in plugins and ModelType.TEXT_EMBEDDING in plugins[id_].models:
            return Choice(plugin=id_)
    rename = f"To recall by meaning, unset {key} or name a plugin that offers embeddings."
    if named == "none":
        return Choice(reason=f"{key} is none", remedy=rename)
    if named:
        reason = f"{key} names {named}, but no active plugin of that id offers embeddings"
        return Choice(reason=reason, remedy=rename, is_warning=True)
    install = 'run `pip install ".[embeddings]"` in a clone of eliza-core'
    if other := runtime.model_provider(ModelType.TEXT_EMBEDDING):
        return Choice(
            reason=f"plugin {other} could embed the history, but does not get the conversation",
            remedy=f"Set {key} to {other} to allow it, or to none, or {install}.",
            is_warning=True,
        )
    return Choice(reason="no plugin offers embeddings", remedy=f"To recall by meaning, {install}.")


def permitted_embedder(runtime: Runtime) -> str | None:
    """Return the plugin that may embed, and keep the warning about that up to date."""
    choice = choose_embedder(runtime)
    warning = f"recall is by words alone: {choice.reason}. {choice.remedy}"
    runtime.set_warning("embedder", warning if choice.is_warning else None)
    return choice.plugin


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
