"""A run's figures for TensorBoard."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import tensorflow as tf

from tfcount.io import paths, storage
from tfcount.types import Tensor


class Summaries:
    """Each `write` reaches the disk at once, so that a killed run keeps its curves and a full disk is named."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with self._reporting_failures():
            self._writer = tf.summary.create_file_writer(str(folder))

    def write(self, prefix: str, values: Mapping[str, Tensor], step: int) -> None:
        with self._reporting_failures(), self._writer.as_default():
            for name, value in values.items():
                tf.summary.scalar(f"{prefix}/{name}", value, step=step)
            self._writer.flush()

    def close(self) -> None:
        with contextlib.suppress(tf.errors.OpError):  # `write` has reported it.
            self._writer.close()

    @contextlib.contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        with storage.writing(self._folder), paths.os_errors(self._folder):
            yield
