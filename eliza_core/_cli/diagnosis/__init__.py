"""Finding out what would happen if the agent were started, for `doctor` and `plugins why`."""
