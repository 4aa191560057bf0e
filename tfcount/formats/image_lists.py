"""Reads a file that names one image on each line."""

from pathlib import Path

from tfcount.formats.image_names import with_slashes
from tfcount.io import archives, decoding


def read(path: Path) -> set[str]:
    text = decoding.decode(archives.Member(path).read_bytes(), path)
    return {with_slashes(line.strip()) for line in text.splitlines() if line.strip()}
