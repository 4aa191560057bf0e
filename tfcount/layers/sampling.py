"""Reads feature maps `(B, H, W, C)` at points and over boxes.

Points are `(x, y)` in cells, with the centre of the top left cell at `(0, 0)`. Boxes are `[x0, y0, x1, y1]` in 0-1.
"""

import numpy as np
from keras import ops

from tfcount.types import Tensor

# The points of a 3x3 kernel, in the order of its weights
TAPS = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)], np.float32)
# The corners of the area that it covers, clockwise from the top left
CORNERS = 1.5 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], np.float32)


def anchors(height: int, width: int, strides: int) -> np.ndarray:
    """The points `(N, 2)`, row by row, on which a 3x3 convolution with "same" padding is centred."""

    def centres(size: int) -> np.ndarray:
        starts = np.arange(0, size, strides)
        return np.asarray(starts + 1 - max(starts[-1] + 3 - size, 0) // 2)

    return np.stack(np.meshgrid(centres(width), centres(height)), axis=-1).reshape(-1, 2).astype(np.float32)


def to_unit_square(points: Tensor, height: int, width: int) -> Tensor:
    """Points in cells to points where the map spans 0-1."""
    return (points + 0.5) / np.array([width, height], np.float32)


def enclosing_boxes(corners: Tensor) -> Tensor:
    """The box around each of `(..., 4, 2)` quadrilaterals, cut to the image."""
    return ops.clip(ops.concatenate([ops.min(corners, axis=-2), ops.max(corners, axis=-2)], axis=-1), 0.0, 1.0)


def bilinear(feature_map: Tensor, points: Tensor) -> Tensor:
    """The map at float32 `points (B, P, 2)`, as `(B, P, C)`. Outside the map there are zeros."""
    _, height, width, channels = feature_map.shape
    cells = ops.reshape(feature_map, (-1, channels))
    first_cell = ops.arange(ops.shape(feature_map)[0])[:, None] * (height * width)
    size = np.array([width, height], np.float32)
    corner = ops.stop_gradient(ops.floor(points))
    fraction, sampled = points - corner, 0.0
    for offset in np.array([(0, 0), (1, 0), (0, 1), (1, 1)], np.float32):
        neighbour = corner + offset
        is_inside = (neighbour >= 0) & (neighbour < size)
        shares = ops.where(is_inside, offset * fraction + (1 - offset) * (1 - fraction), 0.0)
        index = ops.cast(ops.where(is_inside, neighbour, 0.0), "int32")
        values = ops.take(cells, first_cell + index[..., 1] * width + index[..., 0], axis=0)
        sampled += ops.cast(shares[..., :1] * shares[..., 1:], values.dtype) * values
    return sampled


def box_means(feature_map: Tensor, boxes: Tensor) -> Tensor:
    """The mean of the map over each of `boxes (B, N, 4)`, as `(B, N, C)`. A cell counts by the area that is covered."""
    _, height, width, channels = feature_map.shape

    def shares(low: Tensor, high: Tensor, size: int) -> Tensor:
        least = 1e-3 / size  # A box without area reads the cell that it lies in.
        low = ops.clip(low, 0.0, 1 - least)[..., None]
        high = ops.maximum(high[..., None], low + least)
        edges = np.linspace(0, 1, size + 1, dtype=np.float32)
        covered = ops.maximum(ops.minimum(high, edges[1:]) - ops.maximum(low, edges[:-1]), 0.0)
        return covered / ops.sum(covered, axis=-1, keepdims=True)

    x0, y0, x1, y1 = ops.unstack(boxes, num=4, axis=-1)
    weights = shares(y0, y1, height)[..., :, None] * shares(x0, x1, width)[..., None, :]
    weights = ops.reshape(weights, (-1, ops.shape(boxes)[1], height * width))
    return ops.matmul(ops.cast(weights, feature_map.dtype), ops.reshape(feature_map, (-1, height * width, channels)))
