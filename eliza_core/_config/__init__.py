"""Configuration: eliza.json, the settings cascade, characters and secrets."""
