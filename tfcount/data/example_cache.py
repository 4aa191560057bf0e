"""Fixed-size examples in a file, read by index, so that memory does not grow with the data set."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfcount import storage
from tfcount._types import Tensor


class ExampleCache:
    """The examples at `path`, each one a record of `dtype`. `examples` is run only if the file is not there."""

    def __init__(self, path: Path, dtype: np.dtype, examples: Iterable[Mapping[str, np.ndarray]]) -> None:
        self._path, self._dtype = path, dtype
        self._names = dtype.names or ()
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with storage.atomic_file(path) as temporary, open(temporary, "wb") as file:
                for example in examples:
                    file.write(np.array(tuple(example[name] for name in self._names), dtype).tobytes())
        self._size = path.stat().st_size // dtype.itemsize

    def __len__(self) -> int:
        return self._size

    def column(self, name: str) -> np.ndarray:
        """One small field of every example."""
        chunks = np.array_split(np.arange(len(self)), len(self) // 256 + 1)
        return np.concatenate([self._read(indices)[name].copy() for indices in chunks])

    def batches(self, numbers: range, indices_of: Callable[[int], np.ndarray], batch_size: int) -> tf.data.Dataset:
        """For each of `numbers`, the `batch_size` examples that `indices_of` names."""
        fields = [self._dtype[name] for name in self._names]

        def read(number: np.ndarray) -> list[np.ndarray]:
            rows = self._read(indices_of(int(number)))
            return [np.ascontiguousarray(rows[name]) for name in self._names]

        def batch(number: Tensor) -> dict[str, Tensor]:
            values = tf.numpy_function(read, [number], [field.base for field in fields], stateful=False)
            shaped = (tf.ensure_shape(v, (batch_size, *field.shape)) for v, field in zip(values, fields, strict=True))
            return dict(zip(self._names, shaped, strict=True))

        return (
            tf.data.Dataset.range(numbers.start, numbers.stop)
            .map(tf.autograph.experimental.do_not_convert(batch))
            .prefetch(2)
        )

    def _read(self, indices: np.ndarray) -> np.ndarray:
        rows = np.empty((len(indices), self._dtype.itemsize), np.uint8)
        with open(self._path, "rb", buffering=0) as file:
            for row, index in zip(rows, indices, strict=True):
                file.seek(int(index) * self._dtype.itemsize)
                file.readinto(row.data)
        return rows.view(self._dtype)[:, 0]
