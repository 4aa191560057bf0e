"""Matrix products with their factors in 8 or 16 bits, which XLA compiles to a processor's own instructions for them."""

import math
from typing import NamedTuple

import tensorflow as tf

from tfcount.types import Tensor

_LARGEST = 127
_SMALLEST_STEP = 1e-30  # For a row of zeros
_MIXED = 64  # Channels


class Quantized(NamedTuple):
    integers: Tensor  # (N, D)
    steps: Tensor  # (N, 1)


def rotated(rows: Tensor) -> Tensor:
    """A Hadamard rotation of both factors keeps their product, and spreads out the few large channels.

    Those would set the step for all others (Ashkboos et al. 2024, QuaRot).
    """
    from scipy import linalg  # Slow to import

    size = math.gcd(rows.shape[1], _MIXED)
    rotation = tf.constant(linalg.hadamard(size) / math.sqrt(size), tf.float32)
    return tf.reshape(tf.matmul(tf.reshape(rows, (-1, size)), rotation), (-1, rows.shape[1]))


def quantize(rows: Tensor) -> Quantized:
    """Each row is rotated, and has a step of its own, so no row depends on another."""
    rows = rotated(rows)
    steps = tf.maximum(tf.reduce_max(tf.abs(rows), axis=1, keepdims=True) / _LARGEST, _SMALLEST_STEP)
    return Quantized(tf.cast(tf.round(rows / steps), tf.int8), steps)


def kernel(rows: Tensor, precision: str) -> Quantized | Tensor:
    return quantize(rows) if precision == "int8" else tf.cast(rows, precision)


def product(inputs: Tensor, columns: Quantized | Tensor) -> Tensor:
    """Float32 `(N, D)` times a kernel `(outputs, D)` in any precision, to float32 `(N, outputs)`."""
    if not isinstance(columns, Quantized):
        return tf.cast(tf.matmul(tf.cast(inputs, columns.dtype), columns, transpose_b=True), tf.float32)
    rows = quantize(inputs)
    sums = tf.matmul(rows.integers, columns.integers, adjoint_b=True, output_type=tf.int32)
    return tf.cast(sums, tf.float32) * rows.steps * tf.transpose(columns.steps)
