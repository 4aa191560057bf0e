"""Reads a file that names one image on each line."""

import io
from pathlib import Path

from tfcount.formats.image_names import with_slashes
from tfcount.io import archives, decoding


def read(path: Path) -> set[str]:
    text = "".join(decoding.chunks(io.BytesIO(archives.Member(path).read_bytes()), path))
    return {with_slashes(line.strip()) for line in text.splitlines() if line.strip()}
