"""The connector's settings."""

from typing import Any

from eliza_core import Setting
from eliza_core.connectors import access_settings, public_settings

API_ROOT = Setting(
    "FARCASTER_API_ROOT", default="https://api.neynar.com", description="Neynar's address."
)
API_KEY = Setting(
    "FARCASTER_NEYNAR_API_KEY",
    required=True,
    secret=True,
    hosts=[API_ROOT],
    aliases=["FARCASTER_API_KEY"],
    description="The API key of your app at Neynar.",
)
SIGNER = Setting(
    "FARCASTER_SIGNER_UUID",
    required=True,
    secret=True,
    hosts=[API_ROOT],
    in_body=True,
    description="A signer of that app, which the agent's account has approved.",
)
FID = Setting(
    "FARCASTER_FID", type=int, description="The agent's id. A signer of another account is refused."
)
POLL_INTERVAL = Setting(
    "FARCASTER_POLL_INTERVAL", default=120.0, description="Seconds between two polls."
)

ALL: list[Setting[Any]] = [
    API_KEY,
    SIGNER,
    FID,
    API_ROOT,
    POLL_INTERVAL,
    *access_settings("farcaster", guests=True, group_rules=True),
    *public_settings("farcaster"),
]
