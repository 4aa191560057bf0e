"""Keeps a verb's outputs apart from its inputs."""

import os
from collections.abc import Sequence
from pathlib import Path

from tfcount.errors import TfcountError


def check(destinations: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuses, before any work, to write over an input or where nothing can be written."""
    sources = {os.path.realpath(path) for path in set(inputs) if "\0" not in str(path)} if destinations else set()
    for path in destinations:
        if os.path.realpath(path) in sources:
            raise TfcountError(f"{path}: this is one of the inputs. Write to another file.")
        nearest = next(parent for parent in path.absolute().parents if parent.exists())
        if path.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise TfcountError(f"{path}: cannot write a file here.")
