"""Safe mode has to answer, whichever models the config names."""

from .._config.cascade import Cascade
from .._contracts import catalog
from .._loading.selection import model_wishes

_STAND_IN = "classic"


def stand_ins(cascade: Cascade) -> tuple[dict[str, str], str]:
    """Return the settings that route around the models left out, and a line that says so."""
    notice = "Safe mode loads the core plugins only"
    absent = {wish.id for wish in model_wishes(cascade)} - set(catalog.CORE_PLUGINS)
    if not absent:
        return {}, f"{notice}."
    return (
        dict.fromkeys(("MODEL_PROVIDER", "MODEL_FALLBACKS"), _STAND_IN),
        f"{notice}, so {_STAND_IN} answers instead of {' and '.join(sorted(absent))}.",
    )
