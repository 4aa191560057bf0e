"""The attention baseline (Anderson et al. 2018, as Trott, Xiong and Socher 2018 give it in Eq. 13-15)."""

from typing import Any

import keras
from keras import ops

from tfcount.layers.gated_tanh import GatedTanh
from tfcount.layers.masking import mask_or_all, zero_padding
from tfcount.layers.selection import EXCLUDED
from tfcount.types import Shape, Tensor


@keras.saving.register_keras_serializable(package="tfcount")
class UpDown(keras.layers.Layer):
    """Attends to the regions, and classifies their weighted mean as one of the counts from 0 to `max_count`.

        alpha = softmax(W s)        logits = W' GatedTanh(GatedTanh(sum_i alpha_i v_i) * GatedTanh(q)) + b

    Train it with `keras.losses.SparseCategoricalCrossentropy(from_logits=True)` on the `count_logits` output.

    Args:
        units: Width of the three gated tanh layers.
        max_count: The highest count to answer.
        dropout: The rate on the weighted mean and before the last layer, in training.

    Call arguments (`boxes` is taken so that heads can be swapped, and is not used):
        scores: `(B, N, S)`, as from `RegionScorer`.
        question: `(B, Q)`.
        features: `(B, N, D)`.
        region_mask: Optional `(B, N)`.

    Returns a dict:
        count_logits: `(B, max_count + 1)`.
        count: int32 `(B,)`, the most probable count.
        weights: `(B, N)`, the attention `alpha`, 0 for padding.

    >>> UpDown(16, max_count=5)(np.ones((2, 36, 8)), np.ones((2, 4)), np.ones((2, 36, 12)))["count_logits"].shape
    TensorShape([2, 6])
    """

    def __init__(self, units: int = 512, max_count: int = 20, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for name, value in (("units", units), ("max_count", max_count)):
            if value < 1:
                raise ValueError(f"{name} must be at least 1, not {value}.")
        self.units, self.max_count, self.dropout = units, max_count, dropout
        dtype = self.dtype_policy
        self.attend = keras.layers.Dense(1, use_bias=False, dtype=dtype, name="attend")
        self.from_image = GatedTanh(units, dtype=dtype, name="from_image")
        self.from_question = GatedTanh(units, dtype=dtype, name="from_question")
        self.joint = GatedTanh(units, dtype=dtype, name="joint")
        self.classify = keras.layers.Dense(max_count + 1, dtype=dtype, name="classify")
        self.drop = keras.layers.Dropout(dropout, dtype=dtype, name="drop")

    def build(self, scores_shape: Shape, question_shape: Shape, features_shape: Shape) -> None:
        for name, shape in (("scores", scores_shape), ("features", features_shape)):
            if len(shape) != 3:
                raise ValueError(f"{name} must be (batch, regions, width), not {shape}.")
        self.attend.build(scores_shape)
        self.from_image.build(features_shape)
        self.from_question.build(question_shape)
        self.joint.build((None, self.units))
        self.classify.build((None, self.units))

    def call(
        self,
        scores: Tensor,
        question: Tensor,
        features: Tensor,
        boxes: Tensor | None = None,
        region_mask: Tensor | None = None,
        training: bool | None = None,
    ) -> dict[str, Tensor]:
        mask = mask_or_all(region_mask, scores)
        logits = ops.cast(self.attend(zero_padding(scores, mask)), "float32")[..., 0]
        weights = ops.where(mask, ops.softmax(ops.where(mask, logits, EXCLUDED)), 0.0)
        image = ops.matmul(ops.cast(weights, self.compute_dtype)[:, None], zero_padding(features, mask))[:, 0]
        joint = self.joint(self.from_image(self.drop(image, training=training)) * self.from_question(question))
        count_logits = ops.cast(self.classify(self.drop(joint, training=training)), "float32")
        return {"count_logits": count_logits, "count": ops.argmax(count_logits, axis=-1), "weights": weights}

    def count_loss(self, outputs: dict[str, Tensor], counts: Tensor) -> Tensor:
        """The cross-entropy of each example, `(B,)`."""
        return ops.sparse_categorical_crossentropy(counts, outputs["count_logits"], from_logits=True)

    def compute_output_spec(self, scores: Tensor, *args: Any, **kwargs: Any) -> dict[str, keras.KerasTensor]:
        batch, regions = scores.shape[:2]
        return {
            "count_logits": keras.KerasTensor((batch, self.max_count + 1), "float32"),
            "count": keras.KerasTensor((batch,), "int32"),
            "weights": keras.KerasTensor((batch, regions), "float32"),
        }

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units, "max_count": self.max_count, "dropout": self.dropout}
