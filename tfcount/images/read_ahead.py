"""Decodes the next photographs of a list while the caller works on one."""

import collections
import itertools
import math
import os
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tfcount.errors import ImageError
from tfcount.images import headers
from tfcount.images.decode import read_image
from tfcount.io import paths
from tfcount.types import PathLike

_MOST_PIXELS = 25_000_000  # A larger one waits for its turn, so that the memory for one photograph is enough.


class ReadAhead:
    """`read` is `read_image` for the `files`, in their order. The caller may repeat one, or leave some out.

    Attributes:
        depth: How many are decoded ahead.
    """

    def __init__(self, files: Iterable[PathLike], depth: int = 1) -> None:
        self.depth, self._files = depth, (file for file, _ in itertools.groupby(files))
        self._started = collections.deque[tuple[PathLike, Future[np.ndarray | None]]]()
        self._file: PathLike | None = None
        self._pixels: np.ndarray | None = None
        self._pool = ThreadPoolExecutor(os.cpu_count())

    def read(self, file: PathLike) -> np.ndarray:
        if file != self._file:
            self._file, self._pixels = file, self._take(file)
            self._start()
        if self._pixels is None:
            self._pixels = read_image(file)
        return self._pixels

    def upcoming(self) -> list[np.ndarray]:
        """Waits for those that are being decoded."""
        self._start()
        return [pixels for _, future in self._started if (pixels := future.result()) is not None]

    def _take(self, file: PathLike) -> np.ndarray | None:
        while self._started:
            started, future = self._started.popleft()
            if started == file:
                return future.result()
        next((own for own in self._files if own == file), None)
        return None

    def _start(self) -> None:
        for file in itertools.islice(self._files, max(self.depth - len(self._started), 0)):
            self._started.append((file, self._pool.submit(_read_if_small, file)))


def _read_if_small(file: PathLike) -> np.ndarray | None:
    """Whatever is wrong with a file is reported in its turn. A pipe could be read only once."""
    (size,) = headers.upright_sizes([Path(file)]) if not paths.is_url(file) and os.path.isfile(file) else (None,)
    try:
        return read_image(file) if size and math.prod(size) <= _MOST_PIXELS else None
    except ImageError:
        return None
