"""Compares each region with the question."""

from typing import Any

import keras
from keras import ops

from tfcount.layers.gated_tanh import GatedTanh, gate
from tfcount.layers.masking import mask_or_all, zero_padding
from tfcount.layers.products import Product, training_product
from tfcount.types import Shape, Tensor

FUSIONS = ("concat", "product")


@keras.saving.register_keras_serializable(package="tfcount")
class RegionScorer(keras.layers.Layer):
    """Encodes how relevant each region is to the question: the score vectors `s` of Trott et al., Eq. 2.

    Args:
        units: Size of each score vector.
        fusion: `"concat"` is the paper's `GatedTanh([q, v])`. `"product"` is `GatedTanh(q) * GatedTanh(v)`.

    Call arguments:
        features: `(B, N, D)`.
        question: `(B, Q)`.
        region_mask: Optional `(B, N)`.

    Returns `(B, N, units)`, zero for padding.

    >>> RegionScorer(8)(np.ones((2, 36, 16)), np.ones((2, 4))).shape
    TensorShape([2, 36, 8])
    """

    def __init__(self, units: int, fusion: str = "concat", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if units < 1:
            raise ValueError(f"units must be at least 1, not {units}.")
        if fusion not in FUSIONS:
            raise ValueError(f"fusion must be one of {FUSIONS}, not {fusion!r}.")
        self.units, self.fusion = units, fusion
        dtype = self.dtype_policy
        if fusion == "concat":
            # The product with [q, v] is the sum of two products, so the question is projected once, not N times.
            self.from_region = keras.layers.Dense(2 * units, dtype=dtype, name="from_region")
            self.from_question = keras.layers.Dense(2 * units, use_bias=False, dtype=dtype, name="from_question")
        else:
            self.from_region = GatedTanh(units, dtype=dtype, name="from_region")
            self.from_question = GatedTanh(units, dtype=dtype, name="from_question")

    def build(self, features_shape: Shape, question_shape: Shape) -> None:
        self.from_region.build(features_shape)
        self.from_question.build(question_shape)

    def call(
        self, features: Tensor, question: Tensor, region_mask: Tensor | None = None, training: bool | None = None
    ) -> Tensor:
        mask = mask_or_all(region_mask, features)
        features = zero_padding(features, mask)
        if training and self.fusion == "concat":
            return zero_padding(gate(self._project_in_training(features, question)), mask)
        return zero_padding(self._fuse(self.from_region(features), self.from_question(question)[:, None]), mask)

    def _project_in_training(self, features: Tensor, question: Tensor) -> Tensor:
        """Gives the dense layers' sum, with a quicker backward pass."""
        weights = (self.from_region.kernel, self.from_region.bias, self.from_question.kernel)
        kernel, bias, question_kernel = (ops.cast(own, features.dtype) for own in weights)
        shared = Product(question_kernel, uses=[ops.shape(question)[:1]])(question) + bias
        return training_product(features, kernel) + shared[:, None]

    def score_each(self, features: Tensor, questions: Tensor) -> Tensor:
        """For a built layer: several `questions (B, C, Q)` per image to `(B, C, N, units)`. Padding is not zeroed."""
        return self._fuse(self.from_region(features)[:, None], self.from_question(questions)[:, :, None])

    def _fuse(self, regions: Tensor, questions: Tensor) -> Tensor:
        return gate(regions + questions) if self.fusion == "concat" else regions * questions

    def compute_output_shape(self, features_shape: Shape, question_shape: Shape) -> Shape:
        return (*features_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units, "fusion": self.fusion}
