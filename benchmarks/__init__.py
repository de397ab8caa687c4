"""Measurements of eliza-core beside its peers. `python -m benchmarks` runs them."""
