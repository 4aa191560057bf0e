"""Keras metrics for counts. Each takes true counts `(B,)`, and either counts `(B,)` or `IRLC`'s `rollouts`."""

from typing import Any

import keras
from keras import ops

from tfcount.types import Tensor

__all__ = ["CountAccuracy", "CountRMSE"]


@keras.saving.register_keras_serializable(package="tfcount")
class CountAccuracy(keras.metrics.Mean):
    """The share of counts that are exactly right, in 0-1. Keras's own "accuracy" would take them for classes.

    >>> float(CountAccuracy()(np.array([2, 0, 5, 1]), np.array([2, 0, 4, 1])))
    0.75
    """

    def __init__(self, name: str = "accuracy", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self._direction = "up"  # For callbacks that monitor it

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        super().update_state(ops.cast(_counts(y_true) == _counts(y_pred), self.dtype), sample_weight)


@keras.saving.register_keras_serializable(package="tfcount")
class CountRMSE(keras.metrics.RootMeanSquaredError):
    """The root of the mean squared error. As in `tfcount evaluate`, a question without an answer is taken as 0.

    >>> float(CountRMSE()(np.array([2, 0, 5, 1]), np.array([2, 0, 1, 1])))
    2.0
    """

    def __init__(self, name: str = "rmse", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        super().update_state(_counts(y_true), ops.maximum(_counts(y_pred), 0), sample_weight)


def _counts(values: Tensor) -> Tensor:
    """The first of the rollouts is the greedy one, and its first value is its count."""
    return ops.reshape(ops.cast(values[:, 0, 0] if len(values.shape) == 3 else values, "float32"), (-1,))
