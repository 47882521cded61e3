"""`python -m offspan`, which is how `reproduce` starts its runs."""

from offspan.cli.main import main

if __name__ == "__main__":
    main()
