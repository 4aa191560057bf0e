"""The GRU's update, and a loop over time that XLA can differentiate."""

from collections.abc import Callable
from typing import Any, TypeAlias

import keras
from keras import ops

from tfcount._types import Shape, Tensor

# Takes the state and one step's input, and returns the next state and that step's outputs.
Step: TypeAlias = Callable[[Tensor, Tensor], tuple[Tensor, dict[str, Tensor]]]


class GRU(keras.layers.Layer):
    """One step of the GRU of Chung et al. 2014, as the paper states it. Keras's own cell takes only one batch axis.

        z, r = sigmoid(W [h, x])        h' = (1 - z) h + z tanh(U [r h, x])

    Shapes: `inputs (..., features)` and `state (..., units)` to the next state.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, inputs_shape: Shape) -> None:
        units = self.units
        self.input_kernel = self.add_weight(shape=(inputs_shape[-1], 3 * units), name="input_kernel")
        self.gate_kernel = self.add_weight(shape=(units, 2 * units), name="gate_kernel")
        self.candidate_kernel = self.add_weight(shape=(units, units), name="candidate_kernel")
        self.bias = self.add_weight(shape=(3 * units,), initializer="zeros", name="bias")

    def call(self, inputs: Tensor, state: Tensor) -> Tensor:
        projected = ops.matmul(inputs, self.input_kernel) + self.bias
        for_gates, for_candidate = ops.split(projected, [2 * self.units], axis=-1)
        update, reset = ops.split(ops.sigmoid(for_gates + ops.matmul(state, self.gate_kernel)), 2, axis=-1)
        candidate = ops.tanh(for_candidate + ops.matmul(reset * state, self.candidate_kernel))
        return state + update * (candidate - state)


def scan(step: Step, state: Tensor, inputs: Tensor) -> dict[str, Tensor]:
    """Runs `step` along the last axis of `inputs (B, C, T)`, and stacks its outputs as `(B, C, T, ...)`."""
    if inputs.shape[-1] is not None:  # Unrolled, because XLA cannot differentiate `ops.scan`
        steps = []
        for current in ops.unstack(inputs, axis=-1):
            state, outputs = step(state, current)
            steps.append(outputs)
        return {name: ops.stack([outputs[name] for outputs in steps], axis=2) for name in steps[0]}

    def carry_outputs(carried: tuple[Tensor, Any], current: Tensor) -> tuple[Any, Any]:
        carried = step(carried[0], current)  # `ops.scan` stacks only what it also carries.
        return carried, carried

    _, (_, stacked) = ops.scan(carry_outputs, (state, step(state, inputs[..., 0])[1]), ops.moveaxis(inputs, -1, 0))
    return {name: ops.moveaxis(values, 0, 2) for name, values in stacked.items()}
