"""Reads photographs' sizes from their headers, without decoding any pixels."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import ExifTags, Image

from tfcount.images import tiff
from tfcount.io import paths

_REMOTE_READERS = 16
_QUARTER_TURNS = (5, 6, 7, 8)


def upright_sizes(files: Sequence[Path]) -> list[tuple[int, int] | None]:
    """Returns each one's width and height as it is shown, or None if it cannot be read."""
    with ThreadPoolExecutor(_REMOTE_READERS) as pool:
        each = pool.map if files and paths.is_url(files[0]) else map  # Reading from a URL is mostly waiting.
        return list(each(_upright_size, files))


def is_turned(image: Image.Image) -> bool:
    """Says whether its EXIF swaps its sides. A PNG's own `getexif` would decode it."""
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation) in _QUARTER_TURNS


def _upright_size(path: Path) -> tuple[int, int] | None:
    try:
        with path.open("rb") as file:
            is_tiff = file.read(4) in tiff.SIGNATURES
            file.seek(0)
            if is_tiff:
                return tiff.upright_size(file)
            with Image.open(file) as image:
                return (image.height, image.width) if is_turned(image) else image.size
    except paths.FileSystemError:
        raise
    except Exception:  # Decoding the photograph reports the cause.
        return None
