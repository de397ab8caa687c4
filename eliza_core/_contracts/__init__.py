"""The types that plugins, the loader and the runtime agree on."""
