"""The same program as the `offspan` command."""

from offspan.cli.main import main

if __name__ == "__main__":
    main()
