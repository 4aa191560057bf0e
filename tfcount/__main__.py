"""`python -m tfcount` is the `tfcount` command."""

from tfcount.cli.main import as_process

if __name__ == "__main__":
    as_process()
