"""The plugin's settings."""

from eliza_core import Setting

PORT = Setting("ELIZA_PORT", default=2138, description="The port. 0 takes any free one.")
BIND = Setting("ELIZA_API_BIND", default="127.0.0.1", description="The address to listen on.")
TOKEN = Setting("ELIZA_API_TOKEN", secret=True, description="The bearer token that clients send.")
