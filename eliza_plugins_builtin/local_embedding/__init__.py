"""A sentence model that runs on this machine, if the `embeddings` extra is installed."""

from importlib.util import find_spec

from eliza_core import ModelType, Plugin

__all__ = ["plugin"]

if all(map(find_spec, ("onnxruntime", "tokenizers", "numpy", "filelock"))):
    from ._embedder import Embedder, embed
    from ._source import SETTINGS

    plugin = Plugin(
        name="local-embedding",
        description="Embeds text on this machine, so that memories can be found by meaning.",
        models={ModelType.TEXT_EMBEDDING: embed},
        services=[Embedder],
        settings=SETTINGS,
        priority=10,
    )
else:
    plugin = Plugin(
        name="local-embedding",
        description="Offers no model. To find memories by meaning, install the `embeddings` "
        'extra: `pip install ".[embeddings]"` in a clone of eliza-core.',
    )
