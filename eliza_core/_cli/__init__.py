"""The `eliza` command, one module per subcommand."""
