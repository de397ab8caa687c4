"""`python -m eliza_core` is the `eliza` command."""

from ._cli.main import main

if __name__ == "__main__":
    main()
