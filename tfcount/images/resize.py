"""The one resize that training, Python and exported graphs share."""

import numpy as np
import tensorflow as tf

from tfcount.graphs import graph_of
from tfcount.types import Tensor

_STRIP_PIXELS = 1_000_000
_PIXELS_AND_SIDE = tf.TensorSpec((None, None, 3), tf.uint8), tf.TensorSpec((), tf.int32)


def resize(pixels: Tensor, size: int) -> Tensor:
    """Squeezes uint8 `(..., height, width, 3)` to `(..., size, size, 3)`, within two levels of Pillow's bicubic.

    Like Pillow, it goes one axis at a time and rounds to uint8 in between. Both at once differs by up to 24 levels.
    """
    resized = _to_shape(_to_shape(pixels, tf.shape(pixels)[-3], size), size, size)
    return tf.ensure_shape(resized, (*resized.shape[:-3], size, size, 3))


def resize_one(pixels: Tensor, size: int) -> Tensor:
    """Does the same for one photograph, `(height, width, 3)`, in strips, so that a large one is never all in floats."""
    height = tf.shape(pixels)[0]
    rows = tf.maximum(_STRIP_PIXELS // tf.shape(pixels)[1], 1)

    def add_strip(top: Tensor, done: Tensor) -> tuple[Tensor, Tensor]:
        return top + rows, tf.concat([done, _narrowed(pixels[top : top + rows], size)], axis=0)

    start, shapes = (0, tf.zeros((0, size, 3), tf.uint8)), (tf.TensorShape(()), tf.TensorShape((None, size, 3)))
    _, narrowed = tf.while_loop(lambda top, _: top < height, add_strip, start, shapes, parallel_iterations=1)
    return tf.reshape(_to_rows(narrowed, size), (size, size, 3))


def resize_array(pixels: np.ndarray, size: int) -> Tensor:
    """Is `resize_one` outside a graph, which would need its own copy of a whole large array."""
    if pixels.shape[:2] == (size, size):
        return tf.convert_to_tensor(pixels)
    rows, side = max(_STRIP_PIXELS // pixels.shape[1], 1), tf.constant(size)
    strips = [_narrowed_strip(pixels[top : top + rows], side) for top in range(0, len(pixels), rows)]
    return _squared(tf.concat(strips, axis=0), side)


@graph_of(*_PIXELS_AND_SIDE)
def _narrowed_strip(strip: Tensor, width: Tensor) -> Tensor:
    return _narrowed(strip, width)


@graph_of(*_PIXELS_AND_SIDE)
def _squared(narrowed: Tensor, side: Tensor) -> Tensor:
    return tf.reshape(_to_rows(narrowed, side), (side, side, 3))


def _narrowed(strip: Tensor, width: int) -> Tensor:
    columns = tf.transpose(tf.reshape(strip, (tf.shape(strip)[0], -1)))
    columns = _to_rows(tf.reshape(columns, (tf.shape(strip)[1], -1)), width)
    return tf.reshape(tf.transpose(tf.reshape(columns, (3 * width, -1))), (-1, width, 3))


def _to_rows(values: Tensor, rows: int) -> Tensor:
    """Resizes the first axis. With all else as one pixel's channels, the sums are the same and twice as quick."""
    return _to_shape(tf.reshape(values, (tf.shape(values)[0], 1, -1)), rows, 1)


def _to_shape(pixels: Tensor, height: Tensor, width: int) -> Tensor:
    resized = tf.image.resize(pixels, [height, width], method="bicubic", antialias=True)
    return tf.cast(tf.round(tf.clip_by_value(resized, 0, 255)), tf.uint8)


def check_pixels(pixels: Tensor) -> None:
    """Refuses what a model would otherwise misread, such as floats in 0-1."""
    if len(pixels.shape) != 4 or pixels.shape[-1] != 3 or not tf.as_dtype(pixels.dtype).is_integer:
        raise ValueError(f"pixels must be uint8 (batch, height, width, 3), not {pixels.dtype!r} {pixels.shape}.")
