"""Mixed precision: only the train step computes in 16 bits. Weights, losses and evaluation stay in float32."""

import contextlib
from collections.abc import Iterable, Iterator

import keras
from keras import ops

from tfcount.types import Tensor

_FIRST_SCALE = 2.0**15
_GROWTH_STEPS = 2000


@contextlib.contextmanager
def computing_in(precision: str, layers: Iterable[keras.layers.Layer]) -> Iterator[None]:
    """Gives `layers`, and all inside them, that dtype policy for as long as a graph is traced."""
    inside = [] if precision == "float32" else [part for layer in layers for part in layer._flatten_layers()]
    # The sum of a feature vector's squares overflows float16, and this layer would then give zeros.
    inside = [layer for layer in inside if not isinstance(layer, keras.layers.UnitNormalization)]
    before = [layer.dtype_policy for layer in inside]
    for layer in inside:
        layer.dtype_policy = precision
    try:
        yield
    finally:
        for layer, policy in zip(inside, before, strict=True):
            layer.dtype_policy = policy


class LossScale:
    """What the loss is multiplied by, so that small gradients do not vanish in float16.

    It is halved when a gradient overflows, and doubled after 2,000 steps without that, as in Keras's
    `LossScaleOptimizer`. That class cannot be used, since it clips each replica's gradient before their sum.
    """

    def __init__(self) -> None:
        self.value = keras.Variable(_FIRST_SCALE, trainable=False)
        self._finite_steps = keras.Variable(0.0, trainable=False)
        self.state = {"loss_scale/value": self.value, "loss_scale/finite_steps": self._finite_steps}

    def adjust(self, is_finite: Tensor) -> None:
        steps = ops.where(is_finite, self._finite_steps + 1, 0.0)
        self.value.assign(self.value * ops.where(is_finite, ops.where(steps < _GROWTH_STEPS, 1.0, 2.0), 0.5))
        self._finite_steps.assign(steps % _GROWTH_STEPS)
