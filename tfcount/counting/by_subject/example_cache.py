"""Fixed-size examples in a file, read by index, so that memory does not grow with the data set."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfcount.io import storage
from tfcount.training import batching


class ExampleCache:
    """The examples at `path`, each one a record of `dtype`. `examples` is run only if the file is not there."""

    def __init__(self, path: Path, dtype: np.dtype, examples: Iterable[Mapping[str, np.ndarray]]) -> None:
        self._path, self._dtype = path, dtype
        self._names = dtype.names or ()
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with storage.atomic_file(path, is_shared=True) as temporary, open(temporary, "wb") as file:
                for example in examples:
                    file.write(np.array(tuple(example[name] for name in self._names), dtype).tobytes())
        self._size = path.stat().st_size // dtype.itemsize

    def __len__(self) -> int:
        return self._size

    def column(self, name: str) -> np.ndarray:
        """One small field of every example."""
        field, offset = dict(self._dtype.fields or ())[name][:2]
        return self._read(np.arange(len(self)), field, offset)

    def batches(self, numbers: range, indices_of: Callable[[int], np.ndarray]) -> tf.data.Dataset:
        """For each of `numbers`, the examples that `indices_of` names."""

        def read(number: int) -> dict[str, np.ndarray]:
            rows = self._read(indices_of(number), self._dtype)
            return {name: rows[name] for name in self._names}

        return batching.dataset(numbers, read)

    def _read(self, indices: np.ndarray, dtype: np.dtype, offset: int = 0) -> np.ndarray:
        """The value of `dtype` that starts `offset` bytes into each of these examples."""
        rows = np.empty((len(indices), dtype.itemsize), np.uint8)
        with open(self._path, "rb", buffering=0) as file:
            for row, index in zip(rows, indices, strict=True):
                file.seek(int(index) * self._dtype.itemsize + offset)
                file.readinto(row.data)
        return np.frombuffer(rows.data, dtype)
