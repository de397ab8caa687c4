"""The plugins that ship with the core. They use public names only."""
