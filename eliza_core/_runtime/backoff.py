"""How long to wait before trying again."""

import random


def backoff(failures: int, *, first: float, longest: float) -> float:
    """Double the wait with each failure in a row, less some jitter so that callers spread out."""
    return min(first * 2.0 ** min(failures - 1, 30), longest) * random.uniform(0.75, 1.0)
