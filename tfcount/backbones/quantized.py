"""Matrix products in 8-bit integers, which XLA compiles to a processor's integer dot products."""

import tensorflow as tf

from tfcount.types import Tensor

_LARGEST = 127
_SMALLEST_STEP = 1e-30  # For a row of zeros


def quantize(rows: Tensor) -> tuple[Tensor, Tensor]:
    """`(N, D)` to integers of that shape and each row's step, `(N, 1)`. No row depends on another."""
    steps = tf.maximum(tf.reduce_max(tf.abs(rows), axis=1, keepdims=True) / _LARGEST, _SMALLEST_STEP)
    return tf.cast(tf.round(rows / steps), tf.int8), steps


def product(inputs: Tensor, kernel: tuple[Tensor, Tensor]) -> Tensor:
    """Float `(N, D)` times a quantized `(outputs, D)`, to float `(N, outputs)`."""
    (rows, row_steps), (columns, column_steps) = quantize(inputs), kernel
    sums = tf.matmul(rows, columns, adjoint_b=True, output_type=tf.int32)
    return tf.cast(sums, tf.float32) * row_steps * tf.transpose(column_steps)
