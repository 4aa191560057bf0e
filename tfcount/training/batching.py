"""The `tf.data` pipeline of every task: a step's number is mapped to its batch, in TensorFlow's own ops.

Shuffling and augmentation draw from the seed and that number alone. So batches are made in parallel, a resumed run
needs no iterator's state, and each replica reads only its own rows.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.types import Tensor

_AHEAD = 2


@dataclasses.dataclass(frozen=True)
class BatchPart:
    """Part `index` of the `count` that each batch is divided into. Their sizes differ by at most one row."""

    index: int = 0
    count: int = 1

    def rows(self, batch_size: int) -> range:
        return range(batch_size * self.index // self.count, batch_size * (self.index + 1) // self.count)

    def of(self, values: Tensor) -> Tensor:
        """This part of a whole batch's values."""
        rows = self.rows(values.shape[0])
        return values[rows.start : rows.stop]


WHOLE = BatchPart()


def shuffled(seed: int, step: Tensor, batch_size: int, total: int) -> Tensor:
    """Returns a step's examples, from an endless sequence of all `total` that has a new order in each epoch."""
    positions = step * batch_size + tf.range(batch_size, dtype=tf.int64)
    seeds = tf.stack([seed + 0 * positions, positions // total, 2 + 0 * positions], axis=1)
    order = tf.raw_ops.RandomIndexShuffle(
        index=positions % total, seed=seeds, max_index=tf.constant(total - 1, tf.int64), rounds=8
    )
    return tf.ensure_shape(order, (batch_size,))


def uniforms(seed: int, step: Tensor, *shape: int) -> Tensor:
    """Returns a step's random numbers. They are float64, so that they can choose among many millions of examples."""
    return tf.random.stateless_uniform(shape, tf.stack([tf.constant(seed, tf.int64), step]), dtype=tf.float64)


def first_at_random(draws: Tensor, is_real: Tensor, number: int) -> Tensor:
    """Returns the indices of `number` real entries of each row, in the order of their `draws`, padded with -1."""
    order = tf.argsort(tf.where(is_real, draws, 2), stable=True)
    order = tf.where(tf.gather(is_real, order, batch_dims=order.shape.rank - 1), order, -1)[..., :number]
    return tf.pad(order, [(0, 0)] * (order.shape.rank - 1) + [(0, number - order.shape[-1])], constant_values=-1)


def in_memory(values: Any, dtype: Any = None) -> Tensor:
    """Returns a table to gather from. A function captures it by reference, where it would copy an array."""
    with tf.init_scope(), tf.device("CPU"):
        return tf.constant(np.asarray(values, dtype))


def in_batches(indices: np.ndarray, size: int) -> np.ndarray:
    """Returns one row of `size` indices for each batch. The last is filled up with repeats."""
    return np.resize(indices, (-(-len(indices) // size), size))


def dataset(steps: range, make_batch: Callable[[Tensor], Mapping[str, Tensor]]) -> tf.data.Dataset:
    return made_ahead(tf.data.Dataset.range(steps.start, steps.stop), make_batch)


def made_ahead(keys: tf.data.Dataset, make_batch: Callable[[Tensor], Any]) -> tf.data.Dataset:
    """Makes several batches at a time, and gives them in the order of their `keys`."""
    make_batch = tf.autograph.experimental.do_not_convert(make_batch)
    return keys.map(make_batch, tf.data.AUTOTUNE, deterministic=True).prefetch(_AHEAD)
