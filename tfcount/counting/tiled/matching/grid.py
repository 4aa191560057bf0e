"""Cuts a photograph into tiles at the scale that its exemplars call for. All lengths are in its pixels."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfcount.backbones.dinov2 import PIXEL_MEAN
from tfcount.types import Tensor

_STEPS_AN_OCTAVE = 4  # Scales are rounded, so that similar exemplars share their tiles.


class TileGrid(NamedTuple):
    windows: Tensor  # int32 (T, 4), in reading order
    cells: Tensor  # (T, 4): a tile owns the objects whose centres are in its cell.
    span: Tensor  # int32: a tile's side. Where the photograph is narrower, the tile is padded.


def span_for(side: Tensor, size: Tensor, rule: Any) -> Tensor:
    """Returns the tiles' side for objects with this `side`, in a photograph of this `size (2,)`."""
    size = tf.cast(size, tf.float32)
    wanted = tf.maximum(side / rule.object_share, rule.least_span)
    wanted = tf.minimum(wanted, tf.maximum(tf.reduce_max(size), side / rule.largest_share))
    octaves = tf.range(-1, 14 * _STEPS_AN_OCTAVE, dtype=tf.float32) / _STEPS_AN_OCTAVE
    spans = tf.round(2**octaves * tf.reduce_max(size) / 2**11)
    numbers = tf.reduce_prod(_numbers(size, tf.maximum(spans[:, None], 1), rule), axis=1)
    is_possible = (spans >= wanted * 2 ** (-0.5 / _STEPS_AN_OCTAVE)) & (numbers <= rule.most_tiles)
    return tf.cast(tf.reduce_min(tf.where(is_possible, spans, spans[-1])), tf.int32)


def over(size: Tensor, span: Tensor, rule: Any) -> TileGrid:
    size, length = tf.cast(size, tf.float32), tf.cast(span, tf.float32)
    numbers, spans = _numbers(size, length, rule), []
    for axis in range(2):
        room = tf.maximum(size[axis] - length, 0)
        starts = tf.round(tf.range(numbers[axis]) * room / tf.maximum(numbers[axis] - 1, 1))
        borders = (starts[1:] + starts[:-1] + length) / 2
        ends = tf.minimum(starts + length, size[axis])
        spans.append(tf.stack([starts, ends, tf.concat([[0.0], borders], 0), tf.concat([borders, ends[-1:]], 0)], 1))
    across, down = spans[0][None] + 0 * spans[1][:, None], spans[1][:, None] + 0 * spans[0][None]
    both = tf.reshape(tf.stack([across, down], axis=-1), (-1, 8))
    return TileGrid(tf.cast(both[:, :4], tf.int32), both[:, 4:], span)


def owners(grid: TileGrid, boxes: Tensor) -> Tensor:
    """Returns the tile that owns each of `boxes (N, 4)`."""
    centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    outside = tf.nn.relu(grid.cells[:, :2] - centres) + tf.nn.relu(centres - grid.cells[:, 2:])
    return tf.argmin(tf.reduce_sum(outside, axis=-1), axis=1, output_type=tf.int32)


def padded(squeezed: Tensor, window: Tensor, span: Tensor) -> Tensor:
    """Takes a window's pixels, resized to a square, to its tile: in its own shape, with grey beside or below it."""
    side = squeezed.shape[0]
    width, height = tf.unstack(tf.maximum(((window[2:] - window[:2]) * side + span // 2) // span, 1))

    def with_grey() -> Tensor:
        shown = tf.image.resize(squeezed, (height, width), antialias=True) - PIXEL_MEAN
        return tf.cast(tf.round(tf.pad(shown, ((0, side - height), (0, side - width), (0, 0))) + PIXEL_MEAN), tf.uint8)

    return tf.ensure_shape(tf.cond((width == side) & (height == side), lambda: squeezed, with_grey), (side, side, 3))


def _numbers(size: Tensor, span: Tensor, rule: Any) -> Tensor:
    return tf.math.ceil(tf.nn.relu(size - span) / (span * (1 - rule.overlap))) + 1
