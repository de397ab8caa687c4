"""Loading: discover, select, import, detect, validate."""
