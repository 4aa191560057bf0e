"""The one resize that training, Python and exported graphs share."""

import tensorflow as tf

from tfcount.types import Tensor

_STRIP_PIXELS = 4_000_000


def resize(pixels: Tensor, size: int) -> Tensor:
    """Squeezes uint8 `(..., height, width, 3)` to `(..., size, size, 3)`, within two levels of Pillow's bicubic.

    Like Pillow, it goes one axis at a time and rounds to uint8 in between. Both at once differs by up to 24 levels.
    """
    return _to_shape(_to_shape(pixels, tf.shape(pixels)[-3], size), size, size)


def resize_one(pixels: Tensor, size: int) -> Tensor:
    """Does the same for one photograph, `(height, width, 3)`, in strips, so that a large one is never all in floats."""
    height = tf.shape(pixels)[0]
    rows = tf.maximum(_STRIP_PIXELS // tf.shape(pixels)[1], 1)

    def add_strip(top: Tensor, done: Tensor) -> tuple[Tensor, Tensor]:
        strip = pixels[top : top + rows]
        return top + rows, tf.concat([done, _to_shape(strip, tf.shape(strip)[0], size)], axis=0)

    start, shapes = (0, tf.zeros((0, size, 3), tf.uint8)), (tf.TensorShape(()), tf.TensorShape((None, size, 3)))
    _, narrowed = tf.while_loop(lambda top, _: top < height, add_strip, start, shapes, parallel_iterations=1)
    return _to_shape(narrowed, size, size)


def narrowed_if_large(pixels: Tensor, size: int) -> Tensor:
    """Takes the first step of `resize_one` outside a graph, which would need its own copy of a whole large array."""
    rows = max(_STRIP_PIXELS // pixels.shape[1], 1)
    if len(pixels) <= rows:
        return pixels
    strips = (pixels[top : top + rows] for top in range(0, len(pixels), rows))
    return tf.concat([_to_shape(strip, len(strip), size) for strip in strips], axis=0)


def _to_shape(pixels: Tensor, height: Tensor, width: int) -> Tensor:
    resized = tf.image.resize(pixels, [height, width], method="bicubic", antialias=True)
    return tf.ensure_shape(
        tf.cast(tf.round(tf.clip_by_value(resized, 0, 255)), tf.uint8), (*resized.shape[:-2], width, 3)
    )


def check_pixels(pixels: Tensor) -> None:
    """Refuses what a model would otherwise misread, such as floats in 0-1."""
    if len(pixels.shape) != 4 or pixels.shape[-1] != 3 or not tf.as_dtype(pixels.dtype).is_integer:
        raise ValueError(f"pixels must be uint8 (batch, height, width, 3), not {pixels.dtype!r} {pixels.shape}.")
