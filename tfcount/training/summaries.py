"""A run's figures for TensorBoard."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfcount.errors import TfcountError
from tfcount.io import paths, storage
from tfcount.types import Tensor

_UPLOAD_SECONDS = 120


class Summaries:
    """Locally, each `write` reaches the disk at once, so that a killed run keeps its curves and a full disk is named.

    A bucket cannot append, and would be sent the whole file each time. There, figures wait for `flush` or for two
    minutes, and each upload is a new file.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._flushed_at = folder, time.monotonic()
        self._waiting: list[tuple[str, Tensor, int]] = []
        self._writer: Any = None

    def write(self, prefix: str, values: Mapping[str, Tensor], step: int) -> None:
        self._waiting += [(f"{prefix}/{name}", value, step) for name, value in values.items()]
        if not paths.is_url(self._folder) or time.monotonic() - self._flushed_at > _UPLOAD_SECONDS:
            self.flush()

    def flush(self) -> None:
        waiting, self._waiting, self._flushed_at = self._waiting, [], time.monotonic()
        if not waiting:
            return
        with self._reporting_failures():
            self._writer = self._writer or tf.summary.create_file_writer(str(self._folder), max_queue=2**20)
            with self._writer.as_default():
                for name, value, step in waiting:
                    tf.summary.scalar(name, value, step=step)
            self._writer.flush()
            if paths.is_url(self._folder):
                self._writer.close()
                self._writer = None

    def close(self) -> None:
        with contextlib.suppress(tf.errors.OpError, TfcountError):  # It must not hide the error that ends a run.
            self.flush()
            if self._writer:
                self._writer.close()

    @contextlib.contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        with storage.writing(self._folder), paths.os_errors(self._folder):
            yield
