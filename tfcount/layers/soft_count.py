"""The SoftCount baseline (Trott, Xiong and Socher 2018, Eq. 11 and 12)."""

from typing import Any

import keras
from keras import ops

from tfcount.layers.masking import mask_or_all, zero_padding
from tfcount.types import Shape, Tensor


@keras.saving.register_keras_serializable(package="tfcount")
class SoftCount(keras.layers.Layer):
    """Counts by adding up a fraction for each region: `C = sum_i sigmoid(W s_i + b)`.

    Train it with `keras.losses.Huber` on the `soft_count` output.

    Args:
        max_count: The highest count to answer.

    Call arguments (`question`, `features` and `boxes` are taken so that heads can be swapped, and are not used):
        scores: `(B, N, S)`, as from `RegionScorer`.
        region_mask: Optional `(B, N)`.
        max_count: Optional int that replaces the limit for this call.

    Returns a dict:
        soft_count: `(B,)`, the sum.
        count: int32 `(B,)`, the sum rounded, and at most `max_count`.
        weights: `(B, N)`, each region's fraction, 0 for padding.
        capped: bool `(B,)`, true where the limit lowered the count.

    >>> SoftCount()(np.ones((2, 36, 8)))["weights"].shape
    TensorShape([2, 36])
    """

    def __init__(self, max_count: int = 20, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if max_count < 1:
            raise ValueError(f"max_count must be at least 1, not {max_count}.")
        self.max_count = max_count
        # With a bias of 0, the first answers would be half the number of regions.
        bias = keras.initializers.Constant(-3.0)
        self.to_logit = keras.layers.Dense(1, bias_initializer=bias, dtype=self.dtype_policy, name="to_logit")

    def build(self, scores_shape: Shape) -> None:
        if len(scores_shape) != 3:
            raise ValueError(f"scores must be (batch, regions, units), not {scores_shape}.")
        self.to_logit.build(scores_shape)

    def call(
        self,
        scores: Tensor,
        question: Tensor | None = None,
        features: Tensor | None = None,
        boxes: Tensor | None = None,
        region_mask: Tensor | None = None,
        max_count: int | None = None,
    ) -> dict[str, Tensor]:
        limit, mask = self.max_count if max_count is None else max_count, mask_or_all(region_mask, scores)
        logits = ops.cast(self.to_logit(zero_padding(scores, mask)), "float32")[..., 0]
        weights = ops.where(mask, ops.sigmoid(logits), 0.0)
        total = ops.sum(weights, axis=-1)
        rounded = ops.cast(ops.floor(total + 0.5), "int32")
        return {
            "soft_count": total,
            "count": ops.minimum(rounded, limit),
            "weights": weights,
            "capped": rounded > limit,
        }

    def count_loss(self, outputs: dict[str, Tensor], counts: Tensor) -> Tensor:
        """The Huber loss of each example, `(B,)`."""
        return keras.losses.huber(ops.cast(counts, "float32")[:, None], outputs["soft_count"][:, None])

    def compute_output_spec(self, scores: Tensor, *args: Any, **kwargs: Any) -> dict[str, keras.KerasTensor]:
        batch, regions = scores.shape[:2]
        return {
            "soft_count": keras.KerasTensor((batch,), "float32"),
            "count": keras.KerasTensor((batch,), "int32"),
            "weights": keras.KerasTensor((batch, regions), "float32"),
            "capped": keras.KerasTensor((batch,), "bool"),
        }

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "max_count": self.max_count}
