"""Products with a large matrix, once or at every step of a loop, whose backward pass stays cheap."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import keras
from keras import ops

from tfcount.types import Tensor

Uses: TypeAlias = Sequence[Sequence[int | Tensor]] | None

_WORTH_COMPILING = 1e9  # Multiplications


def training_product(inputs: Tensor, matrix: Tensor) -> Tensor:
    """Returns `inputs (..., K)` times `matrix (K, N)`. In a train step on a CPU, XLA takes over a large one.

    Its products are half as fast again as TensorFlow's, but only if they are given no factor to transpose.
    """
    if not _is_worth_compiling(inputs, matrix):
        return ops.matmul(inputs, matrix)

    @ops.custom_gradient
    def product(rows: Tensor, matrix: Tensor) -> tuple[Tensor, object]:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            return _compiled()(upstream, ops.transpose(matrix)), _compiled()(ops.transpose(rows), upstream)

        return _compiled()(rows, matrix), gradients

    return ops.reshape(product(_rows(inputs, matrix), ops.copy(matrix)), (*inputs.shape[:-1], matrix.shape[-1]))


def _is_worth_compiling(inputs: Tensor, matrix: Tensor) -> bool:
    sizes = (*inputs.shape, matrix.shape[-1])
    if keras.config.backend() != "tensorflow" or len(matrix.shape) != 2 or None in sizes:
        return False
    import tensorflow as tf

    if inputs.dtype != tf.float32:
        return False
    return math.prod(sizes) > _WORTH_COMPILING and tf.inside_function() and not tf.config.get_visible_devices("GPU")


@functools.cache
def _compiled() -> Callable[[Tensor, Tensor], Tensor]:
    import tensorflow as tf

    return tf.function(lambda left, right: tf.matmul(left, right), autograph=False, jit_compile=True)


class Product:
    """Call it with `x (B, ..., K)` for `x M`, or `x M^T` if `transposed`. `M` is one matrix, or one for each of B.

    Left to itself, backpropagation makes a gradient as large as `M` at every step, and adds them up. Given `uses`,
    which has `x`'s leading sizes at each step, this makes one, from the inputs of all the steps.
    That needs a loop that is unrolled, and TensorFlow.

    With one matrix for each of B, `few_rows` multiplies row by row. For five rows a CPU does that three times as fast.
    Without `uses` it makes the matrix's gradient dear.
    """

    def __init__(self, matrix: Tensor, transposed: bool = False, uses: Uses = None, few_rows: bool = False) -> None:
        self._matrix, self._transposed = ops.copy(matrix), transposed
        self._by_row = few_rows and len(self._matrix.shape) == 3 and keras.config.backend() == "tensorflow"
        self._inputs: list[Tensor] = []
        self._taps = self._make_taps(uses) if uses and keras.config.backend() == "tensorflow" else None

    def __call__(self, inputs: Tensor) -> Tensor:
        if self._taps is None:
            return self._multiply(inputs, self._transposed)

        @ops.custom_gradient
        def product(inputs: Tensor, tap: Tensor) -> tuple[Tensor, object]:
            def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
                return self._multiply(upstream, not self._transposed), upstream

            return self._multiply(inputs, self._transposed), gradients

        self._inputs.append(inputs)
        return product(inputs, self._taps[len(self._inputs) - 1])

    def _make_taps(self, uses: Sequence[Sequence[int | Tensor]]) -> list[Tensor]:
        """A stand-in for each step's result, through which that result's gradient reaches the matrix."""

        @ops.custom_gradient
        def taps(matrix: Tensor) -> tuple[list[Tensor], object]:
            def gradient(*upstream: Tensor) -> Tensor:
                used = [(x, dy) for x, dy in zip(self._inputs, upstream, strict=False) if dy is not None]
                if not used:
                    return ops.zeros_like(matrix)
                columns = [ops.concatenate([_rows(v, matrix) for v in side], -2) for side in zip(*used, strict=True)]
                left, right = columns[::-1] if self._transposed else columns
                return training_product(ops.swapaxes(left, -1, -2), right)

            width = ops.shape(matrix)[-2 if self._transposed else -1]
            return [ops.zeros((*leading, width), matrix.dtype) for leading in uses], gradient

        made = taps(self._matrix)
        return list(made) if isinstance(made, list | tuple) else [made]

    def _multiply(self, inputs: Tensor, transposed: bool) -> Tensor:
        matrix, rows = self._matrix, _rows(inputs, self._matrix)
        if self._by_row:
            matrix, rows = ops.expand_dims(matrix, 1), ops.expand_dims(rows, 2)
        if transposed:  # With the matrix on the left: a CPU is several times slower to read it by columns.
            outputs = ops.swapaxes(ops.matmul(matrix, ops.swapaxes(rows, -1, -2)), -1, -2)
        else:
            outputs = ops.matmul(rows, matrix)
        return ops.reshape(outputs, (*ops.shape(inputs)[:-1], ops.shape(outputs)[-1]))


def _rows(values: Tensor, matrix: Tensor) -> Tensor:
    """With as many axes as `matrix`."""
    if len(values.shape) == len(matrix.shape):
        return values
    return ops.reshape(values, (*ops.shape(matrix)[:-2], -1, ops.shape(values)[-1]))
