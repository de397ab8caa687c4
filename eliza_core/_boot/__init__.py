"""The bootstrap: config, then loading, then the runtime."""
