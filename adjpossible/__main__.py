"""`python -m adjpossible` is the `adjpossible` command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
