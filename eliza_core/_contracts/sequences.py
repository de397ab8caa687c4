"""The converter that freezes list fields."""

from typing import Any


def as_tuple(value: Any) -> Any:
    """Freeze a list. Anything else stays as it is, for validation to name."""
    return tuple(value) if isinstance(value, list) else value
