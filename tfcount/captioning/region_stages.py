"""The captioner's three region stages. Each takes `feature_map (B, H, W, C)` and `proposals (B, N, 4)` or None."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from tfcount.captioning.config import CaptionerConfig
from tfcount.captioning.image_encoder import ImageEncoder
from tfcount.errors import TfcountError
from tfcount.layers import SpatialTransformer, geometry, sampling
from tfcount.types import Regions, Tensor


def region_stage(config: CaptionerConfig, encoder: ImageEncoder, name: str) -> keras.layers.Layer:
    size = encoder.map_shape[0]
    if config.regions == "proposals":
        return Proposals(name=name)
    if config.regions == "grid" and config.pool_grid:
        _check_number(config, [side**2 for side in range(1, size + 1)], size)
        return PooledGrid(math.isqrt(config.num_regions), name=name)
    strides = {math.ceil(size / stride) ** 2: stride for stride in range(size, 0, -1)}
    _check_number(config, list(strides), size)
    if config.regions == "grid":
        return Grid(strides[config.num_regions], name=name)
    is_fixed = config.fixed_convolution and not config.backbone_learning_rate
    return WarpedGrid(strides[config.num_regions], encoder, is_fixed, name=name)


def _check_number(config: CaptionerConfig, possible: list[int], size: int) -> None:
    if config.num_regions not in possible:
        raise TfcountError(
            f"num_regions cannot be {config.num_regions} with this backbone's {size}x{size} feature map. "
            f"Choose from {', '.join(map(str, possible))}."
        )


def _regions(features: Tensor, boxes: Tensor) -> Regions:
    boxes = ops.zeros_like(features[..., :1], "float32") + boxes
    return {"features": features, "boxes": boxes, "region_mask": ops.ones_like(features[..., 0], "bool")}


class Grid(keras.layers.Layer):
    """Every `strides`-th cell of the map, as in the paper. Its box is the 3x3 cells around it."""

    def __init__(self, strides: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.strides = strides

    def call(self, feature_map: Tensor, proposals: Tensor | None = None) -> Regions:
        _, height, width, channels = feature_map.shape
        anchors = sampling.anchors(height, width, self.strides)
        cells = (anchors[:, 1] * width + anchors[:, 0]).astype(np.int32)
        corners = sampling.to_unit_square(anchors[:, None] + sampling.CORNERS, height, width)
        features = ops.take(ops.reshape(feature_map, (-1, height * width, channels)), cells, axis=1)
        return _regions(features, sampling.enclosing_boxes(corners))


class PooledGrid(keras.layers.Layer):
    """The mean of the map over each of `side` x `side` equal tiles, so that a coarse grid still sees every cell."""

    def __init__(self, side: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tiles = np.array([(x, y, x + 1, y + 1) for y in range(side) for x in range(side)], np.float32) / side

    def call(self, feature_map: Tensor, proposals: Tensor | None = None) -> Regions:
        boxes = ops.tile(self.tiles[None], (ops.shape(feature_map)[0], 1, 1))
        return _regions(sampling.box_means(feature_map, boxes), boxes)


class Proposals(keras.layers.Layer):
    """The mean of the map over each proposal. One without area is padding."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)  # Half precision is too coarse for boxes.

    def call(self, feature_map: Tensor, proposals: Tensor | None = None) -> Regions:
        if proposals is None:
            raise ValueError("This model attends to object proposals, so it needs `proposals`, (batch, regions, 4).")
        features = sampling.box_means(feature_map, proposals)
        return {"features": features, "boxes": proposals, "region_mask": geometry.areas(proposals) > 0}


class WarpedGrid(keras.layers.Layer):
    """A spatial transformer that starts out equal to `Grid`.

    It takes over the convolution that follows the backbone's cut. Where there is none, and for colours, its kernel
    starts by copying the centre tap. With `is_fixed`, training changes only where the convolution reads.
    """

    def __init__(self, strides: int, encoder: ImageEncoder, is_fixed: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        convolution, channels = encoder.next_convolution, encoder.map_shape[-1]
        activation = None if convolution is None else convolution.activation
        self.transformer = SpatialTransformer(channels, strides, activation, name="transformer")
        self.transformer.build((None, *encoder.map_shape))
        kernel = np.pad(np.eye(channels, dtype="f")[None, None], [(1, 1)] * 2 + [(0, 0)] * 2)
        if convolution is not None:
            kernel[..., : convolution.filters, : convolution.filters] = convolution.kernel.numpy()
            self.transformer.bias.assign(np.pad(convolution.bias.numpy(), (0, channels - convolution.filters)))
        self.transformer.kernel.assign(kernel)
        self.transformer.kernel.trainable = self.transformer.bias.trainable = not is_fixed

    def call(self, feature_map: Tensor, proposals: Tensor | None = None) -> Regions:
        outputs = self.transformer(feature_map)
        return _regions(outputs["features"], outputs["boxes"])
