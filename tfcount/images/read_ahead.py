"""Decodes the next photographs of a list while the caller works on one."""

import collections
import contextlib
import itertools
import math
import os
import threading
from collections.abc import Iterable
from pathlib import Path

from tfcount.images import headers
from tfcount.images.photograph import Photograph
from tfcount.io import paths
from tfcount.types import PathLike

_MOST_PIXELS = 25_000_000  # A larger one waits for its turn, so that the memory for one photograph is enough.


class _Reader(threading.Thread):
    """Is no pool's task, since a pool refuses work once a program's main thread has returned."""

    def __init__(self, file: PathLike) -> None:
        super().__init__()
        self.file = file
        self._photograph: Photograph | None = None
        self.start()

    def run(self) -> None:
        with contextlib.suppress(Exception):  # Whatever is wrong with a file is reported in its turn.
            if not paths.is_url(self.file) and os.path.isfile(self.file):  # A pipe could be read only once.
                (size,) = headers.upright_sizes([Path(self.file)])
                self._photograph = Photograph.read(self.file) if size and math.prod(size) <= _MOST_PIXELS else None

    def result(self) -> Photograph | None:
        self.join()
        return self._photograph


class ReadAhead:
    """`read` is `Photograph.read` for the `files`, in their order. The caller may repeat one, or leave some out.

    Attributes:
        depth: How many are decoded ahead.
    """

    def __init__(self, files: Iterable[PathLike], depth: int = 1) -> None:
        self.depth, self._files = depth, (file for file, _ in itertools.groupby(files))
        self._started = collections.deque[_Reader]()
        self._file: PathLike | None = None
        self._photograph: Photograph | None = None

    def read(self, file: PathLike) -> Photograph:
        if file != self._file:
            self._file, self._photograph = file, self._take(file)
            self._start()
        if self._photograph is None:
            self._photograph = Photograph.read(file)
        return self._photograph

    def upcoming(self) -> list[Photograph]:
        """Waits for those that are being decoded."""
        self._start()
        return [own for reader in self._started if (own := reader.result())]

    def _take(self, file: PathLike) -> Photograph | None:
        while self._started:
            if (reader := self._started.popleft()).file == file:
                return reader.result()
        next((own for own in self._files if own == file), None)
        return None

    def _start(self) -> None:
        for file in itertools.islice(self._files, max(self.depth - len(self._started), 0)):
            self._started.append(_Reader(file))
