"""Decodes a file once for a run of questions about it. For a large photograph that takes longer than an answer."""

import contextlib
import os

from tfcount.images.decode import ImageLike
from tfcount.images.photograph import Photograph

_MAX_BYTES = 64 * 2**20


class LastFile:
    """`Photograph.read`, which keeps the last file. Files are told apart by content, as one may be rewritten."""

    def __init__(self) -> None:
        self._last: tuple[bytes, Photograph] | None = None

    def read(self, image: ImageLike) -> Photograph:
        content, last = _content(image), self._last
        if content is None:
            return Photograph.read(image)
        if last is None or last[0] != content:
            name = os.fspath(image) if isinstance(image, str | os.PathLike) else "image"
            last = self._last = content, Photograph.read(content, name)
        return last[1]


def _content(image: object) -> bytes | None:
    """None for what is not a plain file of a usual size. `Photograph.read` then reads it, or says what is wrong."""
    if isinstance(image, bytes):
        return image
    if isinstance(image, str | os.PathLike) and os.path.isfile(image):
        with contextlib.suppress(OSError), open(image, "rb") as file:
            return file.read() if os.fstat(file.fileno()).st_size <= _MAX_BYTES else None
    return None
