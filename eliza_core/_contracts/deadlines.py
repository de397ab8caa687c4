"""How long plugin code may take, in seconds."""

from .setting import Setting

PLUGIN_TIMEOUT = Setting(
    "ELIZA_PLUGIN_TIMEOUT", default=30.0, description="Import, init, service start and stop."
)
PROVIDER_TIMEOUT = Setting(
    "ELIZA_PROVIDER_TIMEOUT",
    default=5.0,
    description="Providers, `validate`, pre-evaluators and event handlers.",
)
ACTION_TIMEOUT = Setting(
    "ELIZA_ACTION_TIMEOUT", default=120.0, description="Actions, routes and post-evaluators."
)
MODEL_TIMEOUT = Setting(
    "ELIZA_MODEL_TIMEOUT", default=120.0, description="A model's answer, or its next piece."
)

DEADLINES = (PLUGIN_TIMEOUT, PROVIDER_TIMEOUT, ACTION_TIMEOUT, MODEL_TIMEOUT)
