"""The work of `eliza plugins check`. Only `probe` runs a plugin's code, in a child process."""
