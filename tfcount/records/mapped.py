"""Reads stored arrays in any order inside a graph, from files that are mapped into memory.

`TFRecordDataset` reads a file from end to end, so it can shuffle only within a buffer, and copies each record four
times on its way into a batch. The mapped pages are the system's file cache, which it takes back as it needs to.
"""

import math
import os
from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow as tf

from tfcount.records.record_folder import Location
from tfcount.types import PathLike, Tensor


class Shards:
    """The shards that hold some records."""

    def __init__(self, locations: Iterable[Location]) -> None:
        files = dict.fromkeys((own.file, own.version) for own in locations)
        self.numbers = {file: number for number, (file, _) in enumerate(files)}
        with tf.init_scope(), tf.device("CPU"):
            # A list holds its tensors by reference, and unlike a tuple it can be indexed by a tensor.
            self.contents = tf.raw_ops.EmptyTensorList(element_shape=[-1], max_num_elements=-1, element_dtype=tf.uint8)
            for file, version in files:
                content = _mapped(Location(file, 0, 0, version).local_file())
                self.contents = tf.raw_ops.TensorListPushBack(input_handle=self.contents, tensor=content)


class Field:
    """One array of each record, at `locations`. It is cut to `shape`, or padded with 0, along its first axis."""

    def __init__(self, shards: Shards, locations: Sequence[Location], dtype: str, shape: Sequence[int]) -> None:
        self._shards, self._dtype, self._shape = shards, np.dtype(dtype), tuple(shape)
        self._size = math.prod(shape) * self._dtype.itemsize
        places = np.array([(shards.numbers[own.file], own.offset, min(own.size, self._size)) for own in locations])
        self._is_ragged = bool((places[:, 2] < self._size).any())
        with tf.init_scope(), tf.device("CPU"):
            self._places = tf.constant(places, tf.int64)

    def read(self, rows: Tensor, skipped: Tensor | None = None) -> Tensor:
        """Returns `(rows, *shape)`. Where a record has several such arrays, `skipped` says how many come first."""
        places = tf.gather(self._places, rows)
        if skipped is not None:
            places += tf.cast(skipped, tf.int64)[:, None] * (0, self._size, 0)

        def read_one(place: Tensor) -> Tensor:
            shard = tf.cast(place[0], tf.int32)
            content = tf.raw_ops.TensorListGetItem(
                input_handle=self._shards.contents, index=shard, element_shape=[-1], element_dtype=tf.uint8
            )
            own = tf.slice(content, place[1:2], place[2:])
            return tf.pad(own, [(0, self._size - place[2])]) if self._is_ragged else own

        raw = tf.map_fn(read_one, places, fn_output_signature=tf.TensorSpec((None,), tf.uint8), infer_shape=False)
        return tf.ensure_shape(_typed(raw, self._dtype, self._shape), (rows.shape[0], *self._shape))

    def mask(self, rows: Tensor) -> Tensor:
        """Returns `(rows, shape[0])`, which is false for padding."""
        return tf.sequence_mask(tf.gather(self._places, rows)[:, 2] * self._shape[0] // self._size, self._shape[0])


class Table:
    """A structured array that NumPy has mapped, with all of its file."""

    def __init__(self, table: np.ndarray) -> None:
        self._dtype = table.dtype
        with tf.init_scope(), tf.device("CPU"):
            self._rows = tf.reshape(_mapped(table.base.filename), (len(table), -1))  # type: ignore[union-attr]

    def read(self, rows: Tensor, names: Iterable[str] = ()) -> dict[str, Tensor]:
        """Returns those columns of `rows (B,)`, or else all."""
        raw, columns = tf.gather(self._rows, rows), {}
        for name in names or self._dtype.names or ():
            kind, start = self._dtype[name], self._dtype.fields[name][1]  # type: ignore[index]
            columns[name] = _typed(raw[:, start : start + kind.itemsize], kind.base, kind.shape)
        return columns

    def read_within(self, rows: Tensor, indices: Tensor) -> Tensor:
        """Is `column[rows[:, None], indices]` for a table of one column, and reads no more than that."""
        number, *shape = (kind := self._dtype[0]).shape
        entries = tf.reshape(self._rows, (-1, kind.itemsize // number))
        at = tf.cast(rows, tf.int64)[:, None] * number + tf.cast(indices, tf.int64)
        return tf.reshape(_typed(tf.gather(entries, tf.reshape(at, (-1,))), kind.base, shape), (*at.shape, *shape))


def _mapped(file: PathLike) -> Tensor:
    return tf.raw_ops.ImmutableConst(dtype=tf.uint8, shape=[os.path.getsize(file)], memory_region_name=os.fspath(file))


def _typed(raw: Tensor, dtype: np.dtype, shape: Sequence[int]) -> Tensor:
    """Takes rows of little-endian bytes."""
    rows = -1 if raw.shape.rank is None or raw.shape[0] is None else raw.shape[0]
    if dtype.itemsize == 1:
        return tf.cast(tf.reshape(raw, (rows, *shape)), dtype)
    return tf.bitcast(tf.reshape(raw, (rows, *shape, dtype.itemsize)), dtype)
