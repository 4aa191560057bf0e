"""The gated tanh unit (van den Oord et al. 2016)."""

from typing import Any

import keras
from keras import ops

from tfcount.types import Shape, Tensor


def gate(preactivations: Tensor) -> Tensor:
    """The tanh of the first half of the last axis, times the sigmoid of the second."""
    values, gates = ops.split(preactivations, 2, axis=-1)
    return ops.tanh(values) * ops.sigmoid(gates)


@keras.saving.register_keras_serializable(package="tfcount")
class GatedTanh(keras.layers.Layer):
    """Gated tanh unit: `tanh(x W + b) * sigmoid(x W' + b')`.

    Args:
        units: Size of the output's last axis.

    Shapes: `(..., features)` to `(..., units)`.

    >>> GatedTanh(8)(np.ones((2, 36, 16))).shape
    TensorShape([2, 36, 8])
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if units < 1:
            raise ValueError(f"units must be at least 1, not {units}.")
        self.units = units
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        self.kernel = self.add_weight(shape=(input_shape[-1], 2 * self.units), name="kernel")
        self.bias = self.add_weight(shape=(2 * self.units,), initializer="zeros", name="bias")

    def call(self, inputs: Tensor) -> Tensor:
        return gate(ops.matmul(inputs, self.kernel) + self.bias)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}
