"""The small parts that the head is made of."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfcount.types import Tensor


class Assembly(keras.layers.Layer):
    """A layer whose parts know their shapes. Building them in a first call would take two more traces of it."""

    def build(self, shape: object = None) -> None:
        for part in vars(self).values():
            if isinstance(part, Assembly):
                part.build()


class Perceptron(Assembly):
    """Dense layers with SiLU between them. It returns float32 at any precision."""

    def __init__(self, inputs: int, units: Sequence[int], starts_at_zero: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.inputs_width, self.dense = inputs, []
        for index, width in enumerate(units):
            is_last = index == len(units) - 1
            initializer = "zeros" if is_last and starts_at_zero else "glorot_uniform"
            self.dense.append(
                keras.layers.Dense(width, None if is_last else "silu", True, initializer, name=f"dense{index}")
            )

    def build(self, shape: object = None) -> None:
        shape = (None, self.inputs_width)
        for layer in self.dense:
            layer.build(shape)
            shape = (None, layer.units)

    def call(self, values: Tensor) -> Tensor:
        for layer in self.dense:
            values = layer(values)
        return tf.cast(values, tf.float32)


def joined(first: Tensor, *others: Tensor) -> Tensor:
    """Concatenates along the last axis. The others are broadcast to the first's leading axes."""
    zeros = tf.zeros_like(first[..., :1])
    return tf.concat([first, *(values + zeros for values in others)], axis=-1)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Takes `(B, N, D)` and `(B, N)` to `(B, D)`."""
    return tf.matmul(weights[:, None], values)[:, 0] / (tf.reduce_sum(weights, axis=1, keepdims=True) + 1e-3)
