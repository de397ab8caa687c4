"""Sandbox mode: plugins hold tokens, and real secrets exist only on the wire."""
