"""How counting one region changes the case for counting another."""

from typing import Any

import keras
from keras import ops

from tfcount.layers import geometry
from tfcount.types import Shape, Tensor


class Interactions(keras.layers.Layer):
    """The matrix `rho` of Trott et al., Eq. 4: a two-layer MLP over `[Wq, cos(v_i, v_j), b_i, b_j, IoU, O_ij, O_ji]`.

    An input that is left out drops out of the equation, and `pair_features` join it. The first layer is linear in
    its inputs, so the question and each box are projected once and added by broadcasting, not concatenated N * N times.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.units = units

    def build(
        self,
        question_shape: Shape | None = None,
        features_shape: Shape | None = None,
        boxes_shape: Shape | None = None,
        pair_features_shape: Shape | None = None,
    ) -> None:
        self._given = tuple(
            shape is not None for shape in (question_shape, features_shape, boxes_shape, pair_features_shape)
        )
        pair_width = (features_shape is not None) + 3 * (boxes_shape is not None)
        if pair_features_shape is not None:
            pair_width += pair_features_shape[-1] or 0
        if pair_width:
            self.pair_kernel = self.add_weight(shape=(pair_width, self.units), name="pair_kernel")
        if question_shape is not None:
            self.question_kernel = self.add_weight(shape=(question_shape[-1], self.units), name="question_kernel")
        if boxes_shape is not None:
            self.counted_box_kernel = self.add_weight(shape=(4, self.units), name="counted_box_kernel")
            self.other_box_kernel = self.add_weight(shape=(4, self.units), name="other_box_kernel")
        self.hidden_bias = self.add_weight(shape=(self.units,), initializer="zeros", name="hidden_bias")
        self.output_kernel = self.add_weight(shape=(self.units, 1), name="output_kernel")
        self.output_bias = self.add_weight(shape=(), initializer="zeros", name="output_bias")

    def call(
        self,
        question: Tensor | None = None,
        features: Tensor | None = None,
        boxes: Tensor | None = None,
        pair_features: Tensor | None = None,
    ) -> Tensor:
        """Returns float32 values that broadcast to `(B, N, N)`. Row i is what counting region i adds to the logits."""
        if tuple(value is not None for value in (question, features, boxes, pair_features)) != self._given:
            raise ValueError("Give the same ones of question, features, boxes and pair_features as in the first call.")
        hidden, pairs = ops.reshape(self.hidden_bias, (1, 1, 1, -1)), []
        if question is not None:
            hidden = hidden + self._project(question, self.question_kernel)[:, None, None]
        if features is not None:
            pairs.append(_cosines(ops.cast(features, "float32"))[..., None])
        if boxes is not None:
            hidden = hidden + self._project(boxes, self.counted_box_kernel)[:, :, None]
            hidden = hidden + self._project(boxes, self.other_box_kernel)[:, None, :]
            boxes = ops.cast(boxes, "float32")
            pairs.append(ops.stack(geometry.overlaps(boxes, boxes), axis=-1))
        if pair_features is not None:
            pairs.append(ops.cast(pair_features, "float32"))
        if pairs:
            hidden = hidden + self._project(ops.concatenate(pairs, axis=-1), self.pair_kernel)
        return ops.cast(ops.matmul(ops.relu(hidden), self.output_kernel)[..., 0] + self.output_bias, "float32")

    def _project(self, values: Tensor, kernel: Tensor) -> Tensor:
        return ops.matmul(ops.cast(values, self.compute_dtype), kernel)


def _cosines(features: Tensor) -> Tensor:
    products = ops.einsum("bid,bjd->bij", features, features)
    scales = ops.rsqrt(ops.maximum(ops.sum(ops.square(features), axis=-1), 1e-12))
    return products * scales[:, :, None] * scales[:, None, :]
