"""One spelling for each plugin."""

from .catalog import CHANNELS, FEATURES, PROVIDER_ALIASES

_SEPARATORS = str.maketrans("-_.", "   ")


def plugin_id(name: str) -> str:
    """Return the id that `name` means, wherever it was written.

    `Google_Chat`, `googlechat`, `eliza-plugin-google-chat` and `@elizaos/plugin-google-chat`
    all give `google-chat`.
    """
    words = name.strip().lower()
    if words.startswith("@"):
        words = words.partition("/")[2] or words
    bare = "-".join(words.translate(_SEPARATORS).split())
    bare = bare.removeprefix("eliza-plugin-").removeprefix("plugin-")
    return CHANNELS.get(bare) or FEATURES.get(bare) or PROVIDER_ALIASES.get(bare) or bare
