"""The GRU's update, and a loop over time that XLA can differentiate."""

from collections.abc import Callable
from typing import Any, TypeAlias

import keras
from keras import ops

from tfcount.layers.products import Product, Uses
from tfcount.types import Shape, Tensor

# Takes the state and one step's input, and returns the next state and that step's outputs.
Step: TypeAlias = Callable[[Tensor, Tensor], tuple[Tensor, dict[str, Tensor]]]


class GRU(keras.layers.Layer):
    """One step of the GRU of Chung et al. 2014, as the paper states it. Keras's own cell takes only one batch axis.

        z, r = sigmoid(W [h, x])        h' = (1 - z) h + z tanh(U [r h, x])

    `updater` gives a function from `inputs (..., features)` and `state (..., units)` to the next state.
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

    def updater(self, uses: Uses = None) -> Callable[[Tensor, Tensor], Tensor]:
        """`uses` is as for `Product`."""
        kernels = (self.input_kernel, self.gate_kernel, self.candidate_kernel)
        from_input, to_gates, to_candidate = (Product(ops.cast(k, self.compute_dtype), uses=uses) for k in kernels)
        bias = ops.cast(self.bias, self.compute_dtype)

        def next_state(inputs: Tensor, state: Tensor) -> Tensor:
            for_gates, for_candidate = ops.split(from_input(inputs) + bias, [2 * self.units], axis=-1)
            update, reset = ops.split(ops.sigmoid(for_gates + to_gates(state)), 2, axis=-1)
            return state + update * (ops.tanh(for_candidate + to_candidate(reset * state)) - state)

        return next_state


def scan(step: Step, state: Tensor, inputs: Tensor) -> dict[str, Tensor]:
    """Runs `step` over `inputs (T, ...)`, and stacks its outputs `(B, C, ...)` as `(B, C, T, ...)`."""
    if inputs.shape[0] is not None:  # Unrolled, because XLA cannot differentiate `ops.scan`
        steps = []
        for current in ops.unstack(inputs):
            state, outputs = step(state, current)
            steps.append(outputs)
        return {name: ops.stack([outputs[name] for outputs in steps], axis=2) for name in steps[0]}

    def carry_outputs(carried: tuple[Tensor, Any], current: Tensor) -> tuple[Any, Any]:
        carried = step(carried[0], current)  # `ops.scan` stacks only what it also carries.
        return carried, carried

    _, (_, stacked) = ops.scan(carry_outputs, (state, step(state, inputs[0])[1]), inputs)
    return {name: ops.moveaxis(values, 0, 2) for name, values in stacked.items()}
