"""Reads rows and columns off the boxes of what was counted."""

import tensorflow as tf

from tfcount.layers import geometry
from tfcount.types import Tensor

_GAP = 0.5  # In the objects' size. Centres that are further apart than this, with none between, are in two lines.
_STRAIGHT = 1.0  # A line whose centres spread further may be several, as in a tilted or a loose arrangement.


def select(boxes: Tensor, line: Tensor) -> tuple[Tensor, Tensor]:
    """Says which of some `boxes (N, 4)` are in the line, and whether the lines are clear.

    `line` is int32 `(2,)`: the axis along which lines follow each other, and the number, from 1 or from -1.
    """
    axis, number = line[0], line[1]
    places = tf.gather(boxes[:, :2] + boxes[:, 2:], axis, axis=1) / 2 * tf.cast(tf.sign(number), tf.float32)
    size = tf.sort(tf.gather(geometry.sizes(boxes), axis, axis=1))[tf.size(places) // 2]
    rising = tf.sort(places)
    starts = tf.boolean_mask(rising[1:], rising[1:] - rising[:-1] > _GAP * size)
    numbers = tf.searchsorted(starts, places, side="right")
    grouped = (places, numbers, tf.size(starts) + 1)
    is_straight = tf.math.unsorted_segment_max(*grouped) - tf.math.unsorted_segment_min(*grouped) < _STRAIGHT * size
    return numbers + 1 == tf.abs(number), tf.reduce_all(is_straight[: tf.abs(number)]) & (tf.size(starts) > 0)
