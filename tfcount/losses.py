"""Losses for the layers in `tfcount.layers`."""

from typing import Any

import keras
from keras import ops

from tfcount.types import Tensor

__all__ = ["IRLCLoss"]


def self_critical(costs: Tensor, baseline_costs: Tensor, log_probabilities: Tensor) -> Tensor:
    """Each sample's cost, with the policy gradient `(cost - baseline) * d log p` as its gradient (Rennie et al. 2017).

    The surrogate that has this gradient is near zero for good and bad models alike, so its value is not reported.
    """
    surrogate = ops.stop_gradient(costs - baseline_costs) * log_probabilities
    return ops.stop_gradient(costs) + (surrogate - ops.stop_gradient(surrogate))


@keras.saving.register_keras_serializable(package="tfcount")
class IRLCLoss(keras.losses.Loss):
    """IRLC's self-critical loss (Trott et al., Eq. 9 and 10). Takes true counts `(B,)` and the layer's `rollouts`.

    With `E = |count - true count|`, the gradient is that of the mean over samples of

        (-(E_greedy - E) * log p - entropy_weight * entropy + interaction_weight * interaction penalty) / steps

    That first term is near zero for good and bad models alike. The value reported has `E` in its place, so the loss
    falls as the model learns, and `val_loss` can drive early stopping.

    Args:
        entropy_weight: Rewards exploration.
        interaction_weight: Keeps interactions sparse.
        per_step: Divides by each sample's number of decisions, `count + 1`, as the paper does. Without it, and
            without the penalties, the gradient is an unbiased estimate of the gradient of the expected error.

    >>> greedy, sample = [2, -0.1, 0, 0], [5, -3.0, 0, 0]
    >>> float(IRLCLoss()(np.array([2]), np.array([[greedy, sample]])))
    3.0
    """

    def __init__(
        self,
        entropy_weight: float = 0.005,
        interaction_weight: float = 0.005,
        per_step: bool = True,
        name: str = "irlc_loss",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.entropy_weight, self.interaction_weight, self.per_step = entropy_weight, interaction_weight, per_step

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        if len(y_pred.shape) != 3 or y_pred.shape[-1] != 4:
            raise ValueError(f'IRLCLoss takes the "rollouts" output of IRLC, (B, 1 + samples, 4), not {y_pred.shape}.')
        counts = ops.stop_gradient(y_pred[..., 0])
        errors = ops.abs(counts - ops.reshape(y_true, (-1, 1)))
        _, log_probability, entropy, interaction = ops.unstack(y_pred[:, 1:], num=4, axis=-1)
        steps = counts[:, 1:] + 1 if self.per_step else 1.0
        penalties = (self.interaction_weight * interaction - self.entropy_weight * entropy) / steps
        return ops.mean(self_critical(errors[:, 1:], errors[:, :1], log_probability / steps) + penalties, axis=1)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "entropy_weight": self.entropy_weight,
            "interaction_weight": self.interaction_weight,
            "per_step": self.per_step,
        }
