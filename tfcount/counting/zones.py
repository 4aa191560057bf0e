"""A zone is a polygon `(corners, 2)`, outside which nothing is counted. One without corners is the whole photograph."""

import tensorflow as tf

from tfcount.graphs import graph_of
from tfcount.types import Tensor

_MARGIN = 0.1  # What is seen around a zone, as a share of its sides, so that the objects on its edge are whole
_LEAST_PIXELS = 32
ZONE = tf.TensorSpec((None, 2))


def polygon(corners: Tensor) -> Tensor:
    """Two corners are those of a rectangle."""
    is_rectangle = tf.shape(corners)[0] == 2
    two = tf.reshape(tf.pad(corners, ((0, 2), (0, 0)))[:2], (4,))
    return tf.cond(is_rectangle, lambda: tf.gather(two, [[0, 1], [2, 1], [2, 3], [0, 3]]), lambda: corners)


@graph_of(ZONE, tf.TensorSpec((2,), tf.int32))
def window(zone: Tensor, size: Tensor) -> Tensor:
    """Returns the part of a photograph that is looked at, int32 `(4,)`. `zone` and `size` are in pixels."""
    size = tf.cast(size, tf.float32)
    corners = tf.cond(tf.size(zone) > 0, lambda: zone, lambda: tf.stack([0 * size, size]))
    low, high = tf.reduce_min(corners, axis=0), tf.reduce_max(corners, axis=0)
    margin = tf.maximum(_MARGIN * tf.reduce_max(high - low), _LEAST_PIXELS / 2)
    return tf.cast(tf.concat([tf.maximum(low - margin, 0), tf.math.ceil(tf.minimum(high + margin, size))], 0), tf.int32)


@graph_of(ZONE, tf.TensorSpec((None, 4)))
def holds(zone: Tensor, boxes: Tensor) -> Tensor:
    """Says which of `boxes (N, 4)` have their centre in the zone, by the even-odd rule."""
    x, y = tf.unstack((boxes[:, None, :2] + boxes[:, None, 2:]) / 2, 2, axis=-1)
    (x0, y0), (x1, y1) = (tf.unstack(own, 2, axis=1) for own in (zone, _next(zone)))
    crosses = ((y0 > y) != (y1 > y)) & (x < x0 + tf.math.divide_no_nan((y - y0) * (x1 - x0), y1 - y0))
    return (tf.math.count_nonzero(crosses, axis=1) % 2 == 1) | (tf.size(zone) == 0)


def touches(zone: Tensor, boxes: Tensor) -> Tensor:
    """Says which of `boxes (N, 4)` have any part in the zone."""
    steps = _next(zone) - zone
    steps = tf.where(steps == 0, 1e-9, steps)
    first, second = ((corner - zone) / steps for corner in (boxes[:, None, :2], boxes[:, None, 2:]))
    enters = tf.maximum(tf.reduce_max(tf.minimum(first, second), axis=-1), 0)
    leaves = tf.minimum(tf.reduce_min(tf.maximum(first, second), axis=-1), 1)
    return holds(zone, boxes) | tf.reduce_any(enters <= leaves, axis=1)


def _next(zone: Tensor) -> Tensor:
    return tf.concat([zone[1:], zone[:1]], axis=0)
