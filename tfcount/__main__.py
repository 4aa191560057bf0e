"""`python -m tfcount` is the `tfcount` command."""

from tfcount.cli.main import main

if __name__ == "__main__":
    main()
