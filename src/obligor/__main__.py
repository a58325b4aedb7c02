"""`python -m obligor` is the `obligor` command."""

from obligor.cli.app import main

if __name__ == "__main__":
    main()
