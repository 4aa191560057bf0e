"""Regions from a convolutional spatial transformer (Pedersoli, Lucas, Schmid and Verbeek 2017)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfcount.layers import sampling
from tfcount.types import Shape, Tensor


@keras.saving.register_keras_serializable(package="tfcount")
class SpatialTransformer(keras.layers.Layer):
    """A 3x3 convolution that chooses, at each position, the area that it reads.

    A localisation network (a 3x3 convolution) gives each position an affine map `A`. The kernel's nine taps `p` are
    moved to `A p`, the feature map is read there bilinearly, and the kernel is applied to what was read. `A` starts
    as the identity, where the layer equals `Conv2D(filters, 3, strides, padding="same")` with `kernel` and `bias`.

    Args:
        filters: Width of a region's features.
        strides: The distance between positions, in cells. There are `N = ceil(H / strides) * ceil(W / strides)`.
        activation: Applied to the features.

    Call arguments:
        feature_map: `(B, H, W, C)`, with `H` and `W` known.

    Returns a dict, with the positions row by row:
        features: `(B, N, filters)`.
        corners: `(B, N, 4, 2)`, the `(x, y)` corners of each warped 3x3 area, clockwise from the top left. The map
            spans 0-1, and corners may lie outside it.
        boxes: `(B, N, 4)`, `[x0, y0, x1, y1]` around the corners, cut to 0-1.

    >>> outputs = SpatialTransformer(16, strides=2)(np.ones((2, 14, 14, 8)))
    >>> outputs["features"].shape, outputs["boxes"].shape
    (TensorShape([2, 49, 16]), TensorShape([2, 49, 4]))
    """

    def __init__(self, filters: int, strides: int = 1, activation: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for name, value in (("filters", filters), ("strides", strides)):
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"{name} must be a whole number, at least 1, not {value!r}.")
        self.filters, self.strides, self.activation = filters, strides, keras.activations.get(activation)
        self.localization = keras.layers.Conv2D(
            6, 3, strides, "same", kernel_initializer="zeros", dtype=self.dtype_policy, name="localization"
        )

    def build(self, feature_map_shape: Shape) -> None:
        if len(feature_map_shape) != 4 or None in feature_map_shape[1:]:
            raise ValueError(f"feature_map must be (batch, height, width, channels), not {feature_map_shape}.")
        self.localization.build(feature_map_shape)
        self.kernel = self.add_weight((3, 3, feature_map_shape[-1], self.filters), name="kernel")
        self.bias = self.add_weight((self.filters,), "zeros", name="bias")

    def call(self, feature_map: Tensor) -> dict[str, Tensor]:
        _, height, width, channels = feature_map.shape
        anchors = sampling.anchors(height, width, self.strides)
        # Unit length keeps the first updates from throwing the areas off the map, whatever the features' scale.
        directions = ops.cast(feature_map, "float32")
        directions *= ops.rsqrt(ops.sum(ops.square(directions), axis=-1, keepdims=True) + 1e-12)
        change = ops.reshape(ops.cast(self.localization(directions), "float32"), (-1, len(anchors), 2, 3))
        linear, centres = change[..., :2] + np.eye(2, dtype=np.float32), change[..., 2] + anchors

        def warp(points: np.ndarray) -> Tensor:
            return ops.einsum("bnij,pj->bnpi", linear, points) + centres[:, :, None]

        patches = sampling.bilinear(feature_map, ops.reshape(warp(sampling.TAPS), (-1, 9 * len(anchors), 2)))
        patches = ops.reshape(patches, (-1, len(anchors), 9 * channels))
        features = ops.matmul(patches, ops.reshape(self.kernel, (9 * channels, self.filters))) + self.bias
        corners = sampling.to_unit_square(warp(sampling.CORNERS), height, width)
        return {"features": self.activation(features), "boxes": sampling.enclosing_boxes(corners), "corners": corners}

    def compute_output_spec(self, feature_map: Tensor) -> dict[str, keras.KerasTensor]:
        batch, height, width, _ = feature_map.shape
        regions = len(sampling.anchors(height, width, self.strides))
        return {
            "features": keras.KerasTensor((batch, regions, self.filters), self.compute_dtype),
            "boxes": keras.KerasTensor((batch, regions, 4), "float32"),
            "corners": keras.KerasTensor((batch, regions, 4, 2), "float32"),
        }

    def get_config(self) -> dict[str, Any]:
        activation = keras.activations.serialize(self.activation)
        return {**super().get_config(), "filters": self.filters, "strides": self.strides, "activation": activation}
