"""A `tf.data` pipeline over a function from a batch's number to that batch."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfcount.types import Tensor


@dataclasses.dataclass(frozen=True)
class BatchPart:
    """Part `index` of the `count` that each batch is divided into. Their sizes differ by at most one row."""

    index: int = 0
    count: int = 1

    def rows(self, batch_size: int) -> range:
        return range(batch_size * self.index // self.count, batch_size * (self.index + 1) // self.count)


WHOLE = BatchPart()


def shuffled_index(seed: int, size: int, position: int) -> int:
    """Returns the example at `position` of an endless sequence, which has a new order in each epoch."""
    return int(_order(seed, size, position // size)[position % size])


@functools.lru_cache(2)
def _order(seed: int, size: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, 2]).permutation(size)


def in_batches(indices: np.ndarray, size: int) -> np.ndarray:
    """Returns one row of `size` indices for each batch. The last is filled up with repeats."""
    return np.resize(indices, (-(-len(indices) // size), size))


def dataset(numbers: range, make_batch: Callable[[int], Mapping[str, Any]]) -> tf.data.Dataset:
    """Batches are made ahead, in the background. All must have the shapes and types of the first."""
    like = make_batch(numbers.start) if numbers else {}
    specs = {name: tf.TensorSpec(values.shape, values.dtype) for name, values in like.items()}

    def arrays(number: np.ndarray) -> list[np.ndarray]:
        batch = make_batch(int(number))
        return [np.ascontiguousarray(batch[name]) for name in specs]

    def tensors(number: Tensor) -> dict[str, Tensor]:
        values = tf.numpy_function(arrays, [number], [spec.dtype for spec in specs.values()], stateful=False)
        return {name: tf.ensure_shape(v, spec.shape) for v, (name, spec) in zip(values, specs.items(), strict=True)}

    everything = tf.data.Dataset.range(numbers.start, numbers.stop)
    return everything.map(tf.autograph.experimental.do_not_convert(tensors)).prefetch(2) if numbers else everything
